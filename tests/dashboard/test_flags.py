"""Change flags: a fever, from fleet to page."""

import re
import shutil
from pathlib import Path

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

import hushbeat
from hushbeat_releases.store import Store
from hushbeat_services.dashboard import limits
from support.browser import served, traces
from support.plans import DAY_ONE, EXACT, make_lock
from support.stores import leaves_of, write_period

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
HOUR = 3600
DAY = 24 * HOUR
FEVERS = [(cohort, "2026-03-11T10:00:00Z", "2026-03-11T18:00:00Z") for cohort in ("b", "")]


def test_the_example_fever_is_flagged_and_no_other_hour_or_cohort_is(tab, tmp_path):
    # The means move far less than the smallest change, so a false flag has a chance near 1e-7.
    plan = shutil.copy(EXAMPLES / "plans" / "city-pulse.toml", tmp_path)
    store, log, until = tmp_path / "store.db", tmp_path / "log", DAY_ONE + 45 * HOUR
    hushbeat.init(plan, store)
    fleet = {"devices": 1_000_000, "seed": 1, "scenario": EXAMPLES / "scenarios" / "fever.toml"}
    hushbeat.simulate(plan, log=log, since=DAY_ONE, until=until, **fleet)
    hushbeat.run(plan, log=log, store=store)
    with tab.visit(store, "?zone=utc") as page:
        page.wait_for_selector("#board[data-version]")
        said = page.locator("#changes li").all_text_contents()
        flags = page.request.get(f"{tab.url}api/v1/flags").json()["flags"]
        shaded = traces(page, "#means", "flags")[0]["x"]
    assert len(shaded) == len(flags)
    assert any(text.startswith("▲ 65+ about") for text in said)
    # A zone's true share does move by over a point from day to day, so it may be flagged.
    assert not [
        text for text in said if "Mean heart rate" in text and re.search("18-39|40-64", text)
    ]
    for flag in flags:
        assert flag["cohort"] in ("65+", "")
        assert "2026-03-02T10:00:00Z" <= flag["start"] < flag["end"] <= "2026-03-02T18:00:00Z"
        assert flag["cohort"] == "" or 3 < flag["change_bpm"] < 7.5


@pytest.fixture(scope="module")
def old_fever(tmp_path_factory):
    """Forty days with next to no noise. On the eleventh, cohort b runs high for eight hours."""
    lock = make_lock(time__window="1h", heart_rate__range_bpm=[66, 70], **EXACT)
    knots = lock.questions[0].grid.knots
    with Store.create(tmp_path_factory.mktemp("old-fever") / "store.db", lock) as store:
        store.begin(DAY_ONE)
        for day in range(40):
            high = np.full((24, 2), 200_000)
            high[10:18, 1] += 600_000 * (day == 10)
            leaves = leaves_of(lock, 10**6 - high, knots[0]) + leaves_of(lock, high, knots[-1])
            write_period(store, DAY_ONE + day * DAY, leaves)
    return store.address


def flags_of(url, query):
    found = httpx.get(f"{url}api/v1/flags?{query}", trust_env=False, timeout=60).json()
    return found["since"], [(flag["cohort"], flag["start"], flag["end"]) for flag in found["flags"]]


def test_a_flag_keeps_its_own_ends_in_any_span_that_touches_it(old_fever):
    with served(old_fever) as url:
        assert flags_of(url, "range=all") == ("2026-03-01T00:00:00Z", FEVERS)
        for span in ("since=2026-03-11T12:00Z&until=2026-03-11T13:00Z", "since=2026-03-11T17:00Z"):
            assert flags_of(url, span)[1] == FEVERS
        for span in ("until=2026-03-11T10:00Z", "since=2026-03-11T18:00Z"):
            assert flags_of(url, span)[1] == []


def test_a_search_past_the_limit_says_where_it_began(old_fever, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FLAG_MEANS", 3 * 24 * 11)
    with served(old_fever) as url:
        assert flags_of(url, "range=all") == ("2026-04-08T00:00:00Z", [])
        assert flags_of(url, "since=2026-03-11T12:00Z&until=2026-03-11T13:00Z")[1] == FEVERS


def test_a_laptop_shows_both_flags_a_month_later(tab, old_fever):
    laptop = {"viewport": {"width": 1280, "height": 800}}
    with tab.visit(old_fever, "?range=all&zone=utc", **laptop) as page:
        flags = page.locator("#changes .flag")
        expect(flags).to_have_count(2)
        for flag in flags.all():
            expect(flag).to_be_in_viewport(ratio=0.99)
            expect(flag).to_contain_text("10:00–18:00 UTC")
        page.fill("#since", "2026-03-11T12:00")
        page.fill("#until", "2026-03-11T14:00")
        page.wait_for_function(
            "end => document.querySelector('#means .plot').layout.xaxis.range[1] === end",
            arg=DAY_ONE + 10 * DAY + 14 * 3600,
        )
        expect(flags).to_contain_text(["10:00–18:00 UTC"] * 2)
        page.click("#follow")
        page.click("#ranges [value='1d']")
        expect(page.locator("#changes")).to_contain_text("beyond the noise in the span shown")
