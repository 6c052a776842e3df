"""The commands of the Compose stack and the Kubernetes base, on real Kafka and PostgreSQL."""

import re
from contextlib import closing

import psycopg
import pytest
import yaml
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType

import hushbeat
from hushbeat.broker import free_port
from hushbeat_services.dashboard.access import Access
from hushbeat_transport.address import open_log
from hushbeat_transport.kafka.settings import CLAIMS_SETTINGS, REJECTED_SETTINGS, reports_settings
from hushbeat_transport.log import Cursor
from support.containers import create_container, create_service, postgres_for
from support.plans import write_plan

pytestmark = pytest.mark.service

TOPIC = "hushbeat-reports"
ENTRYPOINTS = {"prometheus": ["prometheus"]}
OVERLAY = """
resources: [../kubernetes]
configMapGenerator:
  - {name: hushbeat-plan, behavior: replace, files: [plan.toml]}
  - {name: hushbeat-settings, behavior: merge, literals: ["DATABASE=postgres:5432/cluster"]}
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
def stack(host, compose, database):
    """Brings the services up as their `depends_on` asks."""
    services = compose["services"]
    host.install_kafka()
    for name in services:
        create_service(host, compose, name)

    def healthy(name):
        return host.run(name, services[name]["healthcheck"]["test"][1:]).returncode == 0

    make_roles(host, "hushbeat")
    script = "/docker-entrypoint-initdb.d/publishing.sql"
    warehouse = "postgresql://postgres@warehouse:5432/releases"
    done = host.run("warehouse", ["psql", "--file", script, warehouse])
    assert done.returncode == 0, done.stderr
    for name in (
        "kafka",
        "init",
        "topics",
        "grants",
        "dashboard",
        "simulator",
        "job",
        "publisher",
        "prometheus",
    ):
        for other, need in services[name].get("depends_on", {}).items():
            if need["condition"] == "service_healthy":
                host.wait_for(lambda other=other: healthy(other))
            elif other in host.processes:
                host.finish(other)
        entrypoint = ["hushbeat"] if "build" in services[name] else ENTRYPOINTS.get(name, [])
        host.start(name, [*entrypoint, *services[name]["command"]])
    host.wait_for(lambda: host.query('hushbeat_reports_total{outcome="counted"} > 0'))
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
        return [row for row in rows if row["statistic"] == "reports" and row["value"] > 1000]

    assert host.wait_for(released)
    assert stack("job") and stack("dashboard")
    token = (deploy / "compose" / "secrets" / "dashboard-token").read_text().strip()
    assert host.get("8050", "/openapi.json").status_code == 401
    assert host.get("8050", "/", headers={"Authorization": f"Bearer {token}"}).status_code == 200
    assert not host.query('ALERTS{alertstate="firing"}')
    assert password(compose, "job") not in host.output("job")
    assert "storedKey" not in host.output("kafka")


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
    relay, job = log_of(host, "simulator", "relay"), log_of(host, "job", "job")
    refusals = {
        f"Read on the topic {TOPIC}": lambda: relay.reader(Cursor(0)).read(1000, 1),
        f"{TOPIC}.claims": lambda: relay.claim("plan", "store"),
        f"{TOPIC}.rejected": relay.rejections,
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


def test_a_share_topic_suits_an_aggregator_and_is_closed_to_the_relay(stack, host):
    script = ["sh", "/etc/hushbeat/setup.sh", "--shares", "127.0.0.1:9092", "shares"]
    done = host.run("topics", script)
    assert done.returncode == 0, done.stderr
    job, relay = (
        log_of(host, *who, "shares", expires=True)
        for who in (("job", "job"), ("simulator", "relay"))
    )
    assert job.prepare(replay=True, keep_seconds=3600).replay
    with closing(job.writer()) as writer:
        writer.append([b"a share of a report that arrived long ago"], [1000])
    assert job.claim("plan", "store").store_id == "store"
    with pytest.raises(hushbeat.UserError, match=r"denies this user .*shares"):
        relay.writer()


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
        "hushbeat-postgres": {role: password(compose, role) for role in ("owner", "job", "reader")},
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
    for workload in (found for found in objects if "template" in found.get("spec", {})):
        pod = workload["spec"]["template"]["spec"]
        for container in pod.get("initContainers", []) + pod["containers"]:
            name, commands[name] = create_container(host, workload, container, data)
            specs[name] = container
    compose_ports = dict(host.ports)
    host.ports |= {"8050": free_port(), "9464": free_port()}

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
    finally:
        host.ports = compose_ports
        for name in commands.keys() & host.processes.keys():
            host.kill(name)
