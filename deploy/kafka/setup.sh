#!/bin/sh
# As a Kafka administrator, create a log's three topics and give each user its rights on them.
# Running it again changes nothing. Kafka's bin folder must be on PATH.
set -eu

if [ $# -lt 2 ]; then
    echo "usage: setup.sh HOST:PORT TOPIC [--command-config ADMIN_PROPERTIES]" >&2
    exit 2
fi
server=$1 topic=$2
shift 2
set -- --bootstrap-server "$server" "$@"
: "${PARTITIONS:=4}" "${REPLICAS:=3}" "${RETENTION_DAYS:=7}"
day_ms=86400000

# With two copies in sync, losing one broker loses no acknowledged report and no claim.
create() {
    kafka-topics.sh --create --if-not-exists --replication-factor "$REPLICAS" \
        --config "min.insync.replicas=$((REPLICAS > 2 ? 2 : 1))" \
        --config unclean.leader.election.enable=false "$@"
}

create "$@" --topic "$topic" --partitions "$PARTITIONS" \
    --config message.timestamp.type=LogAppendTime --config compression.type=uncompressed \
    --config cleanup.policy=delete --config retention.bytes=-1 \
    --config "retention.ms=$((RETENTION_DAYS * day_ms))" --config "segment.ms=$day_ms"
create "$@" --topic "$topic.claims" --partitions 1 \
    --config cleanup.policy=compact --config retention.ms=-1 --config segment.bytes=1048576
create "$@" --topic "$topic.rejected" --partitions 1 \
    --config cleanup.policy=delete --config retention.bytes=8388608 \
    --config "retention.ms=$((30 * day_ms))" --config segment.bytes=2097152

kafka-acls.sh "$@" --add --allow-principal User:hushbeat-relay --topic "$topic" \
    --operation Write --operation DescribeConfigs
kafka-acls.sh "$@" --add --allow-principal User:hushbeat-job --topic "$topic" \
    --topic "$topic.claims" --topic "$topic.rejected" \
    --operation Read --operation Write --operation DescribeConfigs
