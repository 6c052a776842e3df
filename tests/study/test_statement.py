"""The statement for an ethics board: its figures, its length in print, and users' text."""

import html
import json
import math
import re

import pytest
from scipy.stats import norm

import hushbeat
from hushbeat_privacy.beliefs import highest_belief, loss_bound
from support import commands
from support.browser import chromium
from support.learning import LEARNING
from support.plans import DAILY, ELEVATED, RESTING, write_plan
from support.secure import KEYS

SCRIPT = "<script>alert(1)</script>&amp;<img src=x>"
CAPPED = {
    "version": 2,
    "time__window": "30d",
    "time__period": "90d",
    "time__origin": "2026-03-01",
    "device__lifetime_epsilon": 8,
    "release__lifetime_epsilon": 1.5,
}
SECURE = {"version": 2, "time__window": "1d", "secure": KEYS, "device": {"reports_per_period": 1}}
LONG = "wide words " * 6
CROWDED = {
    **DAILY,
    "name": SCRIPT + "W" * 55,
    "cohorts": [SCRIPT, *(f"{LONG}{n}" for n in range(200))],
    "time__clock": "local",
    "secure": KEYS,
    "signals": {f"s{n}": {"title": f"<b>{LONG}{n}", "unit": "</li>"} for n in range(31)},
    "question": [ELEVATED, *({**RESTING, "name": f"q{n}", "signal": f"s{n}"} for n in range(31))],
}


def statement(folder, changes, **options):
    plan = write_plan(folder / "plan.toml", **changes)
    hushbeat.write_statement(plan, folder / "page.html", **options)
    return words_of(folder / "page.html")


def words_of(path):
    text = re.sub(r"</?span[^>]*>", "", path.read_text("utf-8").partition("<body>")[2])
    return html.unescape(re.sub(r"(<[^>]+>)+", "|", text))


def test_a_capped_plan_is_described_up_to_its_caps(tmp_path):
    words = statement(tmp_path, CAPPED)
    assert "the plan in plan.toml, as it is written, over 180 days from 2026-03-01" in words
    assert "|The operator|their readings|8|97%|99.97%|" in words
    assert "at most 2 in 180 days" in words and "on time, they end on 2026-08-28" in words
    assert "Draft" in words
    lock = hushbeat.init(tmp_path / "plan.toml", tmp_path / "store.db")
    final = statement(tmp_path, CAPPED, duration="900d")
    assert lock.fingerprint in final and "Draft" not in final
    assert "|The operator|their readings|8|" in final


def test_a_plan_with_no_end_gets_no_comfort(tmp_path):
    words = statement(tmp_path, {})
    assert "sets no end" in words and "no meaningful guarantee" in words
    assert "|whether they took part|26.75|100%|100%|" in words
    assert "|their readings|1,460|" in words
    month = statement(tmp_path, {}, duration="30d")
    assert "|whether they took part|6.2|" in month and "|their readings|120|" in month


@pytest.mark.parametrize(
    ("changes", "duration", "warned"),
    [
        ({}, "30d", True),
        (CAPPED, "90d", True),
        (CAPPED, None, False),
        ({"release__lifetime_epsilon": 6.2}, None, True),
        ({"device__lifetime_epsilon": 8}, "30d", False),
        ({**SECURE, "release__lifetime_epsilon": 6.2}, None, False),
    ],
)
def test_it_says_when_only_the_app_keeps_the_figures_true(tmp_path, changes, duration, warned):
    assert ("does not itself stop" in statement(tmp_path, changes, duration=duration)) == warned


def test_periods_from_1970_count_the_one_in_which_a_study_starts(tmp_path):
    changes = {"time__window": "30d", "time__period": "90d"}
    assert "|The operator|their readings|12|" in statement(tmp_path, changes, duration="180d")


def test_a_secure_plan_says_what_collusion_costs(tmp_path):
    words = statement(tmp_path, SECURE, duration="1d")
    assert "|One organisation|their readings|2.08|" in words
    assert "|Both together|their readings|no limit|" in words
    assert "your reports could be read." in words and "device adds random noise" not in words
    noisy = statement(tmp_path, {**SECURE, "device": {"epsilon_per_period": 20}}, duration="2d")
    assert "|Both together|their readings|40|" in noisy


def test_a_models_look_back_counts_twice_and_is_kept(tmp_path):
    words = statement(tmp_path, LEARNING, duration="30d")
    assert "the hour before its window, so one reading can shape the reports of 2 periods" in words
    assert "Those of the last hour stay even after the study" in words


def test_beliefs_follow_bayes_and_the_gaussians_own_tail():
    assert highest_belief(0.5, math.log(3)) == pytest.approx(0.75)
    assert highest_belief(0.01, 1e6) == 1
    for rho in (1e-4, 0.02, 5):
        assert 1e-11 < norm.sf(loss_bound(rho, 1e-8), rho, math.sqrt(2 * rho)) <= 1e-8


def test_it_never_replaces_the_plan(tmp_path):
    plan = write_plan(tmp_path / "plan.toml")
    with pytest.raises(hushbeat.UserError, match="no HTML page"):
        hushbeat.write_statement(plan, plan)
    assert hushbeat.load_plan(plan).name == "test"


@pytest.mark.slow
def test_the_command_says_which_plan_it_describes(tmp_path):
    plan, page = write_plan(tmp_path / "plan.toml"), tmp_path / "page.html"
    arguments = ("plan", plan, "--duration", "4d", "--statement", page)
    assert "not the design that is printed" in commands.hushbeat(*arguments).stderr
    assert "|The operator|their readings|16|" in words_of(page)
    done = commands.hushbeat(*arguments, "--lifetime-epsilon", 3, "--trust", "local", "--json")
    assert "lifetime_epsilon = 3" in json.loads(done.stdout)["plan"]
    assert "best local design" in done.stderr and "best local design" in words_of(page)
    assert "|The operator|their readings|3|" in words_of(page)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.mark.parametrize("changes", [CAPPED, SECURE, CROWDED], ids=["local", "secure", "crowded"])
def test_it_prints_on_two_or_three_sides_and_text_stays_text(browser, tmp_path, changes):
    statement(tmp_path, changes)
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "page.html").as_uri())
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) in (2, 3)
    assert len(requests) == 1 and not page.locator("script, img, p b").count()
    if changes is CROWDED:
        assert page.inner_text("body").count(SCRIPT) == 2 and SCRIPT in page.title()


def test_it_is_not_written_under_the_name_of_a_pdf(tmp_path):
    with pytest.raises(hushbeat.UserError, match="print that to PDF"):
        hushbeat.write_statement(write_plan(tmp_path / "plan.toml"), tmp_path / "board.pdf")
    assert not (tmp_path / "board.pdf").exists()
