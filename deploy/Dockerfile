# Build from the top of the repository: docker build -f deploy/Dockerfile -t sayso .
FROM python:3.12-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE manifest.yaml ./
COPY bot bot
RUN python -m venv /opt/sayso && /opt/sayso/bin/pip install --no-cache-dir ".[otel,sandbox]"

FROM python:3.12-slim
# tini reaps the children of MCP servers and commands. redis-server is for when REDIS_URL is unset.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --home-dir /data --create-home sayso
COPY --from=build /opt/sayso /opt/sayso
ENV PATH=/opt/sayso/bin:$PATH SAYSO_DATA_DIR=/data PYTHONDONTWRITEBYTECODE=1
USER 10001
# Mount the folder that holds sayso.yaml here.
WORKDIR /project
VOLUME /data
EXPOSE 3000
HEALTHCHECK --interval=30s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:3000/healthz')"]
ENTRYPOINT ["tini", "--", "sayso"]
CMD ["run", "--host", "0.0.0.0", "--port", "3000"]
