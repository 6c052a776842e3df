"""What the real job counts of what gateways acknowledged, under abuse, replicas and kills."""

import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle
from threading import Event, Lock

import pytest

import hushbeat
from hushbeat.broker import free_port
from hushbeat_core.times import format_time
from hushbeat_pipelines import metrics
from hushbeat_releases.store import Store
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Cursor
from support.gateway import Site, forked, make_report, reports_in, send
from support.kafka import read_to_end
from support.plans import DAY_ONE, make_lock
from support.processes import wait_for
from support.secure import SECURE, SecureTrial

pytestmark = pytest.mark.slow

QUOTA, HOUR = 4, 3600
LOCK = make_lock(
    time__period="1h",
    time__revisions=["1h"],
    device__reports_per_period=QUOTA,
    heart_rate__range_bpm=[60, 70],
)


@pytest.fixture(scope="module")
def issuing(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("issuer"), LOCK)
    site.now = int(time.time())
    site.period = LOCK.plan.time.period_start(site.now)
    with site.http, site.issuer():
        site.token_key = site.token_keys(LOCK)[site.period]
        yield site


@pytest.fixture(scope="module")
def fleet(issuing):
    """Reports, each with its token. Every test spends them in a new store."""

    def admitted(number):
        _, token = issuing.ask(f"{number // QUOTA}", LOCK, issuing.period, key=issuing.token_key)
        return make_report(LOCK, issuing.now), token

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(admitted, range(240)))


@pytest.fixture
def site(issuing, tmp_path):
    site = Site(tmp_path, LOCK)
    site.issuer_url, site.now, site.period = issuing.issuer_url, issuing.now, issuing.period
    with site.http:
        yield site


def copy_log(log, address, period):
    """The job runs on a copy of the log with the same arrival times, which ends without a wait."""
    records, copy = sorted(read_to_end(open_log(log).reader(Cursor(0)))), open_log(address)
    copy.prepare(replay=True, keep_seconds=0)
    writer = copy.writer()
    writer.mark(1000 * period)
    writer.append([value for _, value in records], [arrival for arrival, _ in records])
    writer.seal(period + HOUR)


def counted(site):
    copy, store = str(site.folder / "copy"), site.folder / "releases.db"
    copy_log(site.logs[0], copy, site.period)
    Store.create(store, LOCK).close()
    before = Counter(metrics.outcomes())
    hushbeat.run(site.plans[0], log=copy, store=store, replay=True, since=site.period)
    outcomes = Counter(metrics.outcomes()) - before
    assert set(outcomes) <= {"counted", "duplicate"}
    return outcomes["counted"]


class Load:
    """Devices that each try until they are acknowledged, and never again."""

    def __init__(self, url, fleet):
        self.acknowledged, self.answers, self._over = [], [], Event()
        self._url, self._pool = url, ThreadPoolExecutor(24)
        self._fleet, self._turn, self._kills = iter(fleet), Lock(), {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._over.set()
        self._pool.shutdown()

    def add(self, devices):
        for _, pair in zip(range(devices), self._fleet, strict=False):
            self._pool.submit(self._deliver, *pair)

    def kill_amid(self, devices, kill):
        """The device with the 30th new answer calls `kill`, so the others are still at work."""
        with self._turn:
            self._kills[goal := len(self.acknowledged) + 30] = kill
        self.add(devices)
        wait_for(lambda: goal not in self._kills, "the kill", 300)

    def wait(self, goal):
        wait_for(lambda: len(self.acknowledged) >= goal, f"{goal} acknowledgements", 300)

    def _deliver(self, report, token):
        while not self._over.is_set():
            self.answers.append(status := send(self._url, report, token))
            if status == 204:
                with self._turn:
                    self.acknowledged.append(report)
                    if kill := self._kills.get(len(self.acknowledged)):
                        kill()
                        del self._kills[len(self.acknowledged)]
                return
            self._over.wait(0.2)


def test_one_account_that_tries_5000_reports_has_the_plans_number_counted(site, issuing):
    def ask(_):
        return issuing.ask("greedy", LOCK, site.period, key=issuing.token_key)[1]

    with site.gateway() as (url, _), ThreadPoolExecutor(40) as pool:
        given = [token for token in pool.map(ask, range(40)) if token]
        forged = [replace(token, nonce=os.urandom(32)) for token in given]
        reports = [make_report(LOCK, site.now) for _ in range(5000)]
        statuses = Counter(pool.map(send, cycle([url]), reports, cycle([*given, *forged, None])))
    assert statuses == {204: QUOTA, 401: 5000 - QUOTA}
    assert counted(site) == QUOTA


def test_replicas_share_quotas_keys_and_spent_tokens(postgres, site, fleet, tmp_path):
    site.gateway_store = postgres.create_database()
    with ExitStack() as stack, ThreadPoolExecutor(24) as pool:
        starts = pool.map(lambda _: stack.enter_context(site.gateway()), range(2))
        urls = [gateway.url for gateway in starts]

        # Each token is offered to both at once, on different reports.
        rivals = [make_report(LOCK, site.now) for _ in fleet[:60]]
        tries = [
            [(urls[0], report, token), (urls[1], rival, token)]
            for (report, token), rival in zip(fleet, rivals, strict=False)
        ]
        answers = [[pool.submit(send, *one) for one in pair] for pair in tries]
        statuses = [[one.result() for one in pair] for pair in answers]
        assert [sorted(pair) for pair in statuses] == [[204, 401]] * 60

        # The other replica gives each the same answer.
        swapped = [
            (url, *one[1:]) for pair in tries for url, one in zip(urls[::-1], pair, strict=True)
        ]
        assert list(pool.map(lambda one: send(*one), swapped)) == [s for p in statuses for s in p]
    assert counted(site) == 60

    url = postgres.create_database()
    sites = [Site(tmp_path / name, LOCK, issuer_store=url) for name in "ab"]
    with ExitStack() as stack, ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda one: stack.enter_context(one.issuer()), sites))
        assert sites[0].token_keys(LOCK)[site.period] == sites[1].token_keys(LOCK)[site.period]
        given = pool.map(lambda one: one.ask("kim", LOCK, site.period)[0].status_code, sites * 8)
        assert Counter(given) == {200: QUOTA, 429: 16 - QUOTA}
        sites[0].catch_up()


