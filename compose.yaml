# A console and a gateway, with PostgreSQL, Nacos and Valkey. docs/guides/install.md has the steps.
# Ports are published on loopback only. Nacos and Valkey take no password, and are not published.
name: sluice

x-sluice: &sluice
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]

services:
  console:
    <<: *sluice
    command: [console, --listen, ":7070", --nacos, "nacos:8848"]
    environment:
      SLUICE_DATABASE: postgres://sluice@postgres/sluice
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?put one in the file .env}
    ports: ["127.0.0.1:7070:7070"]
    depends_on:
      postgres: {condition: service_healthy}
      nacos: {condition: service_started}

  # It needs its app's token, which the console issues, so it starts only when named.
  gateway:
    <<: *sluice
    profiles: [gateway]
    command: [gateway, --listen, ":8080", --console, "http://console:7070", --nacos, "nacos:8848", --redis, "redis://valkey:6379"]
    environment:
      SLUICE_APP: ${GATEWAY_APP:-default}
      SLUICE_TOKEN: ${GATEWAY_TOKEN:-}
    hostname: gateway
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["gateway:/data"]
    stop_grace_period: 35s # --drain-timeout, a busy port, and the last counts
    depends_on: [console, valkey]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: sluice
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # By TCP: during the first start, a server that is about to stop answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sluice]
      interval: 2s
      retries: 30

  nacos:
    image: nacos/nacos-server:v2.5.1
    restart: unless-stopped
    environment:
      MODE: standalone
    volumes: ["nacos:/home/nacos/data"]

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    # An evicted key would be a spent quota set free. A full server turns only new keys away.
    command: [valkey-server, --maxmemory, 512mb, --maxmemory-policy, noeviction, --appendonly, "yes", --save, ""]
    volumes: ["valkey:/data"]

volumes:
  gateway:
  nacos:
  postgres:
  valkey:
