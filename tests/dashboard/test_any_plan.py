"""A plan with no heart rate, on the local clock, by region and town: its API and its page."""

import csv

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

import hushbeat
from hushbeat_core.times import format_time
from hushbeat_releases.store import Store
from hushbeat_services.dashboard.source import Simulated
from support.browser import after, release, served, traces, x_range
from support.plans import DAILY, DAY_ONE, ELEVATED, RESTING, make_lock

pytestmark = pytest.mark.slow

HOUR, DAY = 3600, 86_400
ORIGIN = DAY_ONE + DAY  # a Monday, whereas weeks from 1970 begin on Thursdays
NEWEST = ORIGIN + 16 * DAY
MARKUP = "<b>=1+1"
TOWNS = {"Zürich": 1, **{f"town {number}": number for number in range(2, 31)}}
QUESTIONS = [
    ELEVATED,
    {
        **RESTING,
        "name": "shift",
        "baseline": "28d",
        "range": [-20, 20],
        "statistics": ["mean", "sd", "share_with_value", "histogram", "quantiles"],
        "histogram_bins": 4,
    },
    {"name": "active", "kind": "category", "signal": "steps", "edges": [5000, 10_000]},
    {
        "name": "rest",
        "kind": "regression",
        "signal": "sleep_minutes",
        "range": [200, 600],
        "against": "steps",
        "against_range": [0, 20_000],
    },
]


def write_study(path):
    """Sixteen days. In the last two, 2.5 points more of the region `MARKUP` are elevated."""
    changes = {
        "cohorts": {"region": ["north", MARKUP], "town": TOWNS},
        "expected_devices": 100_000_000,
        "time__clock": "local",
        "time__origin": format_time(ORIGIN),
        "question": QUESTIONS,
    }
    lock = make_lock(**DAILY | changes)
    elevated = lock.questions[0]
    inputs = np.tile(elevated.prior, (len(lock.plan.cohorts), 1))
    inputs[len(TOWNS) :, :2] += np.array([0.025, -0.025]) * (1 - elevated.prior[2])
    with Store.create(path, lock) as store:
        store.begin(ORIGIN)
        release(store, NEWEST - 2 * DAY, reports=lambda *_: 400_000, seed=1)
        outbreak = {0: inputs @ elevated.table.probabilities}
        release(store, NEWEST, reports=lambda *_: 400_000, seed=2, features=outbreak)
    return path


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study") / "store.db")


@pytest.fixture(scope="module")
def url(store):
    with served(store) as address:
        yield address


@pytest.fixture(scope="module")
def api(url):
    with httpx.Client(base_url=f"{url}api/v1/", trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture
def page(tab, store):
    with tab.visit(store, timezone_id="America/Los_Angeles", keep=True) as page:
        page.wait_for_selector("#board[data-version]")
        if page.url != tab.url:
            back = (
                "url => { history.pushState(null, '', url); dispatchEvent(new Event('popstate')) }"
            )
            after(page, lambda: page.evaluate(back, tab.url))
        yield page


def exported(store, cohort, statistic, view="window", column="value"):
    return hushbeat.read_releases(store, view, cohort=cohort, statistic=statistic)[
        column
    ].to_pylist()


def drawn(page, chart, statistic, cohort="", role="final"):
    (trace,) = traces(page, chart, role, cohort=cohort, statistic=statistic)
    return [y for y in trace["y"] if y is not None]


def card(name, chart="means"):
    return f"[data-question={name}] .chart.{chart}"


def test_the_first_question_leads_and_titles_are_in_plain_words(page, store):
    assert page.locator(".lead h2 > bdi, .first h2 > bdi").all_text_contents() == [
        "Resting heart rate more than 5 bpm above baseline",
        "Mean change in resting heart rate",
        "Daily steps, by band",
        "Daily sleep against daily steps",
    ]
    share = exported(store, "", "elevated.share_yes")[-1]
    assert page.text_content(".lead .number") == f"{100 * share:.1f}%"
    bands = page.locator("[data-question=active] .shares bdi").all_text_contents()
    assert bands == ["under 5,000", "5,000–10,000", "10,000 and over"]
    for name in ("active", "rest"):
        words = page.text_content(f"[data-question={name}]")
        assert "bpm" not in words
        assert "heart" not in words


def test_every_statistic_is_drawn_over_time_under_the_view_with_its_interval(page, store):
    after(page, lambda: page.select_option("#view", "trailing:7d"))
    rows = hushbeat.read_releases(store, "trailing:7d", cohort="").to_pylist()
    charts = {
        "elevated.share_yes": "#means",
        "elevated.share_with_value": "#wear",
        "shift.mean": card("shift"),
        "shift.sd": card("shift", "spread"),
        "shift.p25": card("shift", "percentiles"),
        "shift.share_with_value": card("shift", "wear"),
        "active.share_5000_10000": card("active"),
        "rest.slope": card("rest"),
        "rest.intercept": card("rest", "intercept"),
    }
    for statistic, chart in charts.items():
        own = [row for row in rows if row["statistic"] == statistic]
        assert len(own) == 10
        assert drawn(page, chart, statistic) == [row["value"] for row in own]
        band = [row["low"] for row in own] + [row["high"] for row in reversed(own)]
        assert drawn(page, chart, statistic, role="band") == band
    assert traces(page, card("shift", "bins"), "bins")
    page.press(card("shift", "bins"), "End")
    last = [row for row in rows if row["statistic"] == "shift.share_bin_-10_0"][-1]
    value, low, high = (f"{100 * last[key]:.1f}%" for key in ("value", "low", "high"))
    assert f"−10 to 0{value}{low} to {high}" in page.text_content(card("shift", "bins"))
    axis = page.eval_on_selector(f"{card('shift')} .plot", "plot => plot.layout.yaxis")
    assert axis["zeroline"]
    assert axis["range"][0] < 0 < axis["range"][1]


def test_dimensions_are_chosen_searched_and_compared_and_the_download_matches(page, tab, store):
    legend = page.locator("#means-legend bdi")
    assert legend.all_text_contents()[:3] == ["Whole fleet", "north", MARKUP]
    roll_up = exported(store, f"{MARKUP}/*", "elevated.share_yes")
    assert drawn(page, "#means", "elevated.share_yes", f"{MARKUP}/*") == roll_up

    after(page, lambda: page.get_by_label("region", exact=True).select_option(MARKUP))
    assert page.input_value("#by") == "town"
    assert len(traces(page, "#means", "final")) == 7
    assert "6 of the 30 values of town" in page.text_content("#means-note")
    town = page.get_by_role("combobox", name="town")
    town.fill("nowhere")
    expect(page.locator(".matches")).to_have_text("Nothing matches.")
    town.fill("zur")
    after(page, lambda: town.press("Enter"))
    assert legend.first.text_content() == f"{MARKUP} · Zürich"
    after(page, lambda: page.select_option("#by", "region"))
    assert page.url == f"{tab.url}?cohort=%3Cb%3E%3D1%2B1/Z%C3%BCrich&by=region"
    after(page, page.reload)
    assert (town.input_value(), page.input_value("#dimension-0")) == ("Zürich", MARKUP)
    assert page.locator("main b", has_text="=1+1").evaluate_all(
        "found => found.every((one) => one.textContent.includes('<b>=1+1'))"
    )

    with page.expect_download() as download:
        page.click("#download")
    lines = download.value.path().read_text(encoding="utf-8").splitlines()
    assert any("own wall clock" in line for line in lines if line.startswith("#"))
    saved = list(csv.DictReader(line for line in lines if not line.startswith("#")))
    cohorts = {trace["meta"]["cohort"] for trace in traces(page, "#means", "final")}
    assert {row["cohort"] for row in saved} == cohorts
    assert cohorts == {f"{MARKUP}/Zürich", "north/Zürich", "*/Zürich"}
    for cohort in cohorts:
        own = (r for r in saved if (r["cohort"], r["statistic"]) == (cohort, "shift.mean"))
        assert [float(r["value"]) for r in own] == drawn(page, card("shift"), "shift.mean", cohort)

    town.click()
    after(page, page.get_by_role("option", name="All 30").click)
    after(page, lambda: page.select_option("#by", "*"))
    assert [t["meta"]["cohort"] for t in traces(page, "#means", "final")] == [f"{MARKUP}/*"]


def test_a_share_is_flagged_in_points_on_its_own_chart(page):
    # The sums are their expected values but for the release noise, far below any margin.
    flag = page.locator("#changes .flag").first
    expect(flag).to_contain_text(f"▲ {MARKUP} about 2.5 points higher")
    expect(flag).to_contain_text("more than 5 bpm above baseline")
    (shade,) = traces(page, "#means", "flags")
    assert (NEWEST - DAY, 2 * DAY) in zip(shade["x"], shade["width"], strict=True)
    assert traces(page, card("shift"), "flags")[0]["x"] == []
    after(page, lambda: page.select_option("#dimension-0", "north"))
    assert traces(page, "#means", "flags")[0]["x"] == []


def test_local_days_are_never_moved_to_the_viewers_zone(page):
    assert "18 Mar" in page.text_content("#pulse")
    assert "00:00 wearers’ time" in page.text_content("#pulse")
    assert page.is_hidden("#zone")
    assert (page.input_value("#since"), page.input_value("#until")) == ("2026-03-02", "2026-03-17")
    page.focus("#means")
    page.keyboard.press("End")
    readout = page.text_content("#means .readout")
    assert readout.startswith("17 Mar")
    assert "(wearers’ time)" in readout
    after(page, lambda: page.fill("#since", "2026-03-09"))
    assert x_range(page) == [ORIGIN + 7 * DAY, NEWEST]


def test_flags_take_statistics_and_roll_ups(api):
    def flags(**parameters):
        return api.get("flags", params=parameters).json()["flags"]

    (flag,) = flags(statistic="elevated.share_yes", cohort=["north/*", f"{MARKUP}/*"])
    assert (flag["cohort"], flag["question"], flag["unit"]) == (f"{MARKUP}/*", "elevated", "")
    assert (flag["change"], flag["change_bpm"]) == (pytest.approx(0.025, abs=0.001), None)
    assert flag in flags(by="region")
    assert flags(statistic="shift.mean", by="region") == []


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("flags?statistic=elevated.share", "Did you mean 'elevated.share_yes'"),
        ("flags?statistic=shift.reports", "never flagged"),
        ("flags?by=age", "no dimension 'age'"),
        ("series?cohort=nort/*", "Did you mean 'north/*'"),
        ("board?by=age", "no dimension 'age'"),
        ("board?cohort=north", "no cohort 'north'"),
        ("board.csv?fleet_name=north/*", "name of a cohort"),
    ],
)
def test_a_mistake_is_explained(api, query, cause):
    response = api.get(query)
    assert (response.status_code, cause in response.json()["detail"]) == (400, True)


def test_blocks_and_pages_count_from_the_origin(api, store):
    board = api.get("board?view=every:7d").json()
    assert board["ends"] == [ORIGIN + 7 * DAY, ORIGIN + 14 * DAY]
    assert board["partial_blocks"] == [[ORIGIN + 14 * DAY, ORIGIN + 21 * DAY]]
    query = {"view": "every:7d", "by": "region", "statistic": "shift.mean", "limit": 2}
    rows, cursor = [], "0-0"
    while cursor:
        page = api.get("series", params={**query, "cursor": cursor}).json()
        rows, cursor = rows + page["rows"], page["next"]
    assert len(rows) == 6
    north = [row["value"] for row in rows if row["cohort"] == "north/*"]
    assert north == exported(store, "north/*", "shift.mean", "every:7d")


def test_an_origin_between_the_hours_aligns_windows_and_periods(tmp_path):
    origin = DAY_ONE + 5 * HOUR + 1800
    hourly = {**RESTING, "signal": "heart_rate"}
    changes = {"time__window": "1h", "time__origin": format_time(origin)}
    lock = make_lock(**DAILY | changes | {"question": [ELEVATED, hourly]})
    with Store.create(tmp_path / "store.db", lock) as store:
        store.begin(origin)
        release(store, origin + 51 * HOUR)
    with served(store.address) as url:
        query = "since=2026-03-03T06:00Z&until=2026-03-03T08:00Z"
        board = httpx.get(f"{url}api/v1/board?{query}", trust_env=False, timeout=60).json()
    assert board["ends"] == [origin + hours * HOUR for hours in (49, 50, 51)]
    assert board["question_views"]["elevated"]["ends"] == [origin + DAY, origin + 2 * DAY]
    assert {tuple(one["end"]) for one in board["series"]} == {(origin + DAY, origin + 2 * DAY)}


@pytest.mark.parametrize(
    ("hours", "ahead", "overdue"),
    [(6, True, False), (13, False, False), (35, False, False), (37, False, True)],
)
def test_lateness_waits_for_the_last_zone(store, hours, ahead, overdue):
    clock = Simulated(lambda: NEWEST + hours * HOUR, lambda *_: None, lambda: True)
    with served(store, simulated=clock) as url:
        status = httpx.get(f"{url}api/v1/status", trust_env=False, timeout=60).json()
    assert (status["ahead"], status["overdue"]) == (ahead, overdue)


def test_ten_thousand_cells_make_small_answers(tmp_path):
    cohorts = {"district": [f"d{n}" for n in range(1000)], "age": [f"a{n}" for n in range(10)]}
    lock = make_lock(**DAILY | {"cohorts": cohorts, "question": [ELEVATED]})
    with Store.create(tmp_path / "store.db", lock) as store:
        store.begin(DAY_ONE)
        release(store, DAY_ONE + 2 * DAY)
    with served(store.address) as url, httpx.Client(base_url=url, trust_env=False) as client:
        paths = ("plan?cells=false", "board?cohort=d999/*&by=district", "board.csv")
        answers = [client.get(f"api/v1/{path}", timeout=60) for path in paths]
    assert all(answer.is_success and len(answer.content) < 30_000 for answer in answers)
    comparison = answers[1].json()["comparison"]
    assert (comparison["count"], len(comparison["lines"])) == (1000, 6)
    assert "d999/*" in comparison["lines"]
