# One node as two servers on PostgreSQL, behind nginx.
# Put NAME, PUBLIC_URL, and two values from `openssl rand -hex 32` as POSTGRES_PASSWORD and DATABASE_SECRET
# in .env, and the certificate and its key in tls/cqnode.crt and tls/cqnode.key. Then:
#   docker compose -f compose.postgres.yaml up -d
#   docker compose -f compose.postgres.yaml exec first cqnode user add NAME --role admin
x-server: &server
  build:
    context: ../..
    dockerfile: examples/deploy/Dockerfile
  environment:
    CQNODE_NAME: ${NAME:?the organisation's name}
    CQNODE_PUBLIC_URL: ${PUBLIC_URL:?the URL by which clients reach nginx}
    CQNODE_DATABASE_URL: postgresql://cqnode:${POSTGRES_PASSWORD:?a random password}@database/cqnode
    CQNODE_DATABASE_SECRET: ${DATABASE_SECRET:?32 or more random characters}
    CQNODE_METRICS_TOKEN: ${METRICS_TOKEN:-}
    CQNODE_PLAIN_HTTP: "true"
    CQNODE_TRUST_FORWARDED_FOR: "true"
    CQNODE_LOG_FORMAT: json
  restart: unless-stopped
  stop_grace_period: 30s

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: cqnode
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=cqnode"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # It starts alone, so its home is the one that gets the organisation's root key.
  first:
    <<: *server
    volumes:
      - first:/data
    depends_on:
      database: {condition: service_healthy}

  second:
    <<: *server
    volumes:
      - second:/data
    depends_on:
      first: {condition: service_healthy}

  proxy:
    image: nginx:1.28
    ports:
      - "443:443"
    configs:
      - {source: upstream, target: /etc/nginx/cqnode-servers.conf}
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    depends_on:
      second: {condition: service_healthy, restart: true}
    restart: unless-stopped

configs:
  upstream:
    content: |
      server first:3000;
      server second:3000;

volumes:
  database:
  first:
  second:
