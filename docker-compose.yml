# PostgreSQL, two API replicas behind one port, and a trainer. See docs/docker.md.
name: hashkin

x-hashkin: &hashkin
  build:
    context: .
    args:
      EXTRAS: ${HASHKIN_EXTRAS:-postgres,files,images}
  init: true
  restart: unless-stopped
  stop_grace_period: 35s
  depends_on:
    database:
      condition: service_healthy
  environment:
    HASHKIN_DATABASE_URL: postgresql://hashkin@database/hashkin
    # Apart from the URL, so that no character in it needs escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    HASHKIN_ADMIN_KEY: ${HASHKIN_ADMIN_KEY:?set HASHKIN_ADMIN_KEY}
    HASHKIN_WRITE_KEY: ${HASHKIN_WRITE_KEY:-}
    HASHKIN_READ_KEY: ${HASHKIN_READ_KEY:-}

x-replica: &replica
  <<: *hashkin
  command: [serve, --host, 0.0.0.0, --no-trainer, --workers, "${HASHKIN_WORKERS:-2}"]

services:
  database:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: hashkin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, as the temporary server of the first start listens on a socket file only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, hashkin]
      interval: 2s
      retries: 60

  api-1:
    <<: *replica
    volumes: [api-1:/data, image-models:/models]

  api-2:
    <<: *replica
    volumes: [api-2:/data, image-models:/models]

  trainer:
    <<: *hashkin
    command: [worker]
    volumes: [trainer:/data, image-models:/models]
    healthcheck:
      disable: true # it has no port; GET /stats counts live trainers

  gateway:
    image: caddy:2
    restart: unless-stopped
    depends_on: [api-1, api-2]
    ports: ["${HASHKIN_LISTEN:-127.0.0.1:8000}:8000"]
    volumes: [./docker/Caddyfile:/etc/caddy/Caddyfile:ro]

volumes:
  database:
  api-1:
  api-2:
  trainer:
  image-models:
