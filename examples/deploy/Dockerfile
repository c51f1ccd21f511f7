# Build from the repository's root:  docker build -f examples/deploy/Dockerfile -t cqnode .
FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/cqnode && /opt/cqnode/bin/pip install --no-cache-dir ".[postgres]"

FROM python:3.15-slim
COPY --from=build /opt/cqnode /opt/cqnode
RUN useradd --uid 10001 --no-create-home cqnode && install -d -o cqnode -m 0700 /data
USER 10001
ENV PATH=/opt/cqnode/bin:$PATH \
    CQNODE_HOME=/data \
    CQNODE_HOST=0.0.0.0 \
    CQNODE_MDNS=false
VOLUME /data
EXPOSE 3000
COPY examples/deploy/healthcheck.py /opt/cqnode/
HEALTHCHECK --interval=10s --timeout=8s --start-period=30s CMD ["python", "/opt/cqnode/healthcheck.py"]
ENTRYPOINT ["cqnode"]
CMD ["serve"]
