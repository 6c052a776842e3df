"""The alert rules: under promtool, and in a real Prometheus that scrapes a real job."""

import re
from pathlib import Path

import pytest
import yaml

import hushbeat
from hushbeat_core.times import DAY
from hushbeat_pipelines import metrics
from hushbeat_transport.address import open_log
from support.plans import DAY_ONE, write_plan

pytestmark = pytest.mark.service

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "deploy" / "prometheus"
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]
RUNBOOKS = {
    FOLDER: (ROOT / "docs" / "runbook.md").read_text(),
    ROOT / "deploy" / "helper" / "prometheus": (ROOT / "docs" / "helper.md").read_text(),
}


@pytest.mark.parametrize("folder", RUNBOOKS, ids=["job", "helper"])
def test_promtool_accepts_the_rules_and_their_cases(tool, folder):
    assert "SUCCESS" in tool("promtool", "check", "config", folder / "prometheus.yml")
    assert "SUCCESS" in tool("promtool", "test", "rules", folder / "alerts.test.yml")


def test_promtool_passes_the_cases_of_the_gateway_and_the_issuer(tool):
    assert "SUCCESS" in tool("promtool", "test", "rules", FOLDER / "admission.test.yml")
    cases = (FOLDER / "admission.test.yml").read_text()
    for alert in re.findall(r"- alert: (\w+)", (FOLDER / "admission.yml").read_text()):
        assert f"alertname: {alert}\n" in cases


def test_the_runbooks_cover_every_alert_and_metric():
    for folder, runbook in RUNBOOKS.items():
        files = [*folder.glob("alerts.yml"), *folder.glob("admission.yml")]
        rules = "".join(file.read_text() for file in files)
        alerts = re.findall(r"- alert: (\w+)", rules)
        assert set(alerts) == set(re.findall(r"### ((?:Hushbeat|Helper)\w+)", runbook))
    both = "".join(RUNBOOKS.values())
    assert [m.name for m in metrics.REGISTRY.collect() if f"`{m.name}" not in both] == []


def test_a_stuck_job_with_little_budget_left_raises_alerts(host, tmp_path):
    plan = write_plan(tmp_path / "plan.toml", release__lifetime_epsilon=1.1)
    store, log = tmp_path / "store.db", open_log(str(tmp_path / "log"))
    hushbeat.init(plan, store)
    # The log's clock stops half way through the only day that the cap affords.
    log.prepare(replay=True, keep_seconds=0)
    log.writer().append([b"no report"], [1000 * DAY_ONE])
    log.writer().mark(1000 * (DAY_ONE + DAY // 2))

    host.create("job", {}, {}, {})
    options = [f"--log={log.address}", f"--store={store}", "--metrics-port=9464"]
    host.start("job", ["hushbeat", "run", str(plan), *options])
    files = {f"/etc/prometheus/{file.name}": file.read_text() for file in FOLDER.iterdir()}
    host.create("prometheus", {}, files, {})
    options = ["--config.file=/etc/prometheus/prometheus.yml", "--web.listen-address=0.0.0.0:9090"]
    host.start("prometheus", ["prometheus", *options])

    def alerts(state):
        return {alert["alertname"] for alert in host.query(f'ALERTS{{alertstate="{state}"}}')}

    host.wait_for(lambda: alerts("firing") == {"HushbeatReleaseOverdue", "HushbeatCapNearlySpent"})
    host.wait_for(lambda: alerts("pending") == {"HushbeatVolumeOffPlan"})
    names = {name for rule in RULES for name in re.findall(r"hushbeat_\w+", rule["expr"])}
    # The first has no sample while all is well, and the second none under the local model.
    for name in names - {"hushbeat_span_reports_over_share", "hushbeat_helper_up"}:
        assert host.query(name), name
    host.kill("job")
    host.wait_for(lambda: alerts("pending") == {"HushbeatJobDown"})
