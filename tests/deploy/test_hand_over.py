"""The runbook's overlay for a successor, and the commands that it gives the pods."""

import re
import shutil
from pathlib import Path

import typer
import yaml
from typer.testing import CliRunner

import hushbeat
from hushbeat.cli import app
from support.chains import make_chain
from support.plans import make_lock, write_plan

ROOT = Path(__file__).parents[2]


def test_the_overlay_hands_over_and_its_readers_get_both_stores(tool, tmp_path):
    runbook = (ROOT / "docs" / "runbook.md").read_text()
    overlay = re.search(r"```yaml\n([^`]*hand-over[^`]*)```", runbook)[1]
    shutil.copytree(ROOT / "deploy", tmp_path / "hushbeat" / "deploy")
    (mine := tmp_path / "mine").mkdir()
    both = "components: [../hushbeat/deploy/kubernetes/publishing, "
    (mine / "kustomization.yaml").write_text(overlay.replace("components: [", both))
    plan = write_plan(mine / "plan.toml", name="new", time__window="1d")
    objects = list(yaml.safe_load_all(tool("kustomize", "build", mine)))
    (settings,) = (one["data"] for one in objects if "HAND_OVER_AT" in one.get("data", ()))
    (old,) = make_chain(tmp_path, [(make_lock(time__window="1d"), 1)])
    stores = {"PREVIOUS_DATABASE": old, "DATABASE": str(tmp_path / "new.db")}
    assert stores.keys() <= settings.keys()

    def arguments(workload, containers):
        """With a file in place of each database."""
        found = next(
            one
            for one in objects
            if one["metadata"]["name"] == workload and "template" in one["spec"]
        )
        values = settings | stores | {"TARGET": "lake/"}
        return [
            re.sub(
                r"(?:postgresql://\w+@)?\$\((\w+)\)", lambda name: values[name[1]], argument
            ).replace("/plan/plan.toml", str(plan))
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
