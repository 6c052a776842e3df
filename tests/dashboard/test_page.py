"""The page in real Chromium. `visit` fails on any console error, dialog or outside request."""

import csv
import json
import re

import pytest
from playwright.sync_api import expect

import hushbeat
from hushbeat_core.times import parse_time
from hushbeat_releases.store import Store
from support.browser import after, release, served, traces, visit, x_range
from support.chains import make_chain
from support.plans import DAY_ONE, make_lock
from support.secure import KEYS

HOUR = 3600
TODAY = DAY_ONE + 9 * 24 * HOUR
NEWEST = TODAY + 12 * HOUR


@pytest.fixture
def page(tab, varied_store):
    """For the tests that only look. Those that follow each other share one load."""
    with tab.visit(varied_store, timezone_id="Asia/Kolkata", keep=True) as opened:
        opened.wait_for_selector("#board[data-version]")
        yield opened


def exported(store, view="window", since=NEWEST - 24 * HOUR, until=NEWEST):
    rows = hushbeat.read_releases(store, view, since=since, until=until).to_pylist()
    return [{**row, "end": row["window_end"].timestamp()} for row in rows]


def column(rows, cohort, statistic, name="value"):
    """By the middle of each row's last window, which is where it is drawn."""
    own = (row for row in rows if (row["cohort"], row["statistic"]) == (cohort, statistic))
    return {row["end"] - 450: row[name] for row in own if row[name] is not None}


def points(*drawn):
    pairs = (pair for trace in drawn for pair in zip(trace["x"], trace["y"], strict=True))
    return {(x, y) for x, y in pairs if y is not None}


def line(page, chart, cohort):
    final, provisional = (traces(page, chart, r, cohort=cohort) for r in ("final", "provisional"))
    return dict(points(*final, *provisional))


def hours(page, role):
    (trace,) = traces(page, "#means", role)
    spans = zip(trace["x"], trace["width"], strict=True)
    return [((x - w / 2 - TODAY) / HOUR, (x + w / 2 - TODAY) / HOUR) for x, w in spans]


def test_charts_hold_the_exported_values(page, varied_store):
    rows = exported(varied_store)
    for cohort in {row["cohort"] for row in rows}:
        assert line(page, "#means", cohort) == column(rows, cohort, "mean_bpm") != {}
        low, high = (column(rows, cohort, "mean_bpm", end).items() for end in ("low", "high"))
        assert points(*traces(page, "#means", "band", cohort=cohort)) == {*low, *high}
    assert line(page, "#reports", "") == column(rows, "", "reports")
    assert line(page, "#wear", "") == column(rows, "", "share_worn")
    zones = traces(page, "#zones", "zone")
    assert len(zones) == 4
    for zone in zones:
        assert dict(points(zone)) == column(rows, "", zone["meta"]["statistic"])

    last = {r["statistic"]: r["value"] for r in rows if (r["cohort"], r["end"]) == ("", NEWEST)}
    bins = [last[f"share_bin_{low}_{low + 20}"] for low in range(40, 200, 20)]
    assert traces(page, "#distribution", "histogram")[0]["y"] == bins
    quantiles = [last[f"p{level}_bpm"] for level in (5, 25, 50, 75, 95)]
    assert traces(page, "#distribution", "quantiles")[0]["x"] == quantiles
    headline = page.text_content(".lead .number").removesuffix("bpm")
    assert float(headline) == pytest.approx(last["mean_bpm"], abs=0.051)
    assert page.locator("#headline .figure", has_text="95% interval").count() == 4


def test_missing_suppressed_and_provisional_windows_each_have_their_own_look(page):
    assert hours(page, "missing-windows") == [(-4, 0)]
    assert hours(page, "suppressed-windows") == [(3, 5)]
    assert hours(page, "provisional-windows") == [(10, 12)]
    roles = ("missing-windows", "suppressed-windows", "provisional-windows")
    assert len({json.dumps(traces(page, "#means", role)[0]["marker"]) for role in roles}) == 3
    (marks,) = traces(page, "#means", "suppressed", cohort="=1+1")
    assert {(x - TODAY) // HOUR for x in marks["x"]} == {3, 4, 7, 8}
    layout = page.eval_on_selector("#means .plot", "plot => plot.layout")
    assert marks["yaxis"] == "y3"
    assert layout["yaxis3"]["domain"][1] < layout["yaxis2"]["domain"][0]
    assert max(points(*traces(page, "#means", "final", cohort="")))[0] < TODAY + 10 * HOUR


def test_names_stay_text(page, varied_store):
    with Store(varied_store) as store:
        plan = store.lock.plan
    assert page.text_content("h1") == plan.name
    page.hover("#means")
    for place in ("#cohort option", "#cohorts bdi", "#means-legend bdi", "#means .readout bdi"):
        assert page.locator(place).all_text_contents()[1:] == list(plan.cohorts)
    assert page.locator("main img, body script").count() == 0
    page.mouse.move(0, 0)


def test_the_keyboard_reads_values_in_local_time_and_utc(page):
    page.focus("#means")
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    readout = page.text_content("#means .readout")
    assert re.search("17:00–17:15 GMT\\+5:30.*11:30–11:45 UTC.*Provisional", readout)


def test_guarantees_budget_and_overdue_banner(page):
    assert "ε = 4per device per day" in page.text_content("#trust-local")
    assert "the operator included" in page.text_content("#trust-local")
    assert "ε = 1δ = 1e-8, per device per day" in page.text_content("#trust-release")
    assert "in 10 daysε ≤ 40local" in page.text_content("#trust-budget")
    expect(page.locator("#notices")).to_contain_text("Releases are overdue")
    assert "at most 1% per day" in page.text_content("#changes-method")


def test_choosing_what_is_chosen_adds_nothing_to_the_history(page):
    before = page.url, page.evaluate("history.length")
    page.click("#ranges [aria-pressed=true]")
    page.click("#cohorts [aria-pressed=true]")
    page.dblclick("#means")
    page.mouse.move(0, 0)
    assert (page.url, page.evaluate("history.length")) == before


def test_a_span_that_ends_before_it_starts_gets_a_message(page):
    before = page.url
    page.fill("#since", "2026-03-12T00:00")
    assert "From must be earlier than To" in page.inner_text("#span-problem")
    page.fill("#until", "")
    assert "Fill in" in page.inner_text("#span-problem")
    assert (page.url, page.input_value("#since")) == (before, "2026-03-12T00:00")
    page.click("#ranges [aria-pressed=true]")
    assert page.is_hidden("#span-problem")
    assert page.input_value("#since") == "2026-03-09T17:30"


def test_the_fleets_line_is_not_taken_for_a_suppressed_cohorts(tab, varied_store):
    span = "since=2026-03-10T07:00:00Z&until=2026-03-10T09:00:00Z"
    with tab.visit(varied_store, f"?cohort=%3D1%2B1&{span}") as page:
        expect(page.locator("#means-note")).to_contain_text("is the whole fleet’s", timeout=60_000)
        assert traces(page, "#means", "band", cohort="")


def test_one_wide_interval_does_not_flatten_the_other_lines(tab, varied_store):
    def widen(route):
        board = route.fetch().json()
        for one in board["series"]:
            if (one["cohort"], one["statistic"]) == ("=1+1", "mean_bpm"):
                one["low"][0], one["value"][0], one["high"][0] = 40, 45, 200
        route.fulfill(json=board)

    with tab.visit(varied_store, "?range=6h") as page:
        page.wait_for_selector("#board[data-version]")
        page.route("**/api/v1/board?*", widen)
        page.click("#ranges [value='1d']")
        expect(page.locator("#means-note")).to_contain_text("fit on the axis: =1+1.")
        low, high = page.eval_on_selector("#means .plot", "plot => plot.layout.yaxis.range")
    assert 45 < low < high < 150


def test_a_bad_link_is_explained(tab, varied_store):
    with tab.visit(varied_store, "?cohort=<b>nobody", expect_errors=True) as page:
        expect(page.locator("#notices")).to_contain_text("no cohort '<b>nobody'")
        page.click("#notices a")
        page.wait_for_selector("#board[data-version]")


def test_the_cap_meter_counts_periods_after_the_devices_fell_silent(tab, tmp_path):
    lock = make_lock(time__window="6h", device__lifetime_epsilon=4.0, release__lifetime_epsilon=5.0)
    with Store.create(tmp_path / "store.db", lock) as store:
        store.begin(DAY_ONE)
        release(store, DAY_ONE + 4 * 24 * HOUR)
    spent = hushbeat.status(store.address)["budget_spent"]
    with tab.visit(store.address) as page:
        shown = page.eval_on_selector("#trust-budget meter", "meter => meter.value")
    assert shown == pytest.approx(spent["release_epsilon_charged"])
    assert shown > 1.5 * spent["release_epsilon"]


def test_the_budget_says_that_no_local_epsilon_covers_a_secure_predecessor(tab, tmp_path):
    local = {"version": 2, "time__window": "12h"}
    secure = make_lock(**local, secure=KEYS, device={"reports_per_period": 1})
    stores = make_chain(tmp_path, [(secure, 1), (make_lock(**local), 1)])
    with tab.visit(stores[-1]) as page:
        budget = page.text_content("#trust-budget")
    assert "ε ≤ 4local" in budget
    assert "No local ε covers the earlier periods" in budget


def test_controls_live_in_the_url_and_the_download_matches(tab, varied_store):
    with tab.visit(varied_store, timezone_id="Asia/Kolkata") as page:
        page.wait_for_selector("#board[data-version]")
        after(page, lambda: page.press("#cohorts li:nth-child(3) button", "Enter"))
        after(page, lambda: page.select_option("#view", "trailing:1h"))
        after(page, lambda: page.click("#ranges [value='6h']"))
        after(page, lambda: page.select_option("#zone", "utc"))
        assert page.url == f"{tab.url}?cohort=%3D1%2B1&view=trailing:1h&range=6h&zone=utc"
        after(page, page.reload)
        rows = exported(varied_store, "trailing:1h", NEWEST - 6 * HOUR)
        assert line(page, "#means", "=1+1") == column(rows, "=1+1", "mean_bpm")
        assert page.input_value("#cohort") == "=1+1"
        assert "12:00 UTC" in page.text_content("#pulse")

        with page.expect_download() as download:
            page.click("#download")
        lines = download.value.path().read_text(encoding="utf-8").splitlines()
        assert any(text.startswith("# On the device: ε = 4") for text in lines)
        saved = list(csv.DictReader(text for text in lines if not text.startswith("#")))
        assert {row["cohort"] for row in saved} == {"'=1+1", ""}
        assert page.locator("#means-legend bdi").all_text_contents() == ["=1+1", "Whole fleet"]
        assert not any(cell.strip().startswith("=") for row in csv.reader(lines) for cell in row)
        own = [r["value"] for r in saved if (r["cohort"], r["statistic"]) == ("'=1+1", "mean_bpm")]
        assert [float(v) for v in own if v] == list(column(rows, "=1+1", "mean_bpm").values())

        after(page, lambda: page.click("#earlier"))
        assert x_range(page) == [NEWEST - 9 * HOUR, NEWEST - 3 * HOUR]
        after(page, lambda: page.fill("#since", "2026-03-10T01:00"))
        assert x_range(page) == [TODAY + HOUR, NEWEST - 3 * HOUR]
        after(page, lambda: page.click("#ranges [value='30d']"))
        assert "thinned to one point per hour" in page.text_content("#means-note")
        after(page, page.go_back)
        assert x_range(page) == [TODAY + HOUR, NEWEST - 3 * HOUR]
        after(page, lambda: page.click("#follow"))
        assert x_range(page) == [NEWEST - 6 * HOUR, NEWEST]


def test_an_empty_store_explains_itself_then_fills_and_keeps_the_zoom(browser, tmp_path):
    with (
        Store.create(tmp_path / "store.db", make_lock(time__revisions=["2h"])) as store,
        served(store.address) as url,
        visit(browser, url) as page,
    ):
        assert "hushbeat run" in page.inner_text("#empty")
        assert page.is_hidden("#board")
        page.evaluate("window.neverReloaded = true")
        store.begin(DAY_ONE)
        after(page, lambda: release(store, DAY_ONE + 6 * HOUR, revisions=[0]))
        assert page.is_hidden("#empty")

        # Two seconds pass on the page's clock alone, so a slow machine cannot fail this.
        page.clock.install()
        after(page, lambda: release(store, DAY_ONE + 7 * HOUR, revisions=[0]))
        page.clock.pause_at(page.evaluate("Date.now() / 1000") + 3600)
        release(store, DAY_ONE + 8 * HOUR, revisions=[0])
        page.wait_for_timeout(300)
        after(page, lambda: page.clock.run_for(2000))
        assert max(line(page, "#means", "a")) == DAY_ONE + 8 * HOUR - 450
        page.clock.resume()

        box = page.locator("#means").bounding_box()
        page.mouse.move(box["x"] + 300, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + 600, box["y"] + 100, steps=3)
        after(page, page.mouse.up)
        zoomed = x_range(page)
        assert DAY_ONE < zoomed[0] < zoomed[1] < DAY_ONE + 6 * HOUR
        assert points(*traces(page, "#means", "final")) == set()
        after(page, lambda: release(store, DAY_ONE + 9 * HOUR))
        expect(page.locator(".lead")).not_to_contain_text("provisional")
        assert x_range(page) == x_range(page, "#reports") == zoomed
        rows = exported(store.address, "window", *zoomed)
        assert line(page, "#means", "a") == column(rows, "a", "mean_bpm")
        after(page, lambda: page.dblclick("#means"))
        assert x_range(page) == [DAY_ONE, DAY_ONE + 9 * HOUR]
        assert page.evaluate("window.neverReloaded")


def test_a_phone_shows_whole_controls_and_a_tap_reads_the_chart(browser, varied_url):
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "color_scheme": "dark"}
    with visit(browser, f"{varied_url}?until=2026-03-10", **phone) as page:
        page.wait_for_selector("#board[data-version]")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        cut_off = """fields => fields.filter((field) => {
            const free = document.body.appendChild(field.cloneNode(true));
            free.style.font = getComputedStyle(field).font;
            free.style.padding = getComputedStyle(field).padding;
            const needed = free.offsetWidth;
            free.remove();
            return field.offsetWidth < needed;
        }).map((field) => field.id)"""
        assert page.eval_on_selector_all("select:visible, .dates input", cut_off) == []
        assert "Tap a chart" in page.inner_text("footer")
        assert "zoom" not in page.inner_text("footer")

        before = page.url, page.evaluate("history.length")
        # However slowly the taps come, Plotly takes them for a double click.
        page.eval_on_selector("#means .plot", "plot => plot._context.doubleClickDelay = 1e9")
        for _ in range(2):
            page.tap("#means")
        expect(page.locator("#means .readout")).to_contain_text("Whole fleet")
        assert (page.url, page.evaluate("history.length")) == before

        dark = traces(page, "#means", "final", cohort="")[0]["line"]["color"]
        after(page, lambda: page.select_option("#theme", "light"))
        assert traces(page, "#means", "final", cohort="")[0]["line"]["color"] != dark


