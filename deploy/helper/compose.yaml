# The helper of secure aggregation, on a machine of the second organisation. See docs/helper.md.
name: hushbeat-helper

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-hushbeat: &hushbeat
  <<: *confined
  build: {context: ../.., dockerfile: deploy/Dockerfile}

x-approved-lock: &approved-lock
  type: bind
  source: ./plan.lock.json
  target: /etc/hushbeat/plan.lock.json
  read_only: true
  bind: {create_host_path: false}

services:
  # Run once, by hand. The key is in a volume so that only the image's user can read it.
  keygen:
    <<: *hushbeat
    profiles: [by-hand]
    command: [keygen, /plan/helper.key]
    volumes: ["key:/plan"]
    network_mode: none

  postgres:
    image: postgres:17
    environment: {POSTGRES_DB: helper}
    env_file: [secrets/postgres.env]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - ./roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which stays closed until roles.sql has run.
      test: [CMD, pg_isready, --dbname, "postgresql://postgres@127.0.0.1:5432/helper"]
      interval: 5s
      start_period: 2m
    networks: [store]
    restart: unless-stopped

  init:
    <<: *hushbeat
    command:
      - init
      - /etc/hushbeat/plan.lock.json
      - --shares
      - --store=postgresql://helper_owner@postgres:5432/helper
    env_file: [secrets/postgres-owner.env]
    volumes: [*approved-lock]
    networks: [store]
    depends_on:
      postgres: {condition: service_healthy}

  grants:
    <<: *confined
    image: postgres:17
    user: postgres
    command: [psql, --file=/etc/hushbeat/grants.sql, "postgresql://helper_owner@postgres:5432/helper"]
    env_file: [secrets/postgres-owner.env]
    volumes: [./grants.sql:/etc/hushbeat/grants.sql:ro]
    networks: [store]
    depends_on:
      init: {condition: service_completed_successfully}

  helper:
    <<: *hushbeat
    command:
      - helper
      - /etc/hushbeat/plan.lock.json
      - --key=/run/key/helper.key
      - --share-log=/plan/shares
      - --share-store=postgresql://helper_service@postgres:5432/helper
      - --host=0.0.0.0
      - --port=8060
      - --tls-cert=/run/secrets/tls.crt
      - --tls-key=/run/secrets/tls.key
      - --metrics-host=0.0.0.0
      - --metrics-port=9464
    env_file: [secrets/postgres-service.env]
    secrets: [tls.crt, tls.key]
    volumes: [*approved-lock, "key:/run/key:ro", "shares:/plan"]
    ports: ["${LISTEN:-127.0.0.1}:8060:8060"]
    healthcheck:
      # The certificate names the public address, so this asks on loopback without checking it.
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("https://127.0.0.1:8060/healthz", verify=False).raise_for_status()
      start_period: 2m
    networks: [store, operator]
    restart: unless-stopped
    depends_on:
      grants: {condition: service_completed_successfully}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9091:9090"]
    networks: [operator]
    restart: unless-stopped

networks:
  operator: {}
  store: {internal: true}

volumes:
  key: {}
  postgres: {}
  prometheus: {}
  shares: {}

secrets:
  tls.crt: {file: secrets/tls.crt}
  tls.key: {file: secrets/tls.key}
