"""Change flags: a fever, from fleet to page."""

from pathlib import Path

import pytest

import hushbeat
from support.browser import served, traces, visit
from support.plans import DAY_ONE

EXAMPLES = Path(__file__).parents[2] / "examples"
HOUR = 3600


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    path = tmp_path_factory.mktemp("fever") / "plan.toml"
    path.write_bytes((EXAMPLES / "plans" / "city-pulse.toml").read_bytes())
    return path


@pytest.mark.parametrize("scenario", [EXAMPLES / "scenarios" / "fever.toml", None])
def test_the_fever_is_flagged_and_the_same_fleet_without_it_is_not(
    browser, plan, tmp_path, scenario
):
    # The means move far less than the smallest change, so a false flag has a chance near 1e-7.
    store, log, until = tmp_path / "store.db", tmp_path / "log", DAY_ONE + 48 * HOUR
    hushbeat.init(plan, store)
    fleet = {"devices": 1_000_000, "seed": 1, "scenario": scenario}
    hushbeat.simulate(plan, log=log, since=DAY_ONE, until=until, **fleet)
    hushbeat.run(plan, log=log, store=store)
    with served(store) as url, visit(browser, f"{url}?zone=utc") as page:
        page.wait_for_selector("#board[data-version]")
        said = page.locator("#changes li").all_text_contents()
        flags = page.request.get(f"{url}api/v1/flags").json()["flags"]
        shaded = traces(page, "#means", "flags")[0]["x"]
    assert len(shaded) == len(flags)
    if scenario is None:
        assert (said, flags) == (["No change beyond the noise."], [])
        return
    assert any(text.startswith("▲ 65+ about") for text in said)
    for flag in flags:
        assert flag["cohort"] in ("65+", "")
        assert "2026-03-02T10:00:00Z" <= flag["start"] < flag["end"] <= "2026-03-02T18:00:00Z"
        assert flag["cohort"] == "" or 3 < flag["change_bpm"] < 7.5
