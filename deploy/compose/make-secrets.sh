#!/bin/sh
# Write fresh passwords, keys and certificates to secrets/, beside this file.
set -eu
cd "$(dirname "$0")"

if [ -e secrets ]; then
    echo "$PWD/secrets exists, and the volumes may depend on it. Nothing was changed." >&2
    exit 1
fi
umask 077
draft=$(mktemp -d secrets.XXXXXX)
trap 'rm -rf "$draft"' EXIT

random() { openssl rand -hex 24; }
save() { cat >>"$draft/$1"; }

password=$(random)
echo "POSTGRES_PASSWORD=$password" | save postgres.env
for role in owner job reader gateway issuer; do
    password=$(random)
    echo "PGPASSWORD=$password" | save "postgres-$role.env"
    echo "HUSHBEAT_$(echo "$role" | tr '[:lower:]' '[:upper:]')_PASSWORD=$password" |
        save postgres.env
done

password=$(random)
echo "POSTGRES_PASSWORD=$password" | save warehouse.env
password=$(random)
echo "HUSHBEAT_PUBLISHER_PASSWORD=$password" | save warehouse.env
echo "HUSHBEAT_TARGET_PASSWORD=$password" | save warehouse-publisher.env
password=$(random)
echo "HUSHBEAT_ANALYST_PASSWORD=$password" | save warehouse.env
echo "HUSHBEAT_ANALYST_PASSWORD=$password" | save grafana.env
password=$(random)
echo "GF_SECURITY_ADMIN_PASSWORD=$password" | save grafana.env

for user in job gateway; do
    password=$(random)
    echo "hushbeat-$user $password" | save kafka-users
    save "kafka-$user.properties" <<END
security.protocol=SASL_SSL
sasl.mechanism=SCRAM-SHA-512
sasl.username=hushbeat-$user
sasl.password=$password
ssl.ca.location=/run/secrets/kafka.crt
END
done

random | save dashboard-token

for name in kafka gateway issuer ohttp-relay; do
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 825 \
        -subj "/CN=$name" -addext "subjectAltName=DNS:$name" \
        -keyout "$draft/$name.pem" -out "$draft/$name.crt"
    save "$name.pem" <"$draft/$name.crt"
done
cat "$draft/issuer.crt" "$draft/ohttp-relay.crt" | save devices.crt

# The simulator is its own accounts' identity provider. A raw Ed25519 key ends its DER form.
openssl genpkey -algorithm ed25519 -out "$draft/identity.pem"
public=$(openssl pkey -in "$draft/identity.pem" -pubout -outform DER | tail -c 32 |
    openssl base64 | tr '+/' '-_' | tr -d =)
printf '{"keys": [{"kty": "OKP", "crv": "Ed25519", "x": "%s"}]}\n' "$public" | save jwks.json

# Compose mounts a secret with its owner and mode, and the containers run as other users. It is
# the folder that keeps this machine's users out.
find "$draft" -type f ! -name '*.env' -exec chmod 644 {} +
mv "$draft" secrets
echo "Wrote $PWD/secrets. The dashboard's token is in dashboard-token."
