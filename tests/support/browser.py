"""The dashboard in real Chromium, over stores that are quick to make."""

import json
import shutil
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from starlette.responses import HTMLResponse

from hushbeat_releases.chain import Chain
from hushbeat_releases.store import Level
from hushbeat_services.dashboard.access import Access
from hushbeat_services.dashboard.app import create_app
from hushbeat_services.server import listen, serving

# Chromium heeds only the last such list, so this repeats what matters of Playwright's own.
_UNWANTED_FEATURES = [
    *("AimEnabled", "HttpsUpgrades", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying"),
    *("DestroyProfileOnBrowserClose", "OptimizationHints", "PaintHolding", "PreconnectToSearch"),
    # Each window would render these unseen, which takes longer than the dashboard does.
    *("PreloadTopChromeWebUI", "WebUIOmniboxAimPopup", "WebUIOmniboxPopup"),
]
_DESKTOP = {"width": 1440, "height": 900}


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        switches = ["--disable-gpu", f"--disable-features={','.join(_UNWANTED_FEATURES)}"]
        browser = playwright.chromium.launch(executable_path=program, args=switches)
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


class _Watched:
    """A new page, and what it has done wrong."""

    def __init__(self, context):
        self.page = page = context.new_page()
        self._faults, self._errors, self._requests = faults, errors, requests = [], [], []
        page.set_default_timeout(60_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda note: note.type == "error" and errors.append(note.text))

    def load(self, url):
        for seen in (self._faults, self._errors, self._requests):
            seen.clear()
        self.page.goto(url)
        self.page.wait_for_selector("#trust:visible")

    @contextmanager
    def checked(self, url, expect_errors):
        try:
            yield self.page
        finally:
            assert not self._faults, self._faults
            assert expect_errors or not self._errors, self._errors
        assert [one for one in self._requests if not one.startswith(url.partition("?")[0])] == []


@contextmanager
def visit(browser, url, *, expect_errors=False, **options):
    """A page that must show no console error or dialog, and ask no other server for anything."""
    with browser.new_context(**{"viewport": _DESKTOP, "locale": "en-GB", **options}) as context:
        watched = _Watched(context)
        with watched.checked(url, expect_errors) as page:
            watched.load(url)
            yield page


class Tab:
    """One page and one address for any number of stores, in turn.

    Chromium compiles Plotly once for each page and address, and that is most of a first load.
    """

    def __init__(self, browser):
        self._open, self._chain = ExitStack(), ExitStack()
        self._app = self._kept = None
        listener = self._open.enter_context(listen("127.0.0.1", 0))
        self._open.enter_context(self._chain)
        self.url = self._open.enter_context(serving(self._answer(), listener))
        context = self._open.enter_context(browser.new_context(viewport=_DESKTOP, locale="en-GB"))
        self._watched = _Watched(context)
        self._devtools = context.new_cdp_session(self._watched.page)

    def close(self):
        self._open.close()

    def _answer(self):
        blank = HTMLResponse('<link rel="icon" href="data:,">')

        async def answer(scope, receive, send):
            await (blank if scope["path"] == "/blank" else self._app)(scope, receive, send)

        return answer

    def serve(self, address, simulated=None):
        """From now on the address is this store's, or this list's."""
        with self._chain.pop_all():
            chain = self._chain.enter_context(Chain.open(address))
            self._app = create_app(chain, Access(), simulated)

    @contextmanager
    def visit(
        self,
        address,
        query="",
        *,
        simulated=None,
        expect_errors=False,
        timezone_id="UTC",
        viewport=_DESKTOP,
        keep=False,
    ):
        """As `visit`. With `keep`, the next such visit finds the page as this one leaves it."""
        page, wanted = self._watched.page, (address, query, timezone_id, viewport)
        if not (keep and self._kept == wanted):
            self.leave()
        kept, self._kept = self._kept, None
        try:
            with self._watched.checked(self.url, expect_errors):
                if not kept:
                    self.serve(address, simulated)
                    page.set_viewport_size(viewport)
                    self._devtools.send(
                        "Emulation.setTimezoneOverride", {"timezoneId": timezone_id}
                    )
                    self._watched.load(self.url + query)
                    self._devtools.send("Page.resetNavigationHistory")
                yield page
            self._kept = wanted if keep else None
        finally:
            if not self._kept:
                self._clear()

    def leave(self):
        """Ends a visit that was kept."""
        if self._kept:
            self._kept = None
            self._clear()

    def _clear(self):
        page = self._watched.page
        page.context.set_offline(False)
        page.goto(f"{self.url}blank")
        page.unroute_all(behavior="ignoreErrors")
        page.mouse.move(0, 0)


def traces(page, chart, role, **meta):
    """The Plotly traces in the charts under a selector that play that role."""
    # Playwright passes one text far faster than many numbers.
    script = """(plots, role) => JSON.stringify(
        plots.flatMap((one) => one.data).filter((trace) => trace.meta.role === role))"""
    drawn = json.loads(page.eval_on_selector_all(f"{chart} .plot", script, role))
    return [trace for trace in drawn if meta.items() <= trace["meta"].items()]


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
