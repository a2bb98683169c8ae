# A server, two workers and PostgreSQL. A repository's code runs at E2B, so these containers keep all of
# Docker's confinement. local-sandbox.yaml runs it in the workers instead.
name: pullwright

x-environment: &environment
  DATABASE_URL: postgres://pullwright:${POSTGRES_PASSWORD:?Set it in .env}@database/pullwright
  PULLWRIGHT_SECRET_KEY: ${PULLWRIGHT_SECRET_KEY:?Set it in .env}

x-pullwright: &pullwright
  build: ../..
  env_file: .env
  depends_on:
    database:
      condition: service_healthy
  restart: unless-stopped
  # Runs get 20 seconds to end their turn.
  stop_grace_period: 40s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  server:
    <<: *pullwright
    command: [serve]
    environment:
      <<: *environment
      PULLWRIGHT_TOKEN: ${PULLWRIGHT_TOKEN:?Set it in .env}
      PULLWRIGHT_WORKERS: "0"
    # Plain HTTP, for a proxy on this machine to add TLS to.
    ports: ["127.0.0.1:3000:3000"]

  worker:
    <<: *pullwright
    command: [worker]
    environment:
      <<: *environment
      PULLWRIGHT_SANDBOX: e2b
    deploy:
      # Each process takes 15 of PostgreSQL's 100 connections.
      replicas: 2

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: pullwright
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=pullwright]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
