"""What the image, the Compose stack and the Kubernetes base promise, read from their files."""

import re
import shutil
import stat
import subprocess
import tomllib
from pathlib import Path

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
    assert reachable_from("simulator") == {"simulator", "kafka"}
    assert reachable_from("job") >= {"kafka", "postgres", "prometheus"}
    assert all(service["read_only"] for service in services.values() if "build" in service)


def test_every_pod_is_confined_and_only_init_is_the_owner(tool):
    objects = list(yaml.safe_load_all(tool("kustomize", "build", ROOT / "deploy" / "kubernetes")))
    policies = {o["metadata"]["name"]: o["spec"] for o in objects if o["kind"] == "NetworkPolicy"}
    closed, roles = policies["hushbeat-all"], {}
    assert closed["policyTypes"] == ["Ingress", "Egress"] and "ingress" not in closed
    for workload in (found for found in objects if found["kind"] in ("Deployment", "Job")):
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
    }


def test_the_documented_overlay_builds(tool, tmp_path):
    (overlay,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "deploy.md").read_text(), re.S)
    base = tmp_path / "hushbeat" / "deploy"
    for name in ("kubernetes", "postgres"):
        shutil.copytree(ROOT / "deploy" / name, base / name)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "kustomization.yaml").write_text(overlay)
    plan = shutil.copy(base / "kubernetes" / "plan.toml", tmp_path / "mine")
    assert hushbeat.load_plan(plan).name == "city-pulse"
    built = tool("kustomize", "build", tmp_path / "mine")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert f"image: registry.example.org/hushbeat:{project['version']}" in built
    assert "DASHBOARD_HOST: pulse.example.org" in built


def test_a_failed_init_keeps_its_logs():
    job = yaml.safe_load((ROOT / "deploy" / "kubernetes" / "init.yaml").read_text())["spec"]
    assert "ttlSecondsAfterFinished" not in job
    assert job["template"]["spec"]["restartPolicy"] == "Never"
