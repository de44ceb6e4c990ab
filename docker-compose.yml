# A Rivet cluster on one machine. Copy .env.example to .env first; docs/cluster.md has the rest.
name: rivet

x-temporal-job: &temporal-job
  image: temporalio/admin-tools:1.30.1
  restart: on-failure:5
  entrypoint: [/bin/sh]
  volumes:
    - ./deploy:/deploy:ro

services:
  postgres:
    image: postgres:16.10-bookworm
    # Each of Temporal's four services has pools of its own, and each worker and starter opens up to 10.
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${TEMPORAL_DB_PASSWORD:?set it in .env, as .env.example shows}
      RIVET_DB_PASSWORD: ${RIVET_DB_PASSWORD:?set it in .env, as .env.example shows}
    ports:
      - 127.0.0.1:${RIVET_DB_PORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      # Over TCP, because the server that makes the databases answers on the socket too early.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 5s
      start_period: 1m

  temporal-schema:
    <<: *temporal-job
    command: [/deploy/temporal-schema.sh]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: 5432
      SQL_USER: temporal
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:?set it in .env, as .env.example shows}
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.30.1
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_DB_PASSWORD:?set it in .env, as .env.example shows}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /deploy/temporal-dynamic.yaml
    ports:
      - 127.0.0.1:7233:7233
    volumes:
      - ./deploy:/deploy:ro
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 5s
      start_period: 2m
    depends_on:
      temporal-schema: {condition: service_completed_successfully}

  temporal-namespace:
    <<: *temporal-job
    command: [/deploy/temporal-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    depends_on:
      temporal: {condition: service_healthy}

  ui:
    image: temporalio/ui:2.55.0
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NOTIFY_ON_NEW_VERSION: "false"
      # Terminating stops no work on targets, and leaves the run labelled as running. Cancel instead.
      TEMPORAL_WORKFLOW_TERMINATE_DISABLED: "true"
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
      interval: 10s
      start_period: 30s
    depends_on:
      temporal: {condition: service_healthy}

  worker:
    build:
      context: .
      args:
        UID: ${RIVET_UID:-1000}
    restart: unless-stopped
    # Terraform and local steps go to a queue named after the host, and are journalled in the
    # home. A new container needs the same of both to take up the old one's runs.
    hostname: rivet-worker
    # Journalled processes are detached, so the worker does not reap them.
    init: true
    stop_grace_period: 30s
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      RIVET_STORE_URL: postgres://rivet_store:${RIVET_DB_PASSWORD:?set it in .env, as .env.example shows}@postgres/rivet?sslmode=disable
      RIVET_STORE_KEY: ${RIVET_STORE_KEY:?set it in .env, as .env.example shows}
      RIVET_UI_URL: http://127.0.0.1:8080
      RIVET_PAGES_URL: http://127.0.0.1:9464
      RIVET_PAGES_TOKEN: ${RIVET_PAGES_TOKEN:-}
    ports:
      - 127.0.0.1:9464:9464
    volumes:
      - worker-home:/home/rivet
      - ${RIVET_SSH_DIR:-worker-ssh}:/home/rivet/.ssh
      - ${RIVET_PROJECT:-./examples/demo}:/project
    healthcheck:
      test: [CMD, curl, --fail, --silent, http://127.0.0.1:9464/healthz]
      interval: 10s
      start_period: 30s
    depends_on:
      postgres: {condition: service_healthy}
      temporal-namespace: {condition: service_completed_successfully}

volumes:
  postgres:
  worker-home:
  worker-ssh:
