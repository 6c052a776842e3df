"""The commands of the Compose stack and the Kubernetes base, on real Kafka and PostgreSQL."""

import re
import signal
import ssl
import time
from contextlib import closing

import httpx
import psycopg
import pytest
import yaml
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType

import hushbeat
from hushbeat.broker import free_port
from hushbeat_schemas.files import load_lock
from hushbeat_services.dashboard.access import Access
from hushbeat_transport.address import open_log
from hushbeat_transport.kafka.settings import CLAIMS_SETTINGS, REJECTED_SETTINGS, reports_settings
from hushbeat_transport.log import Cursor
from support.containers import (
    command_of,
    create_container,
    create_service,
    postgres_for,
    run_first_start_scripts,
)
from support.gateway import Site, make_report
from support.plans import write_plan

pytestmark = pytest.mark.service

TOPIC = "hushbeat-reports"
ROLES = ("owner", "job", "reader")
# A smaller fleet in shorter windows, with little noise to hide it.
QUICKER = {
    "expected_devices = 30_000": "expected_devices = 300",
    'window = "30s"': 'window = "5s"',
    'period = "10m"': 'period = "1m"',
    'grace = "20s"': 'grace = "5s"',
    "epsilon_per_period = 1.0": "epsilon_per_period = 1000.0",
}
OVERLAY = """
resources: [../kubernetes]
components: [../kubernetes/admission]
configMapGenerator:
  - {name: hushbeat-plan, behavior: replace, files: [plan.toml]}
  - name: hushbeat-settings
    behavior: merge
    literals:
      - DATABASE=postgres:5432/cluster
      - GATEWAY_DATABASE=postgres:5432/cluster_gateway
      - ISSUER_DATABASE=postgres:5432/cluster_issuer
      - ISSUER=https://issuer:8071
      - ISSUER_NAME=tokens.example
      - JWKS=/locks/jwks.json
      - JWT_ISSUER=https://accounts.example
      - JWT_AUDIENCE=hushbeat
"""


@pytest.fixture(scope="module")
def database(host):
    with postgres_for(host, "hushbeat", "cluster", "releases") as server:
        yield server


def make_roles(host, name):
    """As the PostgreSQL image runs its first-start scripts."""
    script, url = "/docker-entrypoint-initdb.d/roles.sql", "postgresql://postgres@postgres:5432/"
    done = host.run("postgres", ["psql", "--file", script, url + name])
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def stack(host, compose, database, deploy):
    """Brings the services up as their `depends_on` asks."""
    services = compose["services"]
    host.install_kafka()
    plan = deploy / "compose" / "plan.toml"
    for usual, quicker in QUICKER.items():
        assert usual in plan.read_text()
        plan.write_text(plan.read_text().replace(usual, quicker))
    for name in services.keys() - {"postgres"}:
        create_service(host, compose, name)

    def healthy(name):
        return host.run(name, services[name]["healthcheck"]["test"][1:]).returncode == 0

    run_first_start_scripts(host, compose)
    script = "/docker-entrypoint-initdb.d/publishing.sql"
    warehouse = "postgresql://postgres@warehouse:5432/releases"
    done = host.run("warehouse", ["psql", "--file", script, warehouse])
    assert done.returncode == 0, done.stderr
    for name in (
        "kafka",
        "init",
        "gateway-keygen",
        "topics",
        "grants",
        "issuer",
        "dashboard",
        "gateway",
        "ohttp-relay",
        "job",
        "publisher",
        "prometheus",
        "simulator",
    ):
        for other, need in services[name].get("depends_on", {}).items():
            if need["condition"] == "service_healthy":
                host.wait_for(lambda other=other: healthy(other))
            elif need["condition"] != "service_started" and other in host.processes:
                host.finish(other)
        host.start(name, command_of(compose, name))
    host.wait_for(lambda: host.query('hushbeat_reports_total{outcome="counted"} > 15'))
    host.kill("simulator")
    return healthy


def password(compose, role):
    return compose["services"]["postgres"]["environment"][f"HUSHBEAT_{role.upper()}_PASSWORD"]


def url(database, compose, role, name="hushbeat"):
    return database.url(name, f"hushbeat_{role}:{password(compose, role)}")


def log_of(host, service, user, topic=TOPIC, **options):
    config = host.folder / service / "run" / "secrets" / f"kafka-{user}.properties"
    return open_log(f"kafka://127.0.0.1:{host.ports['9093']}/{topic}", config, **options)


def test_reports_reach_the_store_the_dashboard_and_prometheus(
    stack, host, compose, database, deploy
):
    def released():
        rows = hushbeat.read_releases(url(database, compose, "reader"), cohort="").to_pylist()
        return [row for row in rows if row["statistic"] == "reports" and row["value"] > 2]

    assert host.wait_for(released)
    assert stack("job") and stack("dashboard")
    token = (deploy / "compose" / "secrets" / "dashboard-token").read_text().strip()
    assert host.get("8050", "/openapi.json").status_code == 401
    assert host.get("8050", "/", headers={"Authorization": f"Bearer {token}"}).status_code == 200
    assert not host.query('ALERTS{alertstate="firing"}')
    assert password(compose, "job") not in host.output("job")
    assert "storedKey" not in host.output("kafka")


def test_they_came_with_tokens_through_the_relay(stack, host, compose, deploy):
    def outcomes(counter):
        return {series["outcome"] for series in host.query(f"hushbeat_{counter}_total > 0")}

    host.wait_for(
        lambda: (
            "stored" in outcomes("gateway_reports")
            and "issued" in outcomes("issuer_token_requests")
        )
    )
    assert not outcomes("gateway_reports") & {"no-token", "bad-token", "spent-token", "malformed"}
    assert not outcomes("issuer_token_requests") & {"over-quota", "bad-jwt"}
    assert outcomes("gateway_ohttp_requests") == {"opened"}
    rules = (deploy / "prometheus" / "admission.yml").read_text()
    for name in re.findall(r"hushbeat_(?:gateway|issuer)_\w+", rules):
        assert host.query(f'{name}{{job="hushbeat-{name.split("_")[1]}"}}'), name
    assert host.output("ohttp-relay") == ""
    for name in ("gateway", "issuer"):
        assert password(compose, name) not in host.output(name)


def test_a_second_start_keeps_the_gateways_key(stack, host, compose):
    files = [
        host.folder / "volumes" / path for path in ("gateway-key/gateway.key", "plan/gateway.pub")
    ]
    before = [file.read_text() for file in files]
    assert host.run("gateway-keygen", command_of(compose, "gateway-keygen")).returncode == 0
    assert [file.read_text() for file in files] == before
    assert before[1] in before[0]


def test_the_gateway_and_the_issuer_can_each_open_only_their_own_database(stack, compose, database):
    own = {"gateway": "spent_tokens", "issuer": "quotas"}
    for service, table in own.items():
        with psycopg.connect(url(database, compose, service, f"hushbeat_{service}")) as connection:
            assert connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
        closed = [(role, f"hushbeat_{service}") for role in {*own, *ROLES} - {service}]
        for role, name in [*closed, (service, "hushbeat")]:
            with pytest.raises(psycopg.OperationalError, match="permission denied for database"):
                psycopg.connect(url(database, compose, role, name))


def test_an_analyst_reads_what_is_published_and_nothing_else(
    stack, host, compose, database, deploy
):
    """One server stands in for both here."""
    secret = compose["services"]["grafana"]["environment"]["HUSHBEAT_ANALYST_PASSWORD"]
    host.wait_for(lambda: host.query("hushbeat_publish_rows_total > 0"))
    rules = (deploy / "prometheus" / "publishing.yml").read_text()
    for name in re.findall(r"hushbeat_\w+", rules):
        assert host.query(f'{name}{{job="hushbeat-publish"}}'), name
    with psycopg.connect(database.url("releases", f"hushbeat_analyst:{secret}")) as analyst:
        assert analyst.execute("SELECT count(*) FROM releases, plans").fetchone()[0]
        for statement in (
            "DELETE FROM releases",
            "UPDATE publisher_place SET place = ''",
            "LOCK TABLE releases",
            "CREATE TABLE mine ()",
            "SELECT lo_from_bytea(0, 'mine')",
            "SELECT pg_try_advisory_lock(1, 1)",
            "SELECT pg_try_advisory_xact_lock(1, 1)",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege), analyst.transaction():
                analyst.execute(statement)
    with pytest.raises(psycopg.OperationalError, match="permission denied for database"):
        psycopg.connect(database.url("hushbeat", f"hushbeat_analyst:{secret}"))


def test_each_kafka_user_is_refused_what_it_does_not_need(stack, host):
    gateway, job = log_of(host, "gateway", "gateway"), log_of(host, "job", "job")
    refusals = {
        f"Read on the topic {TOPIC}": lambda: gateway.reader(Cursor(0)).read(1000, 1),
        f"{TOPIC}.claims": lambda: gateway.claim("plan", "store"),
        f"{TOPIC}.rejected": gateway.rejections,
        "another": lambda: log_of(host, "job", "job", "another").prepare(
            replay=False, keep_seconds=1
        ),
    }
    for what, action in refusals.items():
        with pytest.raises(hushbeat.UserError, match=f"denies this user .*{what}"):
            action()
    with pytest.raises(hushbeat.UserError, match="TLS"):
        open_log(job.address).state()


def test_the_script_makes_topics_as_the_job_would(stack, host):
    wanted = {
        TOPIC: reports_settings(replay=False, keep_seconds=0) | {"retention.ms": "86400000"},
        f"{TOPIC}.claims": CLAIMS_SETTINGS,
        f"{TOPIC}.rejected": REJECTED_SETTINGS,
    }
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in wanted]
    with closing(KafkaAdminClient(bootstrap_servers=f"127.0.0.1:{host.ports['9092']}")) as admin:
        actual = admin.describe_configs(resources, config_filter="all")["topic"]
    for name, settings in wanted.items():
        assert {key: actual[name][key]["value"] for key in settings} == settings


def test_a_share_topic_suits_an_aggregator_and_is_closed_to_the_gateway(stack, host):
    script = ["sh", "/etc/hushbeat/setup.sh", "--shares", "127.0.0.1:9092", "shares"]
    done = host.run("topics", script)
    assert done.returncode == 0, done.stderr
    job, gateway = (
        log_of(host, *who, "shares", expires=True)
        for who in (("job", "job"), ("gateway", "gateway"))
    )
    assert job.prepare(replay=True, keep_seconds=3600).replay
    with closing(job.writer()) as writer:
        writer.append([b"a share of a report that arrived long ago"], [1000])
    assert job.claim("plan", "store").store_id == "store"
    with pytest.raises(hushbeat.UserError, match=r"denies this user .*shares"):
        gateway.writer()


def test_each_role_is_refused_what_it_does_not_need(stack, compose, database):
    beyond_the_job = [
        "UPDATE nodes SET sums = ''",
        "DELETE FROM nodes",
        "TRUNCATE nodes",
        "DROP TABLE nodes",
        "ALTER TABLE nodes DISABLE TRIGGER nodes_write_once",
        "DROP FUNCTION refuse_change CASCADE",
        "SET session_replication_role = replica",
        "DELETE FROM progress",
        "DELETE FROM gaps",
        "UPDATE deployment SET lock_file = ''",
        "UPDATE deployment SET inherited_rho = 0",
        "UPDATE deployment SET stop = NULL",
        "CREATE TABLE mine ()",
        "CREATE TEMPORARY TABLE mine ()",
    ]
    beyond_a_reader = [
        "INSERT INTO nodes VALUES (9, 9, 9, 9, '')",
        "UPDATE progress SET next_span = 0",
        "SELECT since FROM deployment FOR UPDATE",
        "LOCK TABLE nodes",
    ]
    for role, refused in {
        "job": beyond_the_job,
        "reader": beyond_the_job + beyond_a_reader,
    }.items():
        with psycopg.connect(url(database, compose, role)) as connection:
            for statement in refused:
                with pytest.raises(psycopg.errors.InsufficientPrivilege), connection.transaction():
                    connection.execute(statement)
    with psycopg.connect(url(database, compose, "job")) as connection:
        connection.execute("INSERT INTO gaps VALUES (0, 0, 0, 1, 'as --accept-gap does')")
        connection.rollback()
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(database.url("hushbeat", f"hushbeat_owner:{password(compose, 'job')}"))


