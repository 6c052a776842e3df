#!/bin/sh
# As a Kafka administrator, create a log's three topics and give each user its rights on them.
# Running it again changes nothing. Kafka's bin folder must be on PATH.
# With --shares it is an aggregator's share log, which only the user JOB_USER may touch.
set -eu

shares=
if [ "${1:-}" = --shares ]; then shares=yes; shift; fi
if [ $# -lt 2 ]; then
    echo "usage: setup.sh [--shares] HOST:PORT TOPIC [--command-config ADMIN_PROPERTIES]" >&2
    exit 2
fi
server=$1 topic=$2
shift 2
set -- --bootstrap-server "$server" "$@"
: "${PARTITIONS:=4}" "${REPLICAS:=3}" "${RETENTION_DAYS:=7}" "${JOB_USER:=hushbeat-job}"
: "${WRITERS:=hushbeat-gateway hushbeat-relay}"
day_ms=86400000

# Creates the topic $1 with $2 partitions, the settings $3, and as many of the settings $4 as the
# cluster allows: managed clusters forbid some. The rest are arguments for Kafka's tool.
create() {
    name=$1 partitions=$2 required=$3
    # With two copies in sync, losing one broker loses no acknowledged report and no claim.
    optional="$4 segment.ms=$day_ms unclean.leader.election.enable=false
        min.insync.replicas=$((REPLICAS > 2 ? 2 : 1))"
    left_out=
    shift 4
    # shellcheck disable=SC2046,SC2086 # settings hold no spaces, and are split on purpose
    until answer=$(kafka-topics.sh "$@" --create --if-not-exists --topic "$name" \
        --partitions "$partitions" --replication-factor "$REPLICAS" \
        $(printf -- '--config %s ' $required $optional) 2>&1); do
        case ${optional:+$answer} in
            *PolicyViolationException* | *InvalidConfigurationException*) ;;
            *) printf '%s\n' "$answer" >&2; exit 1 ;;
        esac
        # The setting that the refusal names, or else the first: they are listed least missed first.
        refused=${optional%% *}
        for setting in $optional; do
            case $answer in *"${setting%%=*}"*) refused=$setting; break ;; esac
        done
        left_out="$left_out $refused"
        optional=$(printf '%s\n' $optional | grep -vxF "$refused" | xargs)
    done
    [ -z "$answer" ] || printf '%s\n' "$answer"
    [ -z "$left_out" ] || echo "warning: Kafka refused settings, so $name is without:$left_out" >&2
}

stamps=message.timestamp.type=LogAppendTime
if [ -n "$shares" ]; then
    # A share keeps its report's arrival time, however long ago that was.
    any=9223372036854775807
    stamps="message.timestamp.type=CreateTime
        message.timestamp.before.max.ms=$any message.timestamp.after.max.ms=$any"
fi
create "$topic" "$PARTITIONS" "$stamps cleanup.policy=delete
    retention.bytes=-1 retention.ms=$((RETENTION_DAYS * day_ms))" compression.type=uncompressed "$@"
create "$topic.claims" 1 "cleanup.policy=compact retention.ms=-1" segment.bytes=1048576 "$@"
create "$topic.rejected" 1 "cleanup.policy=delete retention.bytes=8388608
    retention.ms=$((30 * day_ms))" segment.bytes=2097152 "$@"

if [ -z "$shares" ]; then
    # shellcheck disable=SC2046,SC2086 # names hold no spaces, and are split on purpose
    kafka-acls.sh "$@" --add $(printf -- '--allow-principal User:%s ' $WRITERS) --topic "$topic" \
        --operation Write --operation DescribeConfigs
fi
kafka-acls.sh "$@" --add --allow-principal "User:$JOB_USER" --topic "$topic" \
    --topic "$topic.claims" --topic "$topic.rejected" \
    --operation Read --operation Write --operation DescribeConfigs
