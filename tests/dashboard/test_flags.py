"""Change flags: their false-alarm rate, and the fever from fleet to page."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hushbeat
from hushbeat_services.dashboard.flags import FALSE_ALARM_CHANCE, SMALLEST_CHANGE_BPM, Method
from support.browser import served, traces, visit
from support.plans import DAY_ONE, make_plan

EXAMPLES = Path(__file__).parents[2] / "examples"
HOUR = 3600


def false_alarm_share(method, days=4000):
    """Of second days, whose true means all lie exactly the smallest change above the first's."""
    truth = np.repeat([70.0, 70.0 + SMALLEST_CHANGE_BPM], 24)[:, None]
    value = truth + np.random.default_rng(1).normal(0, 0.4, (48, days * 3))
    changes = method.changes(value, np.full(value.shape, 0.4))[24:]
    return (changes != 0).reshape(24, days, 3).any(axis=(0, 2)).mean()


def test_false_alarms_stay_under_the_stated_rate():
    # Ten of these days are expected, and 40 would fail: a chance under 1e-11 for any seed.
    method = Method.of(make_plan())
    assert false_alarm_share(method) < FALSE_ALARM_CHANCE
    assert false_alarm_share(replace(method, z=method.z / 1.3)) > FALSE_ALARM_CHANCE


def test_a_change_is_judged_against_most_earlier_days():
    value = np.full((4 * 24, 1), 70.0)
    value[[24 + 5, 48 + 9, 72 + 9]], value[72 + 2], value[7] = 75, 64, np.nan
    changes = Method.of(make_plan()).changes(value, np.full(value.shape, 0.3))[:, 0]
    flagged = {hour: changes[hour] for hour in np.flatnonzero(np.nan_to_num(changes))}
    # The return to normal on the day after a fever is no change, and a fever's second day is.
    assert flagged == {24 + 5: 5, 48 + 9: 5, 72 + 9: 5, 72 + 2: -6}
    assert np.isnan(changes[[*range(24), 24 + 7]]).all()


@pytest.mark.parametrize(
    ("window", "period", "cycle", "block"),
    [("2s", "1m", 86_400, HOUR), ("6h", "1d", 86_400, 6 * HOUR), ("7h", "7d", 604_800, 7 * HOUR)],
)
def test_blocks_fit_any_windows(window, period, cycle, block):
    method = Method.of(make_plan(time__window=window, time__period=period))
    assert (method.cycle_seconds, method.block_seconds) == (cycle, block)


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
