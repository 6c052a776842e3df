"""The JSON API, against the export."""

import io
import json
import sqlite3
from contextlib import closing

import httpx
import pandas as pd
import pytest

import hushbeat
from hushbeat_releases.export import write_json
from hushbeat_releases.store import Store
from hushbeat_services.dashboard import limits, source
from support.browser import release, served
from support.plans import DAY_ONE, make_lock

DAY = 86_400


def export(store, *arguments, **options):
    file = io.BytesIO()
    write_json([hushbeat.read_releases(store, *arguments, **options)], file)
    return json.loads(file.getvalue())


def pages(api, **parameters):
    page = api.get("series", params=parameters).json()
    yield page["rows"]
    while page["next"]:
        page = api.get("series", params={**parameters, "cursor": page["next"]}).json()
        yield page["rows"]


@pytest.mark.parametrize(
    ("view", "since", "until", "limit"),
    [
        ("window", "2026-03-09T19:00Z", "2026-03-10T01:00Z", 400),
        ("window", "2026-03-10T11:20Z", "2027-01-01", 50),
        ("to-date", "2026-03-10T09:00Z", "2026-03-10T11:00Z", 700),
        ("trailing:1h", "2026-03-09T23:00Z", "2026-03-10T02:00Z", 400),
        ("every:1d", "2026-01-01", "2027-01-01", 300),
    ],
)
@pytest.mark.slow
def test_pages_add_up_to_the_export(api, varied_store, view, since, until, limit):
    found = list(pages(api, view=view, since=since, until=until, limit=limit))
    assert len(found) > 1
    assert max(map(len, found)) <= limit
    whole = export(varied_store, view, since=since, until=until)
    assert [row for page in found for row in page] == whole


def test_filters_take_names_as_text(api, varied_store):
    for cohort in ["", *api.get("plan").json()["cohorts"]]:
        wanted = {"cohort": cohort, "since": "2026-03-10T09:00Z", "revision": 0}
        (rows,) = pages(api, statistic="mean_bpm", **wanted)
        assert len(rows) == 12
        assert rows == [r for r in export(varied_store, **wanted) if r["statistic"] == "mean_bpm"]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("series?view=hourly", "not a view"),
        ("series?view=trailing:7m", "does not fit the windows"),
        ("series?cohort=c", "no cohort 'c'"),
        ("series?statistic=pulse", "no statistic 'pulse'"),
        ("series?since=yesterday", "not a time"),
        ("series?since=2026-03-02&until=2026-03-01", "span is empty"),
        ("series?cursor=next", "not a cursor"),
        ("board?range=0s", "range is empty"),
        ("board?range=long", "not a duration"),
        ("board.csv?since=1970-01-01", "over 600,000 windows"),
        ("flags?until=9999-01-01", "out of range"),
    ],
)
def test_a_mistake_is_explained(api, query, cause):
    response = api.get(query)
    assert response.status_code == 400
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    "query",
    [
        "until=1970-01-01",
        "until=2001-01-01&view=to-date",
        "since=2100-01-01",
        "range=1s",
        "range=999999999d",
        "range=all&view=trailing:366d",
        "view=every:366d",
        "since=2026-03-09T21:00Z&until=2026-03-09T22:00Z",
    ],
)
def test_odd_spans_still_give_a_board(api, query):
    assert api.get(f"board?{query}").json()["truth"] is None
    assert api.get(f"board.csv?{query}").status_code == 200


def test_it_is_described_limited_and_read_only(api, varied_url):
    paths = api.get(f"{varied_url}openapi.json").json()["paths"]
    assert {"/healthz", "/api/v1/series", "/api/v1/status"} < set(paths)
    assert {method for path in paths.values() for method in path} == {"get"}
    most = api.get("plan").json()["limits"]["page_rows"]
    assert api.get("series", params={"limit": most + 1}).status_code == 422
    assert api.post("series").status_code == 405
    assert api.get(f"{varied_url}docs").status_code == 404
    assert api.get(f"{varied_url}static/..%2Fapp.py").status_code == 404


