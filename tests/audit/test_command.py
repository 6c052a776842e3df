"""The whole audit. An honest plan fails it with a chance below 1e-6."""

import json

import pytest
from typer.testing import CliRunner

from hushbeat.cli import app
from hushbeat_core.errors import UserError
from hushbeat_schemas.files import lock_path
from support.audit_faults import claiming_less, with_noise_times
from support.browser import chromium
from support.plans import DAILY, ELEVATED, make_lock, write_plan

pytestmark = pytest.mark.slow

NAME = "</title><script>document.title='run'</script> & <b>co"


def audit(*arguments):
    return CliRunner().invoke(app, ["audit", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    rows = [
        f"p{person},2026-03-01T08:{minute:02}:00Z,{60 + person + minute * person % 17}"
        for person in range(25)
        for minute in range(60)
    ]
    (folder / "readings.csv").write_text("\n".join(["person,time,bpm", *rows]))
    plan = write_plan(folder / "plan.toml", name=NAME)
    # The example in docs/audit.md runs with nothing cut down.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hushbeat.audit.senders._DEVICES_A_WEARER", 10)
        patch.setattr("hushbeat.audit.leakage.EPSILONS", (1.0, 4.0))
        patch.setattr("hushbeat.audit.leakage.BOUNDS", ())
        return audit(plan, "--json", "--readings", folder / "readings.csv", "--out", folder), folder


def test_an_honest_plan_passes_and_prints_only_json(honest):
    result, folder = honest
    found = json.loads(result.stdout, parse_constant=pytest.fail)
    assert (result.exit_code, found["passed"], found["findings"]) == (0, True, [])
    assert found == json.loads((folder / "audit.json").read_text())
    assert 3.6 < found["local"]["epsilon_lower_bound"] <= found["local"]["epsilon_stated"] == 4
    assert 0.8 < found["release"]["epsilon_lower_bound"] <= found["release"]["epsilon_stated"] == 1
    assert (found["people"], found["linkage"]["people"]) == ("recorded", 25)
    assert found["differencing"]["error_bpm_releases"] == found["differencing"]["error_releases"]
    assert not lock_path(folder / "plan.toml").exists()


def test_more_epsilon_leaks_more_and_errs_less(honest):
    leakage = json.loads(honest[0].stdout)["leakage"]
    for mechanism in ("optimal", "laplace", "randomized-response", "one-bit"):
        first, *_, last = (p for p in leakage["curves"] if p["mechanism"] == mechanism)
        assert 0 < first["leakage_bits"] < last["leakage_bits"] < leakage["trait_bits"]
        assert first["error_bpm"] > last["error_bpm"] > 0
    assert any(point == pytest.approx(leakage["plan"]) for point in leakage["curves"])


@pytest.mark.service
def test_the_report_draws_itself_offline_and_keeps_names_as_text(honest):
    address, heard = (honest[1] / "audit.html").as_uri(), []
    with chromium() as browser:
        page = browser.new_page()
        page.on("request", lambda request: heard.append(request.url))
        page.on("pageerror", heard.append)
        page.on("console", lambda message: message.type == "error" and heard.append(message.text))
        page.goto(address, timeout=180_000)
        assert page.title() == page.inner_text("h1") == f"Privacy audit of {NAME}"
        assert page.inner_text("h2 >> nth=0").startswith("Passed")
        assert "confidential" in page.inner_text(".caution")
        assert page.locator(".plot:has(.scatterlayer .trace)").count() == 5
    assert heard == [address]


@pytest.mark.usefixtures("quick_command")
def test_a_forged_lock_is_a_finding_and_not_a_usage_error(tmp_path):
    lock = with_noise_times(claiming_less(make_lock(), 3.0), 0.5)
    plan = write_plan(tmp_path / "plan.toml", device__epsilon_per_period=3.0)
    lock_path(plan).write_text(lock.text)
    result = audit(plan, "--out", tmp_path / "new" / "folder")
    assert result.exit_code == 1
    assert result.stdout.startswith("FAILED")
    assert "ε = 4 exactly" in result.stdout
    assert "noise scales" in result.stdout
    assert "Failed: " in (tmp_path / "new" / "folder" / "audit.html").read_text(encoding="utf-8")


def test_an_unusable_folder_is_refused_before_any_trial(tmp_path):
    plan = write_plan(tmp_path / "plan.toml")
    with pytest.raises(UserError, match="Choose another --out"):
        audit(plan, "--out", plan)


@pytest.mark.usefixtures("quick_command")
def test_a_plan_with_no_number_is_audited_and_says_what_is_left_out(tmp_path):
    plan = write_plan(tmp_path / "plan.toml", **DAILY | {"question": [ELEVATED]})
    found = json.loads(audit(plan, "--json", "--out", tmp_path).stdout)
    assert found["passed"]
    assert found["local"]["epsilon_lower_bound"] > 3
    assert [found[attack] for attack in found["left_out"]] == [None] * 3
    assert "the plan asks for none" in (tmp_path / "audit.html").read_text(encoding="utf-8")
