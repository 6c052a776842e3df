"""The runbook's overlay for a successor, and the commands that it gives the pods."""

import re
import shutil
from pathlib import Path

import httpx
import pytest
import typer
import yaml
from typer.testing import CliRunner

import hushbeat
from hushbeat.cli import app
from hushbeat_core.times import parse_time
from hushbeat_schemas.files import load_lock
from hushbeat_schemas.key_files import create_gateway_key
from hushbeat_schemas.v2.announcement import Announcement
from support.chains import make_chain
from support.gateway import forked
from support.plans import make_lock, write_plan

pytestmark = pytest.mark.service

ROOT = Path(__file__).parents[2]


def test_the_overlay_hands_over_and_readers_and_devices_get_both_plans(tool, tmp_path):
    runbook = (ROOT / "docs" / "runbook.md").read_text()
    overlay = re.search(r"```yaml\n([^`]*hand-over[^`]*)```", runbook)[1]
    manual = (ROOT / "docs" / "deploy.md").read_text()
    overlay += re.search(r"( +- GATEWAY_DATABASE=[^`]*)```", manual)[1]  # its settings "as before"
    shutil.copytree(ROOT / "deploy", tmp_path / "hushbeat" / "deploy")
    (mine := tmp_path / "mine").mkdir()
    more = "components:\n  - ../hushbeat/deploy/kubernetes/publishing\n"
    (mine / "kustomization.yaml").write_text(overlay.replace("components:\n", more))
    previous = make_lock(time__window="1d")
    (mine / "previous.lock.json").write_text(previous.text)
    for name in ("plan.lock.json", "issuer-ca.crt"):
        (mine / name).write_text("yours")
    plan = write_plan(mine / "plan.toml", name="new", time__window="1d")
    objects = list(yaml.safe_load_all(tool("kustomize", "build", mine)))
    (mine / "plan.lock.json").unlink()  # `init` writes the real one
    (settings,) = (one["data"] for one in objects if "HAND_OVER_AT" in one.get("data", ()))
    (old,) = make_chain(tmp_path, [(previous, 1)])
    stores = {"PREVIOUS_DATABASE": old, "DATABASE": str(tmp_path / "new.db")}
    logs = {name: str(tmp_path / name) for name in ("PREVIOUS_LOG", "LOG")}
    assert (stores | logs).keys() <= settings.keys()

    def arguments(workload, containers):
        """With a file in place of each database."""
        found = next(
            one
            for one in objects
            if one["metadata"]["name"] == workload and "template" in one["spec"]
        )
        values = settings | stores | {"TARGET": "lake/"} | logs
        return [
            re.sub(r"(?:postgresql://\w+@)?\$\((\w+)\)", lambda name: values[name[1]], argument)
            .replace("/plan/plan.toml", str(plan))
            .replace("/locks", str(mine))
            for argument in found["spec"]["template"]["spec"][containers][0]["args"]
        ]

    for _ in range(2):
        done = CliRunner().invoke(app, arguments("hushbeat-init", "initContainers"))
        assert done.exit_code == 0, done.exception
    name, *rest = arguments("hushbeat-dashboard", "containers")
    served = typer.main.get_command(app).commands[name].make_context(name, rest).params["stores"]
    assert set(served) < set(arguments("hushbeat-publisher", "containers"))
    first, second = hushbeat.status(served)["plans"]
    assert first["stop"] == second["since"] == f"{settings['HAND_OVER_AT']}T00:00:00Z"

    key = create_gateway_key(key_file := tmp_path / "gateway.key")
    words = arguments("hushbeat-gateway", "containers")
    kept = ("--route", "--hand-over")  # test_stack.py runs it with the other options
    routes = [word for word in words if not word.startswith("--") or word.startswith(kept)]
    with forked(*routes, "--key", key_file, "--port", 0) as gateway:
        signed = httpx.get(f"{gateway.url}announcement", trust_env=False).content
    ending, coming = Announcement.verify(signed, [key.public]).plans
    assert (ending.fingerprint, coming.fingerprint) == (
        previous.fingerprint,
        load_lock(plan).fingerprint,
    )
    assert ending.until == coming.since == parse_time(settings["HAND_OVER_AT"])
    locks = {word for word in routes if word.endswith(".lock.json")}
    assert locks < set(arguments("hushbeat-issuer", "containers"))