def test_the_plan_says_what_each_statistic_measures(api):
    plan = api.get("plan").json()
    (question,) = plan["questions"]
    records = {record["name"]: record for record in question["statistic_records"]}
    assert list(records) == question["statistics"]
    assert (records["mean_bpm"]["measure"], records["mean_bpm"]["unit"]) == ("mean", "bpm")
    assert records["share_zone_60_100"]["between"] == [60, 100]
    assert records["p95_bpm"]["level"] == 0.95
    assert (question["kind"], question["featured"]) == ("heart-rate", True)
    assert plan["flags"]["smallest_change_bpm"] == 1
    assert plan["limits"]["numbers"] == 100_000_000


def test_scripts_are_compressed_and_cached_under_a_strict_policy(api, varied_url):
    script = api.get(f"{varied_url}static/plotly.min.js")
    assert script.num_bytes_downloaded < len(script.content) / 2
    again = api.get(script.url, headers={"if-none-match": script.headers["etag"]})
    assert again.status_code == 304
    policy = api.get(varied_url).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.slow
def test_a_long_range_reads_no_single_windows(tmp_path):
    with Store.create(tmp_path / "store.db", make_lock()) as store:
        store.begin(DAY_ONE)
        release(store, DAY_ONE + 200 * DAY)
    daily = export(store.address, "every:1d", cohort="a")
    # Without the leaves of all but the last month, only coarser nodes can give the answer.
    with closing(sqlite3.connect(store.address, isolation_level=None)) as database:
        for (name,) in list(
            database.execute("SELECT name FROM sqlite_master WHERE type='trigger'")
        ):
            database.execute(f"DROP TRIGGER {name}")
        database.execute("DELETE FROM nodes WHERE level=0 AND span_start<?", [DAY_ONE + 170 * DAY])
    with served(store.address) as url, httpx.Client(base_url=url, trust_env=False) as client:
        board = client.get("api/v1/board?range=all&cohort=a").json()
        damaged = client.get("api/v1/board?until=2026-03-05")
    assert board["view"] == "every:1d"
    (means,) = (s for s in board["series"] if (s["cohort"], s["statistic"]) == ("a", "mean_bpm"))
    assert means["value"] == [row["value"] for row in daily if row["statistic"] == "mean_bpm"]
    assert damaged.status_code == 503
    assert tmp_path.name not in damaged.text


@pytest.mark.parametrize("view", ["trailing:1d", "to-date"])
def test_a_long_range_thins_a_view_and_keeps_its_rows(api, varied_store, view):
    query = {"view": view, "range": "all"}
    board = api.get("board", params=query).json()
    assert (board["view"], board["step_seconds"]) == (view, 3600)
    rows = export(varied_store, view, cohort="", statistic="mean_bpm")
    hourly = [(r["window_start"], r["value"]) for r in rows if r["window_end"].endswith(":00:00Z")]
    (means,) = (s for s in board["series"] if (s["cohort"], s["statistic"]) == ("", "mean_bpm"))
    assert means["value"] == [value for _, value in hourly] != []
    saved = pd.read_csv(io.BytesIO(api.get("board.csv", params=query).content), comment="#")
    own = saved[saved.cohort.isna() & (saved.statistic == "mean_bpm")]
    assert list(own.window_start) == [start for start, _ in hourly]


def test_a_short_range_of_long_blocks_reaches_back_to_a_whole_one(api):
    board = api.get("board?view=every:1d&range=6h&until=2026-03-09T12:00Z").json()
    assert (board["ends"], board["partial_blocks"]) == ([DAY_ONE + 9 * DAY], [])
    board = api.get("board?view=every:1d&range=6h").json()
    assert (board["since"], board["ends"]) == (DAY_ONE + 8 * DAY, [DAY_ONE + 9 * DAY])
    assert board["partial_blocks"] == [[DAY_ONE + 9 * DAY, DAY_ONE + 10 * DAY]]


def test_the_download_explains_its_columns(api):
    for name, fleet in (("", "An empty cohort"), ("all", "The cohort all")):
        lines = api.get("board.csv", params={"fleet_name": name}).text.splitlines()
        notes = " ".join(line for line in lines if line.startswith("#"))
        assert f"{fleet} is the whole fleet" in notes
        assert "low and high are the ends of the value's 95% interval" in notes


def test_a_postgres_store_is_served_alike(postgres_url):
    with Store.create(postgres_url, make_lock()) as store:
        store.begin(DAY_ONE)
        release(store, DAY_ONE + 3600)
    with served(postgres_url) as url, httpx.Client(base_url=url, trust_env=False) as client:
        assert client.get("api/v1/series").json()["rows"] == export(postgres_url) != []
        assert len(client.get("api/v1/board").json()["ends"]) == 4


def test_health_follows_the_store_and_readers_never_learn_its_address(tmp_path, caplog):
    path = tmp_path / "secret-place.db"
    Store.create(path, make_lock()).close()
    with served(path) as url, httpx.Client(base_url=url, trust_env=False) as client:
        answers = [
            client.get(f"api/v1/{n}") for n in ("plan", "status", "series", "board", "flags")
        ]
        assert {answer.status_code for answer in (*answers, client.get("healthz"))} == {200}
        with closing(sqlite3.connect(path)) as database:
            database.execute("ALTER TABLE progress RENAME TO elsewhere")
        answers.append(client.get("healthz"))
    assert answers[-1].status_code == 503
    assert not any("secret-place" in answer.text for answer in answers)
    assert "secret-place" in caplog.text


def test_the_fleet_can_be_named(api, varied_store):
    wanted = {"cohort": "all", "since": "2026-03-10T11:00Z", "fleet_name": "all"}
    (rows,) = pages(api, **wanted)
    assert rows == export(varied_store, **wanted) != []
    download = pd.read_csv(io.BytesIO(api.get("board.csv?fleet_name=all").content), comment="#")
    assert "all" in set(download.cohort)
    assert download.cohort.notna().all()
    for path in ("series", "board.csv"):
        refusal = api.get(path, params={"fleet_name": "=1+1"})
        assert (refusal.status_code, "name of a cohort" in refusal.text) == (400, True)


@pytest.mark.slow
def test_a_read_past_the_limit_is_refused_unread_and_pages_shrink_to_fit(tmp_path, monkeypatch):
    with Store.create(tmp_path / "store.db", make_lock()) as store:
        store.begin(DAY_ONE)
        release(store, DAY_ONE + 30 * DAY)
    # A cohort's 20 days are about 8,500 numbers.
    monkeypatch.setattr(limits, "MAX_NUMBERS", 12_000)
    last = "view=trailing:20d&since=2026-03-30T23:45Z"
    with (
        served(store.address) as url,
        httpx.Client(base_url=f"{url}api/v1/", trust_env=False, timeout=60) as api,
    ):
        with monkeypatch.context() as unread:
            unread.delattr(Store, "scan")
            for query in ("series?", "series?cohort=&", "board?", "board.csv?cohort=a&"):
                refusal = api.get(query + last)
                assert refusal.status_code == 400
                assert "over 12,000 stored numbers" in refusal.json()["detail"]
        assert len(api.get(f"series?cohort=a&{last}").json()["rows"]) == 2
        assert api.get("board?range=all&view=every:1d").status_code == 200
        too_long_to_thin = api.get("board?range=all&view=trailing:1d").json()
        assert too_long_to_thin["view"] == "every:1d"
        found = list(pages(api, cohort="", limit=20_000))
    assert len(found) > 1
    assert [row for page in found for row in page] == export(store.address, cohort="")


def test_a_store_that_is_deleted_and_made_again_is_followed(tmp_path, monkeypatch):
    def make(hours, **changes):
        with Store.create(tmp_path / "store.db", make_lock(**changes)) as store:
            store.begin(DAY_ONE)
            release(store, DAY_ONE + hours * 3600)

    monkeypatch.setattr(source, "_FRESH_SECONDS", -1)
    make(1)
    with (
        served(tmp_path / "store.db") as url,
        httpx.Client(base_url=f"{url}api/v1/", trust_env=False, timeout=60) as api,
    ):
        for hours, cohorts in ((1, ["a", "b"]), (2, ["x"])):
            before = api.get("board").json()
            (tmp_path / "store.db").unlink()
            assert api.get("status").status_code == api.get(f"{url}healthz").status_code == 503
            make(hours, cohorts=cohorts)
            assert api.get(f"{url}healthz").status_code == 200
            assert api.get("plan").json()["cohorts"] == cohorts
            assert api.get("series").json()["rows"] == export(tmp_path / "store.db")
            assert api.get("board").json()["series"] != before["series"]
