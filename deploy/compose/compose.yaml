# Two servers behind a proxy, PostgreSQL, a bucket and runners, on one machine. See docs/operate/deploy.md.
name: belay

x-belay: &belay
  image: ${BELAY_IMAGE:-belay}
  restart: unless-stopped

x-server: &server
  <<: *belay
  command: [serve, --no-runner]
  environment:
    BELAY_DATABASE_URL: postgres://belay:${POSTGRES_PASSWORD:?set it in .env}@postgres/belay?sslmode=disable
    BELAY_BLOB_URL: s3://belay:${MINIO_PASSWORD:?set it in .env}@belay?endpoint=http://minio:9000
    BELAY_MASTER_KEY: ${BELAY_MASTER_KEY:?set it in .env}
    BELAY_PUBLIC_URL: ${BELAY_PUBLIC_URL:-http://localhost:7410}
    # The proxy's health checks use these names.
    BELAY_ALLOWED_HOSTS: server-1,server-2
    BELAY_LOG_FORMAT: json
  networks: [front, data]
  depends_on:
    postgres: {condition: service_healthy}
    minio: {condition: service_healthy}
  stop_grace_period: 30s

services:
  server-1:
    <<: *server
    volumes: [server-1:/var/lib/belay]

  server-2:
    <<: *server
    volumes: [server-2:/var/lib/belay]

  proxy:
    image: caddy:2
    restart: unless-stopped
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro]
    ports: ["127.0.0.1:7410:7410"]
    networks: [front]

  # The link needs TLS except on loopback, so runners share the proxy's network. They cannot reach `data`.
  # Each has the image's anonymous volume as its home.
  runner:
    <<: *belay
    profiles: [runners]
    command: [runner, --server, "http://127.0.0.1:7410"]
    environment:
      BELAY_RUNNER_TOKEN: ${BELAY_RUNNER_TOKEN:-}
      BELAY_LOG_FORMAT: json
    network_mode: service:proxy
    healthcheck: {disable: true}
    # A stop waits for the live runs.
    stop_grace_period: 1h

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: belay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 30

  minio:
    image: ${MINIO_IMAGE:-minio/minio}
    restart: unless-stopped
    # A folder of the drive is a bucket.
    entrypoint: [sh, -c, "mkdir -p /data/belay && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: belay
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD}
    volumes: [minio:/data]
    networks: [data]
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30

networks:
  front:
  data: {internal: true}

volumes:
  server-1:
  server-2:
  postgres:
  minio:
