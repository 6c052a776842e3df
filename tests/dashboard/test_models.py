"""A model's route, its rows in the API, and its card in real Chromium."""

import time

import httpx
import pytest
from playwright.sync_api import expect

import hushbeat
from hushbeat_releases.models import ModelReader
from hushbeat_releases.store import Store
from hushbeat_schemas.models import Model
from hushbeat_services.dashboard.access import Access
from support.browser import after, served, traces
from support.learning import HIGH_WITH_LOSS
from support.model_stores import model_store, train_until
from support.plans import DAY_ONE

HOUR, TOKEN = 3600, "a-token-for-these-tests"
PHONE = {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return model_store(tmp_path_factory.mktemp("model") / "store.db", 36 * HOUR)


def client_of(url):
    return httpx.Client(base_url=url, trust_env=False, timeout=60)


def newest(path):
    with Store(path) as opened:
        return ModelReader(opened).newest()


def test_the_newest_round_follows_the_store_and_no_round_changes(tmp_path):
    path = model_store(tmp_path / "store.db", 0)
    with served(path) as url, client_of(url) as client:
        initial = client.get("api/models/high").content
        assert Model.parse(initial).round == 0
        assert client.get("api/models/high?round=4").status_code == 404
        with Store(path, writable=True) as opened:
            train_until(opened, DAY_ONE + HOUR)
            time.sleep(0.2)  # the server looks at the store at most ten times a second
            fourth = client.get("api/models/high").content
            assert fourth.decode() == newest(path).text
            train_until(opened, DAY_ONE + 2 * HOUR)
        time.sleep(0.2)
        assert client.get("api/models/high").json()["round"] == 8
        rounds = [client.get(f"api/models/high?round={n}").content for n in (0, 4)]
        assert rounds == [initial, fourth]


def test_all_get_the_same_answer_with_nothing_to_send_back(store):
    conditional = {"if-none-match": "*", "if-modified-since": "Fri, 01 Jan 2100 00:00:00 GMT"}
    with served(store) as url, client_of(url) as client:
        one, other = (client.get("api/models/high", headers=h) for h in ({}, conditional))
        for path, code in (("low", 404), ("high?round=-1", 422), (f"high?round={10**30}", 404)):
            refused = client.get(f"api/models/{path}")
            assert (refused.status_code, refused.headers["cache-control"]) == (code, "no-store")
    assert (one.content, one.headers["content-type"]) == (other.content, "application/json")
    assert one.headers["cache-control"] == "public, max-age=60"
    assert not {"etag", "last-modified", "set-cookie"} & {*one.headers}


@pytest.mark.parametrize("opened", [False, True])
def test_models_need_the_token_unless_they_alone_are_opened(store, opened):
    access = Access.of("0.0.0.0", TOKEN, False, ["pulse.example"], public_models=opened)
    with served(store, access) as url, client_of(url) as client:
        assert client.get("api/models/high").status_code == (200 if opened else 401)
        assert client.get("api/v1/series").status_code == 401
        assert client.get("api/models/%2E%2E/v1/series").status_code == (404 if opened else 401)
        assert client.get("api/models/high", headers={"host": "other.example"}).status_code == 400
        caches = client.get("api/models/high", auth=("", TOKEN)).headers["cache-control"]
        assert caches.startswith("public" if opened else "private")


def test_pages_of_series_hold_the_weights(store):
    wanted, rows, cursor = {"statistic": "high.weight_bias"}, [], "0-0"
    with served(store) as url, client_of(url) as client:
        while cursor:
            page = client.get("api/v1/series", params={**wanted, "limit": 50, "cursor": cursor})
            rows, cursor = rows + page.json()["rows"], page.json()["next"]
        assert client.get("api/v1/series", params={**wanted, "view": "to-date"}).status_code == 400
    exported = hushbeat.read_releases(store, **wanted)["value"].to_pylist()
    assert [row["value"] for row in rows] == exported
    assert len(exported) == 144


@pytest.mark.parametrize(
    ("seconds", "devices", "query", "view"),
    [
        (HOUR, 200_000, "", "to-date"),
        (24 * HOUR, 200_000, "", "to-date"),
        (HOUR, 200_000, "view=every:1h", "every:1h"),
        (HOUR, 100_000_000, "", "window"),
        (9 * 24 * HOUR, 200_000, "range=all", "every:6h"),
    ],
)
def test_rounds_are_pooled_only_as_far_as_need_be(tmp_path, seconds, devices, query, view):
    path = model_store(tmp_path / "store.db", seconds, expected_devices=devices)
    with served(path) as url, client_of(url) as client:
        assert client.get(f"api/v1/board?{query}").json()["question_views"]["high"]["view"] == view


def assert_shows_weights(page, selector, path):
    rows = page.eval_on_selector_all(
        f"{selector} li",
        "rows => rows.map((row) => [row.firstChild.innerText, row.lastChild.innerText])",
    )
    assert [name for name, _ in rows[:2]] == ["bias", "heart_rate_5m"]
    shown = [float(text.replace("−", "-")) for _, text in rows]
    assert shown == pytest.approx(newest(path).weights, abs=6e-4)


def test_the_page_draws_the_pooled_loss_and_lists_the_weights(tab, store):
    rows = hushbeat.read_releases(store, "trailing:6h", cohort="", statistic="high.loss")[-96:]
    with tab.visit(store) as page:
        page.wait_for_selector("#board[data-version]")
        expect(page.locator("#headline")).to_contain_text("Predicting heart rate above 100 bpm")
        expect(page.locator("#means-note")).to_contain_text("pools the rounds of the 6h")
        expect(page.locator("#board")).to_contain_text("received in the pooled rounds")
        (line,), (band,) = (traces(page, "#means", role, cohort="") for role in ("final", "band"))
        assert line["y"] == rows["value"].to_pylist()
        assert band["y"][:-1] == rows["low"].to_pylist() + rows["high"].to_pylist()[::-1]
        assert_shows_weights(page, "#weights-legend", store)
        after(page, lambda: page.select_option("#view", "every:1h"))
        expect(page.locator("#means-note")).not_to_contain_text("pools")


def test_with_no_loss_the_weights_lead_and_fit_a_phone(tab, tmp_path):
    path = model_store(tmp_path / "store.db", HOUR, question=[{**HIGH_WITH_LOSS, "loss_share": 0}])
    with tab.visit(path, viewport=PHONE) as page:
        page.wait_for_selector("#board[data-version]")
        assert_shows_weights(page, "#means-legend", path)
        expect(page.locator("#means-note")).to_contain_text("after round 4")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
