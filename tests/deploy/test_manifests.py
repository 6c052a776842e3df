"""What the image, the Compose stack and the Kubernetes base promise, read from their files."""

import re
import shutil
import stat
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

import hushbeat

ROOT = Path(__file__).parents[2]


def test_the_image_gets_all_that_the_wheel_needs_and_drops_root():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {package.split("/")[0] for package in packages}
    needed |= {"LICENSE", "pyproject.toml", "requirements.lock", project["project"]["readme"]}
    ignored = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in ignored
    assert {line[1:] for line in ignored if line.startswith("!")} == needed
    users = re.findall(r"^USER (\d+)", (ROOT / "deploy" / "Dockerfile").read_text(), re.MULTILINE)
    assert int(users[-1]) > 0


def test_secrets_are_private_and_never_replaced(deploy):
    folder = deploy / "compose" / "secrets"
    token = (folder / "dashboard-token").read_text()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert subprocess.run(deploy / "compose" / "make-secrets.sh", capture_output=True).returncode
    assert (folder / "dashboard-token").read_text() == token
    assert "PASSWORD" not in (deploy / "compose" / "compose.yaml").read_text()


def test_compose_publishes_on_loopback_and_keeps_readers_and_devices_apart(compose):
    services = compose["services"]

    def reachable_from(name):
        mine = services[name]["networks"].keys()
        return {other for other, its in services.items() if mine & its.get("networks", {}).keys()}

    published = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in published} == {"127.0.0.1"}
    assert reachable_from("dashboard") == {"dashboard", "postgres"}
    assert reachable_from("grafana") == {"grafana", "warehouse"}
    assert reachable_from("simulator") == {"simulator", "issuer", "ohttp-relay"}
    assert reachable_from("ohttp-relay") == {"ohttp-relay", "simulator", "issuer", "gateway"}
    assert "kafka" in reachable_from("gateway") - reachable_from("issuer")
    assert reachable_from("job") >= {"kafka", "postgres", "prometheus"}
    assert all(service["read_only"] for service in services.values() if "build" in service)


def test_compose_gives_each_secret_key_to_one_service(compose):
    holders = {}
    for name, service in compose["services"].items():
        for mount in service.get("secrets", []) + service.get("volumes", []):
            if (
                mount["source"].endswith((".pem", "-key", ".properties"))
                and "/" not in mount["source"]
            ):
                holders.setdefault(mount["source"], set()).add(name)
    assert holders == {
        "gateway-key": {"gateway", "gateway-keygen"},
        "identity.pem": {"simulator"},
        **{f"{name}.pem": {name} for name in ("gateway", "issuer", "kafka", "ohttp-relay")},
        **{f"kafka-{name}.properties": {name} for name in ("gateway", "job")},
    }


def test_the_compose_plan_expects_the_simulated_fleet():
    folder = ROOT / "deploy" / "compose"
    devices = hushbeat.load_plan(folder / "plan.toml").expected_devices
    assert f"${{DEVICES:-{devices}}}" in (folder / "compose.yaml").read_text()


@pytest.fixture(scope="module")
def documented(tool, tmp_path_factory):
    """What Kustomize builds from the manual's last overlay, which adds to the one before it."""
    base, more = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "deploy.md").read_text(), re.S)
    root = tmp_path_factory.mktemp("overlays")
    shutil.copytree(ROOT / "deploy", root / "hushbeat" / "deploy")
    for name, overlay in (("my-overlay", base), ("with-devices", more)):
        (root / name).mkdir()
        (root / name / "kustomization.yaml").write_text(overlay)
    plan = shutil.copy(ROOT / "deploy" / "kubernetes" / "plan.toml", root / "my-overlay")
    assert hushbeat.load_plan(plan).name == "city-pulse"
    for name in ("plan.lock.json", "issuer-ca.crt"):
        (root / "with-devices" / name).write_text("yours")
    return list(yaml.safe_load_all(tool("kustomize", "build", root / "with-devices")))


def test_every_pod_is_confined_and_only_init_is_the_owner(documented):
    policies = {
        o["metadata"]["name"]: o["spec"] for o in documented if o["kind"] == "NetworkPolicy"
    }
    closed, roles = policies["hushbeat-all"], {}
    assert closed["policyTypes"] == ["Ingress", "Egress"] and "ingress" not in closed
    for workload in (found for found in documented if found["kind"] in ("Deployment", "Job")):
        template = workload["spec"]["template"]
        pod = template["spec"]
        assert (
            closed["podSelector"]["matchLabels"].items() <= template["metadata"]["labels"].items()
        )
        assert pod["securityContext"]["runAsNonRoot"] and not pod["automountServiceAccountToken"]
        for container in pod.get("initContainers", []) + pod["containers"]:
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }
            assert container["resources"]["requests"] and container["resources"]["limits"]
            role = container["env"][0]["valueFrom"]["secretKeyRef"]["key"]
            roles.setdefault(workload["metadata"]["name"], set()).add(role)
    assert roles == {
        "hushbeat-init": {"owner"},
        "hushbeat-job": {"job"},
        "hushbeat-dashboard": {"reader"},
        "hushbeat-gateway": {"gateway"},
        "hushbeat-issuer": {"issuer"},
    }


def test_the_documented_overlays_bring_every_setting_and_the_image(documented):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    maps = {found["metadata"]["name"]: found["data"] for found in documented if "data" in found}
    assert {found["metadata"]["namespace"] for found in documented} == {"hushbeat"}
    for workload in (found for found in documented if found["kind"] == "Deployment"):
        pod = workload["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        assert container["image"] == f"registry.example.org/hushbeat:{version}"
        settings = maps[container["envFrom"][0]["configMapRef"]["name"]]
        assert settings["DASHBOARD_HOST"] == "pulse.example.org"
        assert set(re.findall(r"\$\((\w+)\)", " ".join(container["args"]))) <= settings.keys()
        mounted = {
            volume["configMap"]["name"] for volume in pod["volumes"] if "configMap" in volume
        }
        assert mounted - maps.keys() == {"hushbeat-postgres-ca"}


@pytest.mark.parametrize("service", ["gateway", "issuer"])
def test_a_drain_leaves_a_replica_and_only_monitoring_reads_its_metrics(documented, service):
    own = {
        o["kind"]: o["spec"] for o in documented if o["metadata"]["name"] == f"hushbeat-{service}"
    }
    labels = own["Deployment"]["template"]["metadata"]["labels"]
    assert own["Service"]["selector"] == labels
    assert own["PodDisruptionBudget"]["selector"]["matchLabels"] == labels
    assert own["PodDisruptionBudget"]["maxUnavailable"] < own["Deployment"]["replicas"]
    policy = own["NetworkPolicy"]
    assert policy["podSelector"]["matchLabels"] == labels
    assert [rule["ports"] for rule in policy["ingress"] if "from" not in rule] == [
        [{"port": "https"}]
    ]
    to_kafka = any({"port": 9093} in rule["ports"] for rule in policy["egress"])
    assert to_kafka == (service == "gateway")


def test_a_failed_init_keeps_its_logs():
    job = yaml.safe_load((ROOT / "deploy" / "kubernetes" / "init.yaml").read_text())["spec"]
    assert "ttlSecondsAfterFinished" not in job
    assert job["template"]["spec"]["restartPolicy"] == "Never"
