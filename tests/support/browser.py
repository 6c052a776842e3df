"""The dashboard in real Chromium, over stores that are quick to make."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from hushbeat_releases.chain import Chain
from hushbeat_releases.store import Level
from hushbeat_services.dashboard.access import Access
from hushbeat_services.dashboard.app import create_app
from hushbeat_services.server import listen, serving


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield browser
        browser.close()


@contextmanager
def served(address, access=None, simulated=None, port=0):
    """The URL of a dashboard on a free loopback port, for one store or a list of them."""
    with (
        Chain.open(address) as chain,
        listen("127.0.0.1", port) as listener,
        serving(create_app(chain, access or Access(), simulated), listener) as url,
    ):
        yield url


@contextmanager
def visit(browser, url, *, expect_errors=False, **options):
    """A page that must show no console error or dialog, and ask no other server for anything."""
    options = {"viewport": {"width": 1440, "height": 900}, "locale": "en-GB", **options}
    with browser.new_context(**options) as context:
        page, faults, requests = context.new_page(), [], []
        page.set_default_timeout(60_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        if not expect_errors:
            page.on("console", lambda note: note.type == "error" and faults.append(note.text))
        try:
            page.goto(url)
            page.wait_for_selector("#trust:visible")
            yield page
        finally:
            assert not faults, faults
        assert [seen for seen in requests if not seen.startswith(url.partition("?")[0])] == []


def traces(page, chart, role, **meta):
    """The Plotly traces in the charts under a selector that play that role."""
    drawn = page.eval_on_selector_all(f"{chart} .plot", "plots => plots.flatMap(one => one.data)")
    return [trace for trace in drawn if {"role": role, **meta}.items() <= trace["meta"].items()]


def after(page, action):
    """Do it, and wait until the charts are drawn again."""
    page.eval_on_selector("#board", "board => delete board.dataset.version")
    action()
    page.wait_for_selector("#board[data-version]")


def x_range(page, chart="#means"):
    return page.eval_on_selector(f"{chart} .plot", "plot => plot.layout.xaxis.range")


def release(
    store, until, *, revisions=None, reports=lambda start, cohort: 3000, seed=None, features=()
):
    """Release every series, or those of some revisions, as if typical reports had come in time.

    `features` gives, by a question's number, each cohort's mean features in place of the typical.
    """
    lock, random = store.lock, np.random.default_rng(seed)
    time, cohorts = lock.plan.time, range(len(lock.plan.cohorts))
    for (number, revision), start in store.progress().next_span.items():
        span, typical = (
            lock.span_seconds(number),
            lock.questions[number].reference.typical_features(),
        )
        while (revisions is None or revision in revisions) and start + span <= until:
            first = time.period_start(start)
            end = min(time.floor(until, span), first + time.period)
            counts = [
                [reports(at, c) * (revision == 0) for c in cohorts]
                for at in range(first, end, span)
            ]
            sums = np.array(counts)[:, :, None] * dict(features).get(number, typical)
            leaves = sums.reshape(len(counts), -1).astype(np.int64)
            levels = []
            for level, due, sums in lock.strategy_of(number).nodes(leaves, (start - first) // span):
                noise = random.normal(0, lock.noise_scales[number][level], sums.shape)
                levels.append(Level(level, first + due * span, (sums + noise).round()))
            store.write((number, revision), start, end, levels)
            start = end
