# A farm on one machine. Copy .env.example to .env and fill it in first.
# See docs/how-to/run-a-farm.md.
name: opfarm

x-broker: &broker redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0

x-worker-environment: &worker-environment
  OPFARM_URL: http://api:8700
  OPFARM_TOKEN: ${OPFARM_WORKER_TOKEN:?set it in .env}
  OPFARM_BROKER_URL: *broker
  OPFARM_DATA_DIR: /data
  OPFARM_ALLOW_BUILDS: ${OPFARM_ALLOW_BUILDS:-false}
  OPFARM_ALIVE_FILE: /tmp/opfarm-alive

x-worker: &worker
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  networks: [farm]
  depends_on:
    api: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD-SHELL, 'find "$$OPFARM_ALIVE_FILE" -mmin -2 | grep -q .']
    interval: 30s
    start_period: 10m

services:
  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: opfarm
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    # Workers run other people's code, so they are not on this network.
    networks: [database]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, opfarm]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:7
    user: redis
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    networks: [farm]
    ports: ["${OPFARM_BIND:-127.0.0.1}:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

  api:
    build: {context: ., dockerfile: api/Dockerfile}
    restart: unless-stopped
    init: true
    command: [opfarm, server, --host, 0.0.0.0, --port, "8700"]
    environment:
      OPFARM_DATABASE_URL: postgresql+psycopg://opfarm:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/opfarm
      OPFARM_BROKER_URL: *broker
      OPFARM_DATA_DIR: /data
      OPFARM_TOKEN: ${OPFARM_ADMIN_TOKEN:?set it in .env}
      OPFARM_WORKER_TOKEN: ${OPFARM_WORKER_TOKEN:?set it in .env}
      OPFARM_SECRET_KEY: ${OPFARM_SECRET_KEY:-}
      OPFARM_PUBLIC_URL: ${OPFARM_PUBLIC_URL:-}
      OPFARM_CALLBACK_HOSTS: ${OPFARM_CALLBACK_HOSTS:-}
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
    networks: [farm, database]
    ports: ["${OPFARM_BIND:-127.0.0.1}:8700:8700"]
    volumes: ["api:/data"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import *; build_opener(ProxyHandler({})).open("http://127.0.0.1:8700/healthz")
      interval: 5s
      start_period: 1m

  worker:
    <<: *worker
    build:
      context: .
      dockerfile: workers/Dockerfile
      args:
        FRAMEWORKS: ${OPFARM_CPU_FRAMEWORKS:-paddlepaddle}
    command: [opfarm, worker, --workers, "1"]
    environment:
      <<: *worker-environment
      OPFARM_HOST_NAME: ${OPFARM_HOST_NAME:-compose}
    # Replicas share it, and that is how each takes a device id of its own.
    volumes: ["worker:/data"]

  ascend:
    <<: *worker
    profiles: [ascend]
    build:
      context: .
      dockerfile: workers/Dockerfile.ascend
      args:
        CANN_TAG: ${CANN_TAG:-8.5.0-910b-ubuntu22.04-py3.11}
        FRAMEWORKS: ${OPFARM_ASCEND_FRAMEWORKS:-torch-npu==2.9.0}
        EXTRA_INDEXES: ${OPFARM_ASCEND_INDEXES:-}
    command: [opfarm, worker, --workers, "0", --python, python3]
    environment:
      <<: *worker-environment
      OPFARM_HOST_NAME: ${OPFARM_HOST_NAME:-compose}-ascend
    group_add: ["${ASCEND_GROUP_ID:-1000}"]
    devices:
      - /dev/davinci0
      - /dev/davinci_manager
      - /dev/devmm_svm
      - /dev/hisi_hdc
    volumes:
      - ascend:/data
      - /etc/ascend_install.info:/etc/ascend_install.info:ro
      - /usr/local/Ascend/driver/lib64:/usr/local/Ascend/driver/lib64:ro
      - /usr/local/Ascend/driver/version.info:/usr/local/Ascend/driver/version.info:ro
      - /usr/local/bin/npu-smi:/usr/local/bin/npu-smi:ro
      - /usr/local/dcmi:/usr/local/dcmi:ro

networks:
  farm:
  database: {internal: true}

volumes:
  postgres:
  redis:
  api:
  worker:
  ascend:
