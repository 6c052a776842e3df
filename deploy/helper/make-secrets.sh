#!/bin/sh
# Write fresh passwords and a TLS certificate for NAME to secrets/, beside this file.
set -eu
cd "$(dirname "$0")"

case ${1:-} in
    '' | *[!A-Za-z0-9.-]*)
        echo "usage: make-secrets.sh NAME, the host name or IPv4 address that the leader uses" >&2
        exit 2 ;;
    *[A-Za-z]*) name=DNS:$1 ;;
    *) name=IP:$1 ;;
esac
if [ -e secrets ]; then
    echo "$PWD/secrets exists, and the volumes may depend on it. Nothing was changed." >&2
    exit 1
fi
umask 077
draft=$(mktemp -d secrets.XXXXXX)
trap 'rm -rf "$draft"' EXIT

password=$(openssl rand -hex 24)
echo "POSTGRES_PASSWORD=$password" >"$draft/postgres.env"
for role in owner service; do
    password=$(openssl rand -hex 24)
    echo "PGPASSWORD=$password" >"$draft/postgres-$role.env"
    echo "HELPER_$(echo "$role" | tr '[:lower:]' '[:upper:]')_PASSWORD=$password" \
        >>"$draft/postgres.env"
done

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 825 \
    -subj /CN=hushbeat-helper -addext "subjectAltName=$name" \
    -keyout "$draft/tls.key" -out "$draft/tls.crt"

# Compose mounts a secret with its owner and mode, and the container runs as another user. It is
# the folder that keeps this machine's users out.
chmod 644 "$draft"/tls.*
mv "$draft" secrets
echo "Wrote $PWD/secrets. Send the leader tls.crt, and nothing else from there."
