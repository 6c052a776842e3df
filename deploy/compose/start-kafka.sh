#!/bin/sh
# Format the volume with the SCRAM users on first use, then become the broker.
set -eu

while read -r user password; do
    set -- "$@" "--add-scram=SCRAM-SHA-512=[name=$user,password=$password]"
done </run/secrets/kafka-users

# Its output lists the keys derived from the passwords. Errors still show.
kafka-storage.sh format --ignore-formatted --cluster-id=aHVzaGJlYXQtY29tcG9zZQ \
    --config=/etc/hushbeat/kafka.properties "$@" >/dev/null
exec kafka-server-start.sh /etc/hushbeat/kafka.properties
