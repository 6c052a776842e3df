"""Setting up Compose services and Kubernetes containers on a `Host` (tests/deploy/conftest.py)."""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import psycopg

from support.kafka import make_certificate
from support.postgres import running_postgres

_SCRIPTS = "/docker-entrypoint-initdb.d"


@contextmanager
def postgres_for(host, *databases):
    """A server that offers TLS, and asks Hushbeat's roles for their passwords."""
    with running_postgres() as server:
        data = server.folder / "data"
        make_certificate(data, "server")
        for file in data.glob("server.*"):
            shutil.chown(file, data.stat().st_uid)
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (data / "pg_hba.conf").write_text(rules)
        with psycopg.connect(server.url(), autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET ssl = on")
            for name in databases:
                connection.execute(f"CREATE DATABASE {name}")
        server.stop()
        server.start()
        for program in ("psql", "pg_isready"):
            (host.folder / "bin" / program).symlink_to(server.programs / program)
        host.ports["5432"] = server.port
        yield server


def create_service(host, compose, name):
    service, files, volumes = compose["services"][name], {}, {}
    for secret in service.get("secrets", []):
        files[secret["target"]] = Path(compose["secrets"][secret["source"]]["file"]).read_text()
    for mount in service.get("volumes", []):
        source, target = Path(mount["source"]), mount["target"]
        if mount["type"] == "volume":
            volumes[target] = mount["source"]
        elif source.is_dir():
            held = (file for file in source.rglob("*") if file.is_file())
            files |= {f"{target}/{file.relative_to(source)}": file.read_text() for file in held}
        else:
            files[target] = source.read_text()
    for target in {entry.partition(":")[0] for entry in service.get("tmpfs", [])} - {"/tmp"}:
        volumes[target] = f"{name}.tmpfs"
    host.create(name, service.get("environment", {}), files, volumes)


def command_of(compose, name):
    """With the service's entry point, or else its image's."""
    service = compose["services"][name]
    of_image = ["hushbeat"] if "build" in service else ["prometheus"] * (name == "prometheus")
    return [*(service.get("entrypoint") or of_image), *service["command"]]


def run_first_start_scripts(host, compose):
    """As the PostgreSQL image does."""
    create_service(host, compose, "postgres")
    service = compose["services"]["postgres"]
    url = f"postgresql://postgres@postgres:5432/{service['environment']['POSTGRES_DB']}"
    targets = sorted(volume["target"] for volume in service["volumes"])
    for script in (one for one in targets if _SCRIPTS in one and one.endswith(".sql")):
        done = host.run("postgres", ["psql", "--file", script, url])
        assert done.returncode == 0, done.stderr


def create_container(host, workload, container, data):
    """Returns its name and command. `data` holds every ConfigMap and Secret by name."""
    pod, name = workload["metadata"]["name"], f"{workload['metadata']['name']}.{container['name']}"
    environment = dict(data[container["envFrom"][0]["configMapRef"]["name"]])
    for variable in container["env"]:
        source = variable["valueFrom"]["secretKeyRef"]
        environment[variable["name"]] = data[source["name"]][source["key"]]
    declared = {
        volume["name"]: volume for volume in workload["spec"]["template"]["spec"]["volumes"]
    }
    files, volumes = {}, {}
    for mount in container["volumeMounts"]:
        volume, target = declared[mount["name"]], mount["mountPath"]
        if "emptyDir" in volume:
            volumes[target] = f"{pod}.{mount['name']}"
            continue
        held = data[
            volume["secret"]["secretName"] if "secret" in volume else volume["configMap"]["name"]
        ]
        if "subPath" in mount:
            files[target] = held[mount["subPath"]]
        else:
            files |= {f"{target}/{key}": text for key, text in held.items()}
    host.create(name, environment, files, volumes)
    words = [*container.get("command", ["hushbeat"]), *container.get("args", [])]
    return name, [re.sub(r"\$\((\w+)\)", lambda key: environment[key[1]], word) for word in words]
