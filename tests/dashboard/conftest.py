"""One store that has every state of a window, and one browser, for all of these tests."""

from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

from hushbeat_releases.store import Store
from support.browser import Tab, chromium, release, served
from support.plans import DAY_ONE, make_lock

HOUR = 3600
expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def varied_store(tmp_path_factory):
    """Ten days. Counted from the last one's start, hours -4 to 0 are missing, 3 to 5 have no
    reports, 7 to 9 have none from `=1+1`, and 10 to 12, the newest, are provisional."""
    lock = make_lock(
        name='"><script>alert(2)</script>',
        cohorts=["<img src=x onerror=alert(1)>", "=1+1", "Zürich, 65+", "'; DROP TABLE nodes;%{x}"],
        time__revisions=["2h"],
        heart_rate__zone_edges_bpm=[60, 100, 140],
        heart_rate__statistics=["mean_bpm", "share_worn", "zones", "histogram", "quantiles"],
        heart_rate__histogram_bins=8,
    )
    path, today = tmp_path_factory.mktemp("varied") / "store.db", DAY_ONE + 9 * 24 * HOUR

    def reports(start, cohort):
        hour = (start - today) // HOUR
        return 0 if hour in (3, 4) or (cohort == 1 and hour in (7, 8)) else 5000

    with Store.create(path, lock) as store:
        store.begin(DAY_ONE)
        release(store, today - 4 * HOUR)
        store.skip(today, "restored store")
        release(store, today + 10 * HOUR, reports=reports)
        release(store, today + 12 * HOUR, revisions=[0], reports=reports)
    return path


@pytest.fixture(scope="module")
def varied_url(varied_store):
    with served(varied_store) as url:
        yield url


@pytest.fixture(scope="module")
def api(varied_url):
    with httpx.Client(base_url=f"{varied_url}api/v1/", trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="package")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="package")
def shared_tab(browser):
    with closing(Tab(browser)) as tab:
        yield tab


@pytest.fixture(scope="module")
def tab(shared_tab):
    yield shared_tab
    shared_tab.leave()