def deliver_through_kills(site, fleet, rival):
    """`rival` is a report with no token of its own."""
    arguments = site.gateway_arguments("--port", port := free_port(), "--hold-seconds", 0.05)
    with Load(f"http://127.0.0.1:{port}/", fleet) as load:
        for _ in range(2):
            with forked(*arguments) as gateway:
                load.kill_amid(len(fleet) // 2, gateway.process.kill)
            assert set(load.acknowledged) <= set(reports_in(site.logs[0], site.locks[0]))
            assert len(load.acknowledged) < len(fleet)
        with forked(*arguments) as gateway:
            load.wait(len(fleet))
            assert send(gateway.url, rival, fleet[0][1]) == 401
    assert set(load.answers) == {204, None}


def test_every_acknowledged_report_counts_once_though_the_gateway_is_killed(site, fleet):
    deliver_through_kills(site, fleet, make_report(LOCK, site.now))
    assert counted(site) == len(fleet)


def test_two_aggregators_count_each_accounts_quota_once_though_the_gateway_is_killed(tmp_path):
    trial = SecureTrial(tmp_path / "trial", {**SECURE, "device": {"reports_per_period": QUOTA}})
    now, accounts = int(time.time()), [f"account {number}" for number in range(40)]
    lock, site = trial.lock, Site(tmp_path, trial.lock)
    period, window = lock.plan.time.period_start(now), (now - DAY_ONE) // lock.plan.time.window
    *reports, one_more = trial.reports([0] * (QUOTA * len(accounts) + 1), window)
    with site.http, site.issuer(), ThreadPoolExecutor(8) as pool:
        key = site.token_keys(lock)[period]
        asked = pool.map(
            lambda who: site.ask(who, lock, period, key=key)[1], accounts * (QUOTA + 1)
        )
        fleet = list(zip(reports, filter(None, asked), strict=True))
        deliver_through_kills(site, fleet, one_more)
    copy_log(site.logs[0], trial.log, period)
    with trial.helper("--replay", "--since", format_time(period), replay=False):
        outcomes = trial.run(since=period)
    assert outcomes["counted"] == QUOTA * len(accounts)
    assert set(outcomes) <= {"counted", "duplicate"}


def test_every_acknowledged_report_counts_once_though_the_broker_is_killed(
    broker, kafka_log, site, fleet
):
    site.logs = [kafka_log]
    with forked(*site.gateway_arguments()) as gateway, Load(gateway.url, fleet) as load:
        load.kill_amid(160, broker.kill)
        try:
            load.add(80)
            assert site.http.get(f"{gateway.url}healthz").status_code == 200
            assert len(load.acknowledged) <= 160
        finally:
            broker.start()
        load.wait(len(fleet))
    assert set(load.answers) <= {204, 503}
    assert counted(site) == len(fleet)
