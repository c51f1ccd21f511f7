# One node on SQLite, serving TLS with a certificate that it makes itself.
#   NAME=acme PUBLIC_URL=https://cq.example.com:3000 docker compose up -d
#   docker compose logs node     # Has the link that makes the first admin.
services:
  node:
    build:
      context: ../..
      dockerfile: examples/deploy/Dockerfile
    environment:
      CQNODE_NAME: ${NAME:?the organisation's name}
      CQNODE_PUBLIC_URL: ${PUBLIC_URL:?the URL by which clients reach the node}
    ports:
      - "3000:3000"
    volumes:
      - home:/data
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  home:
