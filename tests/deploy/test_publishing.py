"""The publisher's alerts and Kubernetes component, and Grafana's queries on real PostgreSQL."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

import hushbeat
from hushbeat_core.times import format_time
from support.chains import AT, DAY, GROWN, OLD, across
from support.publishing import HOSTILE, query

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
OVERLAY = """
resources: [../kubernetes]
components: [../kubernetes/publishing]
images: [{name: hushbeat, newName: registry.example.org/hushbeat}]
configMapGenerator:
  - {name: hushbeat-settings, behavior: merge, literals: ["TARGET=/lake"]}
"""


def test_the_alerts_pass_their_cases_and_are_in_the_manual(tool):
    assert "SUCCESS" in tool("promtool", "test", "rules", DEPLOY / "prometheus/publishing.test.yml")
    rules = (DEPLOY / "prometheus" / "publishing.yml").read_text()
    manual = (ROOT / "docs" / "publishing.md").read_text()
    names = re.findall(r"Hushbeat\w+|hushbeat_\w+", rules)
    assert names and [name for name in names if f"`{name}`" not in manual] == []


def test_the_component_adds_one_publisher_as_confined_as_the_dashboard(tool, tmp_path):
    for name in ("kubernetes", "postgres"):
        shutil.copytree(DEPLOY / name, tmp_path / name)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "kustomization.yaml").write_text(OVERLAY)
    built = yaml.safe_load_all(tool("kustomize", "build", tmp_path / "mine"))
    objects = {(one["kind"], one["metadata"]["name"]): one for one in built}
    pod, model = (
        objects["Deployment", f"hushbeat-{name}"]["spec"]["template"]
        for name in ("publisher", "dashboard")
    )
    assert pod["metadata"]["labels"]["app.kubernetes.io/name"] == "hushbeat"
    assert pod["spec"]["securityContext"] == model["spec"]["securityContext"]
    (container,), (like,) = pod["spec"]["containers"], model["spec"]["containers"]
    for key in ("image", "securityContext", "envFrom"):
        assert container[key] == like[key]
    settings = objects["ConfigMap", container["envFrom"][0]["configMapRef"]["name"]]["data"]
    assert settings["TARGET"] == "/lake"
    assert set(re.findall(r"\$\((\w+)\)", " ".join(container["args"]))) <= settings.keys()


def as_grafana_sends(statement, variables):
    """With its macros and its `sqlstring` format, for the days around the hand-over."""
    since, until = (f"'{format_time(AT + days * DAY)}'" for days in (-2, 2))
    statement = re.sub(r"\$__timeFilter\((\w+)\)", rf"\1 BETWEEN {since} AND {until}", statement)
    statement = statement.replace("$__timeFrom()", since).replace("$__timeTo()", until)
    return re.sub(r"\$\{(\w+):sqlstring\}", lambda found: f"'{variables[found[1]]}'", statement)


@pytest.mark.parametrize("cohort", ["whole fleet", HOSTILE[3]])
def test_every_query_of_the_grafana_dashboard_finds_rows(cohort, postgres_url, tmp_path):
    stores = across(tmp_path, GROWN | {"cohorts": [*HOSTILE, "c"]}, OLD | {"cohorts": HOSTILE})
    hushbeat.publish(stores, postgres_url)
    board = json.loads((DEPLOY / "grafana" / "dashboards" / "releases.json").read_text())
    _, statistics, cohorts = board["templating"]["list"]
    variables = {
        "statistic": query(postgres_url, statistics["query"])[0][1],
        "cohort": dict(query(postgres_url, cohorts["query"]))[cohort],
    }
    assert bytes.fromhex(variables["statistic"][1:]) == b"mean_bpm"
    targets = [panel["targets"][0] for panel in board["panels"]]
    targets += [annotation["target"] for annotation in board["annotations"]["list"]]
    found = [query(postgres_url, as_grafana_sends(one["rawSql"], variables)) for one in targets]
    assert all(found)
    chart, flags = found[0], found[-2]
    assert len(chart) == 4 * 8 + 1 and all(low <= value <= high for _, value, low, high in chart)
    assert [flag[:2] for flag in flags] == [(format_time(AT), format_time(AT + DAY))]
