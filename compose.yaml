# Rapport and its database. Put POSTGRES_PASSWORD, RAPPORT_SECRET_KEY, the model's key and the
# platforms' tokens in .env, then:
#
#   docker compose up --detach
#   docker compose up --detach --scale worker=2    # with two more workers

x-rapport: &rapport
  build: .
  init: true
  env_file: .env
  environment:
    DATABASE_URL: postgresql://rapport@postgres/rapport
    # Apart from the URL, so that the password needs no escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    RAPPORT_SECRET_KEY: ${RAPPORT_SECRET_KEY:?set RAPPORT_SECRET_KEY in .env}
    PORT: "8080"
  volumes:
    - downloads:/home/rapport
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  rapport:
    <<: *rapport
    ports:
      - 127.0.0.1:8080:8080

  worker:
    <<: *rapport
    command: [serve, worker]
    scale: 0

  migrate:
    <<: *rapport
    command: [migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_USER: rapport
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql
    restart: unless-stopped
    healthcheck:
      # Over TCP, because the server that sets the database up answers only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=rapport]
      interval: 2s
      retries: 30

volumes:
  database:
  downloads:
