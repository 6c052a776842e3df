"""Smoothing and comparing, in the API and on the page, across a change of plan."""

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

import hushbeat
from hushbeat_core.times import format_time
from hushbeat_releases.store import Store
from hushbeat_releases.views import SMOOTHED_NOTE
from hushbeat_services.dashboard import limits, smoothed
from support.browser import after, release, served, traces
from support.chains import AT, DAY, GROWN, HOUR, NEW, OLD, across, fill, make_chain, steady
from support.plans import DAILY, DAY_ONE, ELEVATED, make_lock

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    return across(tmp_path_factory.mktemp("estimates"), GROWN)


@pytest.fixture(scope="module")
def api(stores):
    with (
        served(stores) as url,
        httpx.Client(base_url=f"{url}api/v1/", trust_env=False, timeout=60) as client,
    ):
        yield client


def exported(stores, view, cohort, statistic="mean_bpm", column="value"):
    rows = hushbeat.read_releases(stores, view, cohort=cohort, statistic=statistic)
    return rows[column].to_pylist()


def drawn(page, role, cohort, chart="#means", **meta):
    (trace,) = traces(page, chart, role, cohort=cohort, **meta)
    return trace["y"]


def await_curves(page):
    expect(page.locator("#means-note")).to_contain_text(SMOOTHED_NOTE)


def test_smoothed_pages_add_up_to_the_export_and_say_what_they_are(api, stores):
    rows, cursor = [], "0-0"
    while cursor:
        page = api.get(f"series?view=smoothed&cohort=b&statistic=mean_bpm&limit=20&cursor={cursor}")
        assert (page.json()["note"], page.headers["cache-control"]) == (SMOOTHED_NOTE, "no-store")
        rows, cursor = rows + page.json()["rows"], page.json()["next"]
    assert [row["value"] for row in rows] == exported(stores, "smoothed", "b")
    assert not any(row["final"] for row in rows)
    assert "note" not in api.get("series?limit=1").json()


def test_the_page_draws_the_estimate_over_the_released_points(tab, stores):
    with tab.visit(stores, "?range=all&cohort=b") as page:
        page.wait_for_selector("#board[data-version]")
        figures = page.inner_text("#headline"), page.inner_text("#changes")
        page.check("#smooth")
        await_curves(page)
        assert page.url.endswith("&smooth=1")
        assert (page.inner_text("#headline"), page.inner_text("#changes")) == figures
        page.reload()
        await_curves(page)
        assert drawn(page, "released", "b") == exported(stores, "window", "b")
        assert drawn(page, "smoothed", "b") == exported(stores, "smoothed", "b")
        low, high = (exported(stores, "smoothed", "b", column=end) for end in ("low", "high"))
        assert drawn(page, "smoothed-band", "b") == [*low, *high[::-1], None]
        zone = "share_zone_60_80"
        shares = drawn(page, "smoothed", "b", "#zones", statistic=zone)
        assert shares == exported(stores, "smoothed", "b", zone)
        assert len(drawn(page, "smoothed", "b", "[data-question=resting]")) == 3
        assert "Smoothed estimate" in page.inner_text("#means-legend")
        page.press("#means", "End")
        assert "Smoothed estimate" in page.inner_text("#means .readout")

        page.select_option("#view", "trailing:1d")
        expect(page.locator("#means-note")).to_contain_text("Only single windows are smoothed")
        assert traces(page, "#means", "smoothed") == []


def test_the_curve_is_parted_with_its_line_and_follows_new_releases(tab, tmp_path):
    plans = [(make_lock(**OLD), 1), (make_lock(**NEW, heart_rate__range_bpm=[40, 160]), 1)]
    stores = make_chain(tmp_path, plans)
    with tab.visit(stores, "?range=all&smooth=1") as page:
        await_curves(page)
        first = drawn(page, "smoothed", "a")
        assert (len(first), first.index(None)) == (17, 8)
        with Store(stores[1], writable=True) as store:
            since = DAY_ONE + 2 * DAY
            fill(store, since, since + DAY, steady, 200_000, np.random.default_rng(2))
        page.wait_for_function(
            "() => document.querySelector('#means .plot').data"
            ".some((one) => one.meta.role === 'smoothed' && one.y.length === 25)"
        )
        assert drawn(page, "smoothed", "a")[9:] == exported(stores, "smoothed", "a")[8:]
        assert drawn(page, "smoothed", "a")[9:17] != first[9:]


def test_smoothing_is_bounded_by_what_is_fitted_and_not_by_the_rows(api, monkeypatch):
    for module in (limits, smoothed):
        monkeypatch.setattr(module, "MAX_SMOOTHED_VALUES", 100)
    one_window = f"series?view=smoothed&since={format_time(AT)}&until={format_time(AT + HOUR)}"
    refused = api.get(one_window)
    assert (refused.status_code, "smooths over 100 values" in refused.text) == (400, True)
    assert api.get(f"{one_window}&cohort=a&statistic=mean_bpm").json()["rows"]
    curves = api.get("board/smoothed?cohort=a&range=6d").json()
    assert "too much work" in curves["left_out"][""]
    assert ("a", "mean_bpm") in {(one["cohort"], one["statistic"]) for one in curves["series"]}


@pytest.mark.parametrize(
    "asked",
    [
        {"cohort": "b", "against": "a"},
        {"cohort": "c", "against": "", "statistic": "resting.mean"},
        {"baseline_until": format_time(AT - DAY)},
        {"cohort": "b", "against": "a", "baseline_until": format_time(AT)},
    ],
)
def test_the_api_compares_as_python_does(api, stores, asked):
    assert api.get("compare", params=asked).json() == hushbeat.compare(stores, **asked)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("compare?cohort=a", "with `against`"),
        ("compare?cohort=a&against=a", "the same cells"),
        ("compare?against=nobody", "no cohort 'nobody'"),
        ("compare?against=a&statistic=reports", "Only a mean or a share"),
        ("compare?against=a&since=2030-01-01", "Nothing is released"),
        ("compare?baseline_until=soon", "soon"),
        ("series?view=smoothed&statistic=reports", "Only a mean or a share"),
        ("board?view=smoothed", "not a view"),
    ],
)
def test_a_mistake_is_explained(api, query, cause):
    response = api.get(query)
    assert (response.status_code, cause in response.json()["detail"]) == (400, True)


def test_a_comparison_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NUMBERS", 1000)
    with Store.create(tmp_path / "store.db", make_lock()) as store:
        store.begin(DAY_ONE)
        release(store, DAY_ONE + 12 * DAY)
    with served(store.address) as url, httpx.Client(base_url=url, trust_env=False) as client:
        refused = client.get("api/v1/compare?against=a", timeout=60)
        assert client.get("api/v1/compare?against=a&since=2026-03-12", timeout=60).is_success
    assert (refused.status_code, "stored numbers" in refused.text) == (400, True)


def interval(page):
    page.wait_for_selector("#difference-result:visible")
    (trace,) = traces(page, "#difference", "difference")
    (value,), bars = trace["x"], trace["error_x"]
    return [value, value - bars["arrayminus"][0], value + bars["array"][0]]


def expected(stores, *groups, scale=1, **options):
    report = hushbeat.compare(stores, *groups, **options)
    return pytest.approx([scale * report[key] for key in ("difference", "low", "high")])


def test_the_panel_draws_each_kind_of_difference_and_lives_in_the_url(tab, stores):
    with tab.visit(stores, "?range=all&zone=utc", expect_errors=True) as page:
        page.click("#difference-kinds [value=groups]")
        assert interval(page) == expected(stores, "a", "b")
        assert "how much people differ" in page.inner_text("#difference-words")

        page.click("#difference-kinds [value=changes]")
        days = {"since": 4, "until": 5, "baseline_since": 0, "baseline_until": 4}
        spans = {name: DAY_ONE + day * DAY for name, day in days.items()}
        for name, time in spans.items():
            page.fill(f"#diff_{name}", format_time(time)[:16])
        after(page, page.reload)
        assert interval(page) == expected(stores, "a", "b", **spans)
        assert "more than chance explains" in page.inner_text("#difference-figure")
        assert page.locator("#difference-terms li").count() == 4
        assert page.input_value("#diff_since") == "2026-03-05T00:00"

        page.select_option("#diff_against", "a")
        expect(page.locator("#difference-state")).to_contain_text("Both groups hold the same")
        assert page.is_hidden("#difference-result")

        page.select_option("#diff_against", "")
        expect(page.locator("#difference-figure")).to_contain_text("The groups share people")

        page.click("#difference-kinds [value=spans]")
        page.select_option("#diff_statistic", "share_zone_60_80")
        shares = expected(stores, "a", statistic="share_zone_60_80", scale=100, **spans)
        assert interval(page) == shares
        assert "points" in page.inner_text("#difference-figure .number")
        page.click("#difference-close")
        assert page.url == f"{tab.url}?range=all&zone=utc"

        page.goto(f"{tab.url}?diff=groups")
        assert interval(page) == expected(stores, "a", "b")


def test_roll_ups_are_compared_by_whole_days_and_their_names_stay_text(tab, tmp_path):
    cohorts = {"region": ["north", MARKUP], "age": ["young", "old"]}
    lock = make_lock(**DAILY | {"cohorts": cohorts, "question": [ELEVATED]})
    with Store.create(tmp_path / "store.db", lock) as store:
        store.begin(DAY_ONE)
        release(store, DAY_ONE + 4 * DAY, seed=1)
    with tab.visit(store.address, timezone_id="Asia/Tokyo") as page:
        page.click("#difference-kinds [value=groups]")
        page.select_option("#diff_cohort-1", "old")
        page.fill("#diff_until", "2026-03-02")
        groups = "north/old", f"{MARKUP}/*"
        assert interval(page) == expected(store.address, *groups, until="2026-03-03", scale=100)
        assert page.inner_text("#difference-figure h2") == f"north · old less {MARKUP}"


def test_quantiles_without_a_histogram_fill_the_distribution_card(tab, tmp_path):
    lock = make_lock(time__window="12h", heart_rate__statistics=["mean_bpm", "quantiles"])
    stores = make_chain(tmp_path, [(lock, 1)])
    with tab.visit(stores) as page:
        page.wait_for_selector("#board[data-version]")
        (ladder,) = traces(page, "#distribution", "quantiles")
    assert ladder["y"] == [0.05, 0.25, 0.5, 0.75, 0.95]
    assert ladder["x"][-1] == exported(stores, "window", "", "p95_bpm")[-1]
