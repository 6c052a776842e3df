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

x-healthz: &healthz >-
  import ssl, sys, urllib.request as web;
  web.urlopen(sys.argv[1], context=ssl.create_default_context(cafile=sys.argv[2]))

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
    networks: [operator, reports]
    restart: unless-stopped

  topics:
    <<: *kafka
    command: [sh, /etc/hushbeat/setup.sh, "127.0.0.1:9092", hushbeat-reports]
    environment: {<<: *kafka-path, REPLICAS: "1", RETENTION_DAYS: "1", WRITERS: hushbeat-gateway}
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
      - ../postgres/gateway.sql:/docker-entrypoint-initdb.d/gateway.sql:ro
      - ../postgres/issuer.sql:/docker-entrypoint-initdb.d/issuer.sql:ro
      - ../postgres/own-database.psql:/docker-entrypoint-initdb.d/own-database.psql:ro
      - ../postgres/roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which stays closed until the scripts have run.
      test: [CMD, pg_isready, --dbname, "postgresql://postgres@127.0.0.1:5432/hushbeat"]
      interval: 5s
      start_period: 2m
    networks: [admission, operator, readers, publishing]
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

  # Makes the gateway's key at the first start. Its public half goes beside the lock, for devices.
  gateway-keygen:
    <<: *hushbeat
    entrypoint: [sh, -c]
    command:
      - test -s /plan/gateway.pub || hushbeat keygen --gateway /key/gateway.key >/plan/gateway.pub
    volumes: ["gateway-key:/key", "plan:/plan"]
    network_mode: none
    restart: "no"

  issuer:
    <<: *hushbeat
    command:
      - issuer
      - /plan/plan.lock.json
      - --store=postgresql://hushbeat_issuer@postgres:5432/hushbeat_issuer
      - --name=issuer
      - --jwks=/run/secrets/jwks.json
      - --jwt-issuer=hushbeat-simulate
      - --jwt-audience=hushbeat-simulate
      - --host=0.0.0.0
      - --port=8071
      - --tls-cert=/run/secrets/issuer.crt
      - --tls-key=/run/secrets/issuer.pem
      - --metrics-host=0.0.0.0
      - --metrics-port=9467
    env_file: [secrets/postgres-issuer.env]
    secrets: [issuer.crt, issuer.pem, jwks.json]
    volumes: ["plan:/plan:ro"]
    healthcheck:
      test: [CMD, python, -c, *healthz, "https://issuer:8071/healthz", /run/secrets/issuer.crt]
      start_period: 2m
    networks: [admission, devices]
    depends_on:
      init: {condition: service_completed_successfully}

  gateway:
    <<: *hushbeat
    command:
      - gateway
      - --route
      - /plan/plan.lock.json
      - kafka://kafka:9093/hushbeat-reports
      - --kafka-config=/run/secrets/kafka-gateway.properties
      - --key=/key/gateway.key
      - --issuer=https://issuer:8071
      - --issuer-ca=/run/secrets/issuer.crt
      - --store=postgresql://hushbeat_gateway@postgres:5432/hushbeat_gateway
      - --host=0.0.0.0
      - --port=8070
      - --tls-cert=/run/secrets/gateway.crt
      - --tls-key=/run/secrets/gateway.pem
      - --metrics-host=0.0.0.0
      - --metrics-port=9466
    env_file: [secrets/postgres-gateway.env]
    secrets: [gateway.crt, gateway.pem, issuer.crt, kafka-gateway.properties, kafka.crt]
    volumes: ["gateway-key:/key:ro", "plan:/plan:ro"]
    healthcheck:
      test: [CMD, python, -c, *healthz, "https://gateway:8070/healthz", /run/secrets/gateway.crt]
      start_period: 2m
    stop_grace_period: 30s
    networks: [admission, relayed, reports]
    depends_on:
      gateway-keygen: {condition: service_completed_successfully}
      issuer: {condition: service_healthy}
      topics: {condition: service_completed_successfully}

  # For real devices another organisation runs this. Here it hides nothing from you.
  ohttp-relay:
    <<: *confined
    image: nginx:1.28
    user: nginx
    entrypoint: [nginx]
    command: [-e, stderr, -c, /etc/hushbeat/ohttp-relay.conf]
    secrets: [gateway.crt, ohttp-relay.pem]
    tmpfs: ["/run/nginx:mode=1777"]
    volumes: [./ohttp-relay.conf:/etc/hushbeat/ohttp-relay.conf:ro]
    networks: [devices, relayed]
    restart: unless-stopped
    depends_on:
      # nginx looks the gateway's address up only at its start.
      gateway: {condition: service_healthy, restart: true}

  simulator:
    <<: *hushbeat
    command:
      - simulate
      - /plan/plan.lock.json
      - --devices=${DEVICES:-30000}
      - --duplicates=0.01
      - --ohttp-relay=https://ohttp-relay:8443
      - --gateway-key=/plan/gateway.pub
      - --issuer=https://issuer:8071
      - --identity-key=/run/secrets/identity.pem
      - --ca-file=/run/secrets/devices.crt
    secrets: [devices.crt, identity.pem]
    volumes: ["plan:/plan:ro"]
    networks: [devices]
    depends_on:
      ohttp-relay: {condition: service_started}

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
    networks: [admission, operator, publishing]
    restart: unless-stopped

# The dashboard and Grafana share no network with the log, or with the metrics and their exact counts.
# Devices reach only the issuer and the relay.
networks:
  admission: {internal: true}
  analysts: {}
  devices: {internal: true}
  operator: {}
  publishing: {internal: true}
  readers: {}
  relayed: {internal: true}
  reports: {internal: true}

volumes:
  gateway-key: {}
  kafka: {}
  plan: {}
  postgres: {}
  prometheus: {}
  warehouse: {}

secrets:
  dashboard-token: {file: secrets/dashboard-token}
  devices.crt: {file: secrets/devices.crt}
  gateway.crt: {file: secrets/gateway.crt}
  gateway.pem: {file: secrets/gateway.pem}
  identity.pem: {file: secrets/identity.pem}
  issuer.crt: {file: secrets/issuer.crt}
  issuer.pem: {file: secrets/issuer.pem}
  jwks.json: {file: secrets/jwks.json}
  kafka-gateway.properties: {file: secrets/kafka-gateway.properties}
  kafka-job.properties: {file: secrets/kafka-job.properties}
  kafka-users: {file: secrets/kafka-users}
  kafka.crt: {file: secrets/kafka.crt}
  kafka.pem: {file: secrets/kafka.pem}
  ohttp-relay.pem: {file: secrets/ohttp-relay.pem}
