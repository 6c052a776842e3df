# A whole deployment on one machine, with a simulated fleet. Run ./make-secrets.sh first.
name: hushbeat

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-hushbeat: &hushbeat
  <<: *confined
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  restart: unless-stopped

x-kafka: &kafka
  image: apache/kafka:4.3.2
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-kafka-path: &kafka-path
  PATH: /opt/kafka/bin:/opt/java/openjdk/bin:/usr/bin:/bin

services:
  kafka:
    <<: *kafka
    command: [sh, /etc/hushbeat/start-kafka.sh]
    environment: *kafka-path
    secrets: [kafka-users, kafka.pem]
    volumes:
      - ./start-kafka.sh:/etc/hushbeat/start-kafka.sh:ro
      - ./kafka.properties:/etc/hushbeat/kafka.properties:ro
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/9092"]
      interval: 5s
      start_period: 2m
    networks: [devices, operator]
    restart: unless-stopped

  topics:
    <<: *kafka
    command: [sh, /etc/hushbeat/setup.sh, "127.0.0.1:9092", hushbeat-reports]
    environment: {<<: *kafka-path, REPLICAS: "1", RETENTION_DAYS: "1"}
    volumes: [../kafka/setup.sh:/etc/hushbeat/setup.sh:ro]
    network_mode: service:kafka
    depends_on:
      kafka: {condition: service_healthy}

  postgres:
    image: postgres:17
    environment: {POSTGRES_DB: hushbeat}
    env_file: [secrets/postgres.env]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - ../postgres/roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which stays closed until roles.sql has run.
      test: [CMD, pg_isready, --dbname, "postgresql://postgres@127.0.0.1:5432/hushbeat"]
      interval: 5s
      start_period: 2m
    networks: [operator, readers, publishing]
    restart: unless-stopped

  init:
    <<: *hushbeat
    command: [init, /plan/plan.toml, --store, "postgresql://hushbeat_owner@postgres:5432/hushbeat"]
    env_file: [secrets/postgres-owner.env]
    volumes:
      - plan:/plan
      - ./plan.toml:/plan/plan.toml:ro
    networks: [operator]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  grants:
    <<: *confined
    image: postgres:17
    user: postgres
    command:
      - psql
      - --file=/etc/hushbeat/grants.sql
      - postgresql://hushbeat_owner@postgres:5432/hushbeat
    env_file: [secrets/postgres-owner.env]
    volumes: [../postgres/grants.sql:/etc/hushbeat/grants.sql:ro]
    networks: [operator]
    depends_on:
      init: {condition: service_completed_successfully}

  job:
    <<: *hushbeat
    command:
      - run
      - /plan/plan.lock.json
      - --log=kafka://kafka:9093/hushbeat-reports
      - --kafka-config=/run/secrets/kafka-job.properties
      - --store=postgresql://hushbeat_job@postgres:5432/hushbeat
      - --metrics-host=0.0.0.0
      - --metrics-port=9464
    env_file: [secrets/postgres-job.env]
    secrets: [kafka-job.properties, kafka.crt]
    volumes: ["plan:/plan:ro"]
    healthcheck:
      test:
        - CMD
        - hushbeat
        - status
        - postgresql://hushbeat_job@postgres:5432/hushbeat
        - --max-overdue=10m
      interval: 1m
    networks: [operator]
    depends_on:
      grants: {condition: service_completed_successfully}
      topics: {condition: service_completed_successfully}

  simulator:
    <<: *hushbeat
    command:
      - simulate
      - /plan/plan.lock.json
      - --log=kafka://kafka:9093/hushbeat-reports
      - --kafka-config=/run/secrets/kafka-relay.properties
      - --devices=500000
      - --duplicates=0.01
      - --pack=100
    secrets: [kafka-relay.properties, kafka.crt]
    volumes: ["plan:/plan:ro"]
    networks: [devices]
    depends_on:
      init: {condition: service_completed_successfully}
      topics: {condition: service_completed_successfully}

  dashboard:
    <<: *hushbeat
    command:
      - dashboard
      - postgresql://hushbeat_reader@postgres:5432/hushbeat
      - --host=0.0.0.0
      - --port=8050
      - --token-file=/run/secrets/dashboard-token
    env_file: [secrets/postgres-reader.env]
    secrets: [dashboard-token]
    ports: ["127.0.0.1:8050:8050"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8050/healthz")
    networks: [readers]
    depends_on:
      grants: {condition: service_completed_successfully}

  # A server of its own: on the store's, transaction ids would show how the job cut its work.
  warehouse:
    image: postgres:17
    environment: {POSTGRES_DB: releases}
    env_file: [secrets/warehouse.env]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - ../postgres/publishing.sql:/docker-entrypoint-initdb.d/publishing.sql:ro
      - warehouse:/var/lib/postgresql/data
    ports: ["127.0.0.1:5433:5432"]
    healthcheck:
      test: [CMD, pg_isready, --dbname, "postgresql://postgres@127.0.0.1:5432/releases"]
      interval: 5s
      start_period: 2m
    networks: [analysts, publishing]
    restart: unless-stopped

  publisher:
    <<: *hushbeat
    command:
      - publish
      - postgresql://hushbeat_reader@postgres:5432/hushbeat
      - --to=postgresql://hushbeat_publisher@warehouse:5432/releases
      - --follow
      - --roll-ups
      - --metrics-host=0.0.0.0
      - --metrics-port=9465
    env_file: [secrets/postgres-reader.env, secrets/warehouse-publisher.env]
    networks: [publishing]
    depends_on:
      grants: {condition: service_completed_successfully}
      warehouse: {condition: service_healthy}

  grafana:
    image: grafana/grafana:12.1.0
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    env_file: [secrets/grafana.env]
    volumes: ["../grafana:/etc/grafana/provisioning:ro"]
    ports: ["127.0.0.1:3000:3000"]
    networks: [analysts]
    restart: unless-stopped

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/hushbeat/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=1d
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - ./prometheus.yml:/etc/hushbeat/prometheus.yml:ro
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    networks: [operator, publishing]
    restart: unless-stopped

# The dashboard and Grafana share no network with the log, or with the metrics and their exact counts.
networks:
  analysts: {}
  devices: {internal: true}
  operator: {}
  publishing: {internal: true}
  readers: {}

volumes:
  kafka: {}
  plan: {}
  postgres: {}
  prometheus: {}
  warehouse: {}

secrets:
  dashboard-token: {file: secrets/dashboard-token}
  kafka-job.properties: {file: secrets/kafka-job.properties}
  kafka-relay.properties: {file: secrets/kafka-relay.properties}
  kafka-users: {file: secrets/kafka-users}
  kafka.crt: {file: secrets/kafka.crt}
  kafka.pem: {file: secrets/kafka.pem}
