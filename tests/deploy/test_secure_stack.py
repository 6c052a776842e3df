"""The helper's stack and the leader's additions, each side with a PostgreSQL server of its own.

Folders stand in for the leader's topics. test_stack.py has a share topic on real Kafka.
"""

import json
import re
import shutil
import stat
import subprocess
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml

import hushbeat
from support.containers import command_of, create_service, postgres_for, run_first_start_scripts
from support.plans import write_plan

pytestmark = pytest.mark.service

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def composed(deploy, tool):
    """The leader's Compose model and the helper's."""
    tool(deploy / "helper" / "make-secrets.sh", "127.0.0.1")
    shutil.copy(deploy / "helper" / "secrets" / "tls.crt", deploy / "leader" / "helper.crt")

    def model(*folders):
        files = [f"--file={deploy / folder / 'compose.yaml'}" for folder in folders]
        return json.loads(tool("docker-compose", *files, "--profile=*", "config", "--format=json"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HELPER", "https://helper:8060")
        patch.setenv("DEVICES", "60")
        return model("compose", "leader"), model("helper")


def start(host, model, name):
    create_service(host, model, name)
    words = [word for word in command_of(model, name) if not word.startswith("--kafka-config")]
    host.start(name, [word.replace("kafka://kafka:9093", str(host.folder)) for word in words])


def complete(host, model, *names):
    for name in names:
        start(host, model, name)
        host.finish(name)
    return host.output(names[-1])


def url(host, model, role, database):
    password = model["services"]["postgres"]["environment"][f"{role.upper()}_PASSWORD"]
    return f"postgresql://{role}:{password}@127.0.0.1:{host.ports['5432']}/{database}"


@pytest.fixture(scope="module")
def running(host, helper_host, composed, deploy):
    """Both sides, started in the order that the manual gives. Yields the first released rows."""
    leader, helper = composed
    with postgres_for(host, "hushbeat"), postgres_for(helper_host, "helper"):
        keys = {}
        for side, on, model in (("leader", host, leader), ("helper", helper_host, helper)):
            run_first_start_scripts(on, model)
            keys[f"{side}_key"] = re.search(r"hushbeat-public-\S+", complete(on, model, "keygen"))[
                0
            ]
        write_plan(
            deploy / "leader" / "plan.toml",
            version=2,
            expected_devices=60,
            cohorts=["all"],
            time={"window": "5s", "period": "10s", "grace": "5s", "revisions": []},
            device={"reports_per_period": 2},
            release={"epsilon_per_period": 1000.0, "delta": 1e-8},
            secure=keys,
        )
        complete(host, leader, "init", "grants", "share-init", "share-grants", "gateway-keygen")
        shutil.copy(host.folder / "volumes" / "plan" / "plan.lock.json", deploy / "helper")
        complete(helper_host, helper, "init", "grants")
        for name in ("prometheus", "helper"):
            start(helper_host, helper, name)
        for name in ("prometheus", "issuer", "gateway", "ohttp-relay", "job", "simulator"):
            start(host, leader, name)

        def released():
            helper_host.wait_for(lambda: True)  # fails if one of its processes has
            store = url(host, leader, "hushbeat_reader", "hushbeat")
            rows = hushbeat.read_releases(store, statistic="reports").to_pylist()
            return [row for row in rows if row["value"] > 30]

        rows = host.wait_for(released)
        for name in ("simulator", "ohttp-relay", "gateway", "issuer"):
            host.kill(name)
        yield rows
        host.kill("job")


def test_sealed_reports_are_released_through_both_stacks(running, host, helper_host, composed):
    assert round(running[0]["value"]) in range(31, 62)
    check = composed[1]["services"]["helper"]["healthcheck"]["test"][1:]
    assert helper_host.run("helper", check).returncode == 0
    with pytest.raises(httpx.HTTPError):
        helper_host.get("8060", "/healthz")  # without TLS
    for on, name, key in ((host, "job", "leader.key"), (helper_host, "helper", "helper.key")):
        assert not on.query('ALERTS{alertstate="firing"}')
        secret = (on.folder / "volumes" / "key" / key).read_text().split()[-1]
        assert secret not in on.output(name)


def test_no_role_can_undo_a_share_store_and_readers_cannot_open_one(
    running, host, helper_host, composed
):
    refused = [
        "UPDATE nodes SET sums = ''",
        "DELETE FROM nodes",
        "ALTER TABLE nodes DISABLE TRIGGER nodes_write_once",
        "DELETE FROM gaps",
        "UPDATE deployment SET lock_file = ''",
        "UPDATE deployment SET stop = NULL",
        "UPDATE verified SET request = ''",
        "DELETE FROM verification",
        "CREATE TABLE mine ()",
    ]
    for store in (
        url(host, composed[0], "hushbeat_job", "hushbeat_shares"),
        url(helper_host, composed[1], "helper_service", "helper"),
    ):
        with psycopg.connect(store) as connection:
            for statement in refused:
                with pytest.raises(psycopg.errors.InsufficientPrivilege), connection.transaction():
                    connection.execute(statement)
    with pytest.raises(psycopg.OperationalError, match="permission denied for database"):
        psycopg.connect(url(host, composed[0], "hushbeat_reader", "hushbeat_shares"))


def test_the_helper_has_the_metrics_of_its_alerts_and_its_leader_misses_it(
    running, host, helper_host, deploy
):
    helper_host.wait_for(lambda: helper_host.query("hushbeat_release_epsilon_cap > 0"))
    rules = (deploy / "helper" / "prometheus" / "alerts.yml").read_text()
    for name in set(re.findall(r"hushbeat_\w+", rules)):
        assert helper_host.query(name), name
    assert len(helper_host.query("hushbeat_helper_refusals_total == 0")) == 4
    helper_host.kill("helper")
    host.wait_for(lambda: host.query('ALERTS{alertname="HushbeatHelperAway"}'))


def test_the_helpers_secrets_are_private_and_only_its_port_can_be_opened(composed, deploy):
    script, services = deploy / "helper" / "make-secrets.sh", composed[1]["services"]
    assert stat.S_IMODE((deploy / "helper" / "secrets").stat().st_mode) == 0o700
    for arguments, status in ((["127.0.0.1"], 1), ([], 2), (["a,DNS:b"], 2)):
        assert subprocess.run([script, *arguments], capture_output=True).returncode == status
    published = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in published} == {"127.0.0.1"}
    assert set(services["postgres"]["networks"]) == {"store"}
    for model, holder in zip(composed, ("job", "helper"), strict=True):
        mounts = {name: its.get("volumes", []) for name, its in model["services"].items()}
        with_key = {name for name in mounts if any(m["source"] == "key" for m in mounts[name])}
        assert with_key == {"keygen", holder}


def options_of(command):
    return {word.split("=")[0] for word in command if word.startswith("--")}


@pytest.mark.parametrize(
    ("side", "page", "service"), [(0, "runbook.md", "job"), (1, "helper.md", "helper")]
)
def test_the_documented_overlays_run_what_compose_runs_in_confined_pods(
    composed, deploy, tool, tmp_path, side, page, service
):
    pattern = r"```yaml\n(resources: \S+/(?:leader|helper)\]\n.*?)```"
    (overlay,) = re.findall(pattern, (DOCS / page).read_text(), re.S)
    (tmp_path / "hushbeat").symlink_to(deploy.parent)
    (mine := tmp_path / "mine").mkdir()
    (mine / "kustomization.yaml").write_text(overlay)
    for name in ("plan.toml", "plan.lock.json", "helper.crt"):
        (mine / name).write_text("yours")
    built = tool("kustomize", "build", mine)
    assert "192.0.2.1/32" not in built
    objects = list(yaml.safe_load_all(built))
    maps = {found["metadata"]["name"]: found["data"] for found in objects if "data" in found}
    containers = {}
    for pod in (o["spec"]["template"]["spec"] for o in objects if "template" in o.get("spec", {})):
        assert pod["securityContext"]["runAsNonRoot"] and not pod["automountServiceAccountToken"]
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for container in pod.get("initContainers", []) + pod["containers"]:
            containers[container["name"]] = container
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
            assert container["resources"]["limits"]
            assert not container["image"].startswith("hushbeat")
            mounts = {m["mountPath"]: volumes[m["name"]] for m in container["volumeMounts"]}
            command = " ".join(container.get("command", []) + container.get("args", []))
            settings = maps[container["envFrom"][0]["configMapRef"]["name"]]
            assert set(re.findall(r"\$\((\w+)\)", command)) <= settings.keys()
            for path in map(Path, re.findall(r"[ =](/(?:etc|plan)/\S+)", command)):
                source = mounts[str(path.parent)].get("configMap", {}).get("name")
                assert source not in maps or path.name in maps[source]
            holds_key = "/etc/key" in mounts
            assert holds_key == (container["name"] == service)
    wanted = options_of(composed[side]["services"][service]["command"]) | {"--kafka-config"}
    assert options_of(containers[service]["args"]) == wanted


@pytest.mark.parametrize("side", ["leader", "helper"])
def test_a_hand_over_names_the_share_stores_predecessor(deploy, tool, side):
    (overlay := deploy / f"{side}-successor").mkdir()
    text = f"resources: [../{side}]\ncomponents: [../{side}/hand-over]\n"
    (overlay / "kustomization.yaml").write_text(text)
    objects = yaml.safe_load_all(tool("kustomize", "build", overlay))
    (job,) = (found for found in objects if found["kind"] == "Job")
    commands = [options_of(c["args"]) for c in job["spec"]["template"]["spec"]["initContainers"]]
    assert [c for c in commands if "--after" in c] == [{"--shares", "--store", "--after", "--at"}]
