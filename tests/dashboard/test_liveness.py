"""What the page says when its figures are not current: a lost server, a demo's store."""

import time

from playwright.sync_api import expect

from hushbeat_releases.store import Store
from hushbeat_services.dashboard.source import Simulated
from support.browser import after, release, traces
from support.plans import make_lock

DAY = 86_400


def test_no_figure_stays_under_a_new_label_while_the_server_is_away_or_hangs(tab, varied_store):
    with tab.visit(varied_store, expect_errors=True) as page:
        banner = page.locator("#notices")
        page.wait_for_selector("#board[data-version]")
        page.context.set_offline(True)
        expect(banner).to_contain_text("does not answer")
        page.locator("footer").scroll_into_view_if_needed()
        expect(banner).to_be_in_viewport()
        light = traces(page, "#means", "final", cohort="")[0]["line"]["color"]
        after(page, lambda: page.select_option("#theme", "dark"))
        assert traces(page, "#means", "final", cohort="")[0]["line"]["color"] != light
        page.select_option("#cohort", "=1+1")
        assert page.is_hidden("#board")
        assert page.get_attribute("#download", "href") is None
        page.context.set_offline(False)
        expect(page.locator(".lead h2")).to_contain_text("=1+1")
        expect(banner).not_to_contain_text("Not updating")
        assert page.is_visible("#means")

        page.route("**/api/v1/status", lambda route: route.fulfill(status=500, body="Error"))
        expect(banner).to_contain_text("server failed")
        page.unroute("**/api/v1/status")
        expect(banner).not_to_contain_text("Not updating")

        page.route("**/api/v1/**", lambda _: None)
        page.select_option("#cohort", "")
        expect(page.locator("#board")).to_have_css("opacity", "0")
        expect(banner).to_contain_text("slow to answer")
        assert page.is_hidden("#board")


def test_a_page_follows_its_address_from_a_demo_to_the_store_that_it_left(tab, tmp_path):
    today = int(time.time()) // DAY * DAY
    with Store.create(tmp_path / "store.db", make_lock(time__window="6h")) as store:
        store.begin(today)
        release(store, today + 3 * DAY)
    demo = Simulated(lambda: today + 3 * DAY, lambda *_: 70.0, lambda: True)
    with tab.visit(store.address, "?truth=1", simulated=demo, expect_errors=True) as page:
        expect(page.locator("#pulse.live")).to_contain_text("Live simulation")
        assert page.is_visible("#truth")
        tab.serve(store.address)
        expect(page.locator("#notices")).to_contain_text("reach into the future")
        expect(page.locator("#pulse.live")).to_have_count(0)
        expect(page.locator("#truth")).to_be_hidden()