def test_an_empty_window_explains_its_count_and_noisy_zones_are_all_drawn(tab, tmp_path):
    lock = make_lock(
        heart_rate__zone_edges_bpm=[50, 60, 70, 80, 100, 120, 140, 160, 180],
        heart_rate__statistics=["mean_bpm", "zones"],
    )
    with Store.create(tmp_path / "store.db", lock) as store:
        store.begin(DAY_ONE)
        last = DAY_ONE + 6 * HOUR - 900
        release(store, last + 900, reports=lambda start, _: 700 * (start < last), seed=1)
    with tab.visit(store.address) as page:
        page.wait_for_selector("#board[data-version]")
        assert "below zero" in page.text_content("#headline .figure:last-child")
        top = traces(page, "#zones", "zone")[-1]
        highest = max(
            base + (share or 0) for base, share in zip(top["base"], top["y"], strict=True)
        )
        axis = page.eval_on_selector("#zones .plot", "plot => plot.layout.yaxis.range")
        assert 1.02 < highest <= axis[1]
        assert "over 100%" in page.text_content("#zones-note")


def test_a_daily_plan_takes_utc_days_and_draws_long_blocks(tab, tmp_path):
    with Store.create(tmp_path / "store.db", make_lock(time__window="1d")) as store:
        store.begin(DAY_ONE)
        release(store, DAY_ONE + 60 * 24 * HOUR, reports=lambda *_: 300_000)
    (whole,) = column(exported(store.address, "every:30d", None, None), "", "mean_bpm").values()
    with tab.visit(store.address, "?view=every:30d", timezone_id="America/Los_Angeles") as page:

        def shows_the_whole_block():
            ((x, y),), (since, until) = (
                points(*traces(page, "#means", "dots", cohort="")),
                x_range(page),
            )
            return since < x < until and y == whole and "8 Mar" in page.text_content(".lead")

        def pick(day):
            page.fill("#since", day)
            page.fill("#until", day)
            start = parse_time(day)
            page.wait_for_function(
                "span => `${document.querySelector('#means .plot').layout.xaxis.range}` == span",
                arg=f"{start},{start + 24 * HOUR}",
            )

        page.wait_for_selector("#board[data-version]")
        assert shows_the_whole_block()
        assert "A partial block gets no point: 7 Apr" in page.text_content("#means-note")
        pick("2026-04-20")
        assert "Partial block" in page.text_content(".lead")
        pick("2026-03-20")
        assert shows_the_whole_block()
        after(page, lambda: page.select_option("#view", ""))
        assert re.search(r"\n20 Mar( 2026)? \(UTC\)", page.inner_text(".lead"))
        assert page.input_value("#since") == page.input_value("#until") == "2026-03-20"


def test_each_kind_of_question_has_its_panel(tab, tmp_path):
    candidates = ["<img src=x onerror=alert(1)>", "%{y}", "none"]
    questions = [
        {"name": "hard", "kind": "yes-no", "above_bpm": 120},
        {"name": "calm", "kind": "yes-no", "below_bpm": 60, "span": "window"},
        {"name": "sport", "kind": "category", "attribute": "workout", "candidates": candidates},
        {"name": "aging", "kind": "regression", "attribute": "age", "attribute_range": [18, 90]},
        {"name": "shape", "kind": "salient-points"},
    ]
    with (
        Store.create(tmp_path / "store.db", make_lock(question=questions)) as store,
        tab.visit(store.address) as page,
    ):
        store.begin(DAY_ONE)
        after(page, lambda: release(store, DAY_ONE + HOUR))
        assert "once a period has ended" in page.text_content(".category")
        release(store, DAY_ONE + 24 * HOUR, reports=lambda *_: 100_000)
        page.wait_for_selector(".salient-points .plot:visible")
        rows = exported(store.address, since=DAY_ONE, until=None)
        value = {row["statistic"]: row["value"] for row in rows if row["cohort"] == ""}

        assert list(line(page, ".yes-no:first-child", "").values()) == [value["hard.share_yes"]]
        assert line(page, ".yes-no:nth-child(2)", "") == column(rows, "", "calm.share_yes")
        names, shares = (
            page.locator(f".category .shares {t}").all_text_contents() for t in ("bdi", "b")
        )
        assert sorted(names) == sorted(candidates)
        for name, share in zip(names, shares, strict=True):
            assert float(share[:-1]) == pytest.approx(100 * value[f"sport.share_{name}"], abs=0.051)
        (fitted,) = traces(page, ".regression", "regression")
        assert fitted["y"][0] == pytest.approx(value["aging.intercept"] + 18 * value["aging.slope"])
        assert line(page, ".salient-points", "") == column(rows, "", "shape.curve_bpm") != {}
        peaks = list(column(rows, "", "shape.peak_bpm").values())
        assert traces(page, ".salient-points", "peak")[0]["y"] == peaks != []

        release(store, DAY_ONE + 8 * 24 * HOUR, reports=lambda *_: 100_000)
        page.select_option("#view", "trailing:7d")
        expect(page.locator(".category .first")).to_contain_text(re.compile(r"2\W+8 Mar"))
        rows = exported(store.address, "trailing:7d", DAY_ONE, None)
        pooled = [
            r["value"] for r in rows if (r["cohort"], r["statistic"]) == ("", "hard.share_yes")
        ]
        assert list(line(page, ".yes-no:first-child", "").values()) == pooled
        assert len(pooled) == 2
        assert "no view pools it" in page.text_content(".salient-points")
        after(page, lambda: page.select_option("#view", "trailing:1h"))
        assert "only a longer view pools it" in page.text_content(".regression")