def test_a_readers_dump_restores_and_a_successor_takes_over(
    stack, host, compose, database, deploy, tool, tmp_path
):
    """The runbook's backup and change of plan, under the roles."""
    for name in ("restored", "successor"):
        with psycopg.connect(database.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        make_roles(host, name)
    old, new = (url(database, compose, "owner", name) for name in ("restored", "successor"))
    dump = tmp_path / "dump.sql"
    tool(database.programs / "pg_dump", "--no-acl", "-f", dump, url(database, compose, "reader"))
    for script in (dump, deploy / "postgres" / "grants.sql"):
        tool(database.programs / "psql", "-v", "ON_ERROR_STOP=1", "-f", script, old)
    restored = hushbeat.status(url(database, compose, "job", "restored"))
    assert restored["newest_window_end"]
    with psycopg.connect(old) as connection, pytest.raises(psycopg.Error, match="written once"):
        connection.execute("DELETE FROM nodes")

    hushbeat.init(write_plan(tmp_path / "plan.toml"), new, after=old, at="2100-01-01")
    assert hushbeat.status(old)["stop"] == hushbeat.status(new)["since"] == "2100-01-01T00:00:00Z"


def test_the_kubernetes_pods_start_and_pass_their_probes(
    stack, host, compose, database, deploy, tool
):
    (deploy / "overlay").mkdir()
    (deploy / "overlay" / "kustomization.yaml").write_text(OVERLAY)
    write_plan(deploy / "overlay" / "plan.toml", time={"window": "1m", "period": "1h"})
    objects = list(yaml.safe_load_all(tool("kustomize", "build", deploy / "overlay")))
    secrets = deploy / "compose" / "secrets"
    data = {found["metadata"]["name"]: found["data"] for found in objects if "data" in found} | {
        "hushbeat-postgres": {
            role: password(compose, role) for role in (*ROLES, "gateway", "issuer")
        },
        "hushbeat-postgres-ca": {"ca.crt": (database.folder / "data" / "server.crt").read_text()},
        "hushbeat-kafka": {
            "job.properties": (secrets / "kafka-job.properties")
            .read_text()
            .replace("/run/secrets/", ""),
            "kafka.crt": (secrets / "kafka.crt").read_text(),
        },
        "hushbeat-dashboard": {"token": (secrets / "dashboard-token").read_text().strip()},
    }
    commands, specs = {}, {}
    workloads = {o["metadata"]["name"]: o for o in objects if "template" in o.get("spec", {})}
    admission = {name: workloads.pop(f"hushbeat-{name}") for name in ("issuer", "gateway")}
    for workload in workloads.values():
        pod = workload["spec"]["template"]["spec"]
        for container in pod.get("initContainers", []) + pod["containers"]:
            name, commands[name] = create_container(host, workload, container, data)
            specs[name] = container
    compose_ports = dict(host.ports)
    host.ports |= {port: free_port() for port in ("8050", "8070", "8071", "9464", "9466", "9467")}

    try:
        make_roles(host, "cluster")
        too_early = host.run("hushbeat-job.await-store", commands["hushbeat-job.await-store"])
        assert too_early.returncode == 2 and "There is no store" in too_early.stderr
        for name in ("init.init", "init.grants", "job.await-store", "job.fetch-lock"):
            host.start(f"hushbeat-{name}", commands[f"hushbeat-{name}"])
            host.finish(f"hushbeat-{name}")
        job, dashboard = "hushbeat-job.job", "hushbeat-dashboard.dashboard"
        for name in (job, dashboard):
            host.start(name, commands[name])

        # The topic holds the Compose plan's reports, which are foreign to this one.
        assert host.wait_for(log_of(host, "job", "job").rejections)[0].reason == "foreign"
        ready = specs[job]["readinessProbe"]["exec"]["command"]
        host.wait_for(lambda: host.run(job, ready).returncode == 0)
        assert host.get("9464", "/metrics").status_code == 200
        path = specs[dashboard]["readinessProbe"]["httpGet"]["path"]
        host.wait_for(lambda: host.get("8050", path).is_success)
        token = data["hushbeat-dashboard"]["token"]
        # The kubelet asks by the pod's address, which a dashboard on loopback would refuse.
        in_a_pod = Access.of("0.0.0.0", token, False, ["hushbeat.example.org"])
        assert in_a_pod.refusal(path, {"host": "192.0.2.1:8050"}) is None
        reader = {"Host": "hushbeat.example.org", "Authorization": f"Bearer {token}"}
        assert host.get("8050", "/", headers=reader).status_code == 200

        check_admission_pods(host, database, admission, data, secrets)
    finally:
        host.ports = compose_ports
        for name in [name for name in host.processes if name.startswith("hushbeat-")]:
            host.kill(name)


def check_admission_pods(host, database, workloads, data, secrets):
    """With the lock that the job's pod holds, a report gets a token and reaches the log."""
    lock = load_lock(host.folder / "volumes" / "hushbeat-job.lock" / "plan.lock.json")
    site = Site(host.folder / "site", lock)
    kafka = (secrets / "kafka-gateway.properties").read_text().replace("/run/secrets/", "")
    data = data | {
        "hushbeat-locks": {
            "plan.lock.json": lock.text,
            "jwks.json": site.provider.jwks.read_text(),
        },
        "hushbeat-issuer-ca": {"ca.crt": (secrets / "issuer.crt").read_text()},
        "hushbeat-gateway": {
            "gateway.key": site.key_file.read_text(),
            "kafka.properties": kafka,
            "kafka.crt": (secrets / "kafka.crt").read_text(),
        },
    }
    trusted = ssl.create_default_context(cafile=secrets / "issuer.crt")
    trusted.load_verify_locations(secrets / "gateway.crt")
    with httpx.Client(verify=trusted, trust_env=False, timeout=90) as site.http:
        for service, workload in workloads.items():
            with psycopg.connect(database.url(), autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE cluster_{service} OWNER hushbeat_{service}")
            files = {"tls.crt": f"{service}.crt", "tls.key": f"{service}.pem"}
            data[f"hushbeat-{service}-tls"] = {
                key: (secrets / file).read_text() for key, file in files.items()
            }
            (container,) = workload["spec"]["template"]["spec"]["containers"]
            host.start(*create_container(host, workload, container, data))
            ports = {port["name"]: str(port["containerPort"]) for port in container["ports"]}
            probe = container["readinessProbe"]["httpGet"]
            base = f"{probe['scheme'].lower()}://127.0.0.1:{host.ports[ports[probe['port']]]}"
            host.wait_for(lambda at=base + probe["path"]: site.http.get(at).is_success)
            assert f"hushbeat_{service}_connections" in host.get(ports["metrics"], "/metrics").text
            setattr(site, f"{service}_url", f"{base}/")

        report = make_report(lock, time.time())
        assert site.obliviously("POST", "/reports", report)[0].status == 401
        token = site.token("kim", report)
        assert site.obliviously("POST", "/reports", report, token)[0].status == 204
    with closing(log_of(host, "job", "job").reader(Cursor(0))) as reader:
        host.wait_for(lambda: any(report in some.values for some in reader.read(10**6, 5)))
    for service in workloads:
        host.processes[f"hushbeat-{service}.{service}"].send_signal(signal.SIGTERM)
        host.finish(f"hushbeat-{service}.{service}")
