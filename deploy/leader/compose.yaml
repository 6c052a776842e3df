# Makes the Compose stack the leader of a plan with secure aggregation. See docs/runbook.md.
# Compose reads every path here from ../compose, the folder of the first file.
x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-hushbeat: &hushbeat
  <<: *confined
  build: {context: ../.., dockerfile: deploy/Dockerfile}

services:
  # Run once, by hand. The key is in a volume so that only the image's user can read it.
  keygen:
    <<: *hushbeat
    profiles: [by-hand]
    command: [keygen, /plan/leader.key]
    volumes: ["key:/plan"]
    network_mode: none

  share-topics:
    extends: {file: compose.yaml, service: topics}
    command: [sh, /etc/hushbeat/setup.sh, --shares, "127.0.0.1:9092", hushbeat-shares]
    environment: {RETENTION_DAYS: "7"}

  topics:
    environment: {RETENTION_DAYS: "7"}

  postgres:
    volumes: [../leader/share-database.sql:/docker-entrypoint-initdb.d/share-database.sql:ro]

  init:
    volumes:
      - type: bind
        source: ../leader/plan.toml
        target: /plan/plan.toml
        read_only: true
        bind: {create_host_path: false}

  share-init:
    <<: *hushbeat
    command:
      - init
      - /plan/plan.lock.json
      - --shares
      - --store=postgresql://hushbeat_owner@postgres:5432/hushbeat_shares
    env_file: [secrets/postgres-owner.env]
    volumes: ["plan:/plan:ro"]
    networks: [operator]
    depends_on:
      init: {condition: service_completed_successfully}

  share-grants:
    <<: *confined
    image: postgres:17
    user: postgres
    command:
      - psql
      - --file=/etc/hushbeat/share-grants.sql
      - postgresql://hushbeat_owner@postgres:5432/hushbeat_shares
    env_file: [secrets/postgres-owner.env]
    volumes: [../leader/share-grants.sql:/etc/hushbeat/share-grants.sql:ro]
    networks: [operator]
    depends_on:
      share-init: {condition: service_completed_successfully}

  job:
    command:
      - run
      - /plan/plan.lock.json
      - --log=kafka://kafka:9093/hushbeat-reports
      - --kafka-config=/run/secrets/kafka-job.properties
      - --store=postgresql://hushbeat_job@postgres:5432/hushbeat
      - --metrics-host=0.0.0.0
      - --metrics-port=9464
      - --helper=${HELPER:?Set HELPER to the https address of the helper}
      - --helper-ca=/run/secrets/helper.crt
      - --key=/run/key/leader.key
      - --share-log=kafka://kafka:9093/hushbeat-shares
      - --share-store=postgresql://hushbeat_job@postgres:5432/hushbeat_shares
    secrets: [helper.crt]
    volumes: ["key:/run/key:ro"]
    depends_on:
      share-grants: {condition: service_completed_successfully}
      share-topics: {condition: service_completed_successfully}

volumes:
  key: {}

secrets:
  helper.crt: {file: ../leader/helper.crt}
