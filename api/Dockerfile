# The server: API and dashboard. Build it from the repository's root.
FROM python:3.12-slim

RUN --mount=target=/src pip install --no-cache-dir "/src[server]"

RUN useradd --create-home --uid 10001 opfarm && install -d -o opfarm -g opfarm /data
USER opfarm
ENV OPFARM_DATA_DIR=/data
EXPOSE 8700
CMD ["opfarm", "server", "--host", "0.0.0.0", "--port", "8700"]
