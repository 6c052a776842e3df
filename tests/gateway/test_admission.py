"""Which reports a gateway with tokens admits, on a clock that the tests move."""

import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from hushbeat import UserError
from hushbeat.broker import free_port
from hushbeat_privacy.admission import tokens
from hushbeat_services.edge.token_keys import KEPT_SECONDS
from hushbeat_services.gateway import packer
from hushbeat_transport.folder.writer import FolderWriter
from support.gateway import (
    ISSUER_NAME,
    Clock,
    Site,
    make_report,
    read_metrics,
    reports_in,
    send,
)
from support.plans import DAY_ONE, make_lock
from support.processes import wait_for

HOUR, WINDOW = 3600, 900
SHAPE = {"time__period": "1h", "time__revisions": ["30m"], "device__reports_per_period": 2}
LOCK, OTHER = (make_lock(name=name, **SHAPE) for name in ("this", "other"))
NOW = DAY_ONE + WINDOW + 10
ACCOUNTS = map("account {}".format, count())


@pytest.fixture(scope="module")
def issuing(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("issuer"), LOCK, OTHER)
    with site.http, site.issuer(Clock(NOW)):
        yield site


@pytest.fixture
def site(issuing, tmp_path):
    """With the module's issuer, and no gateway yet."""
    site = Site(tmp_path, LOCK, OTHER)
    site.issuer_url, site.jwt = issuing.issuer_url, issuing.jwt
    with site.http:
        yield site


def admitted(site, at=DAY_ONE, lock=LOCK):
    report = make_report(lock, at)
    return report, site.token(next(ACCOUNTS), report)


def test_a_token_admits_one_report_and_the_same_bytes_again_across_restarts(site):
    report, token = admitted(site)
    for _ in range(2):
        with site.gateway(Clock(NOW)):
            assert site.post(report, token).status_code == 204
            assert site.post(make_report(LOCK, DAY_ONE), token).status_code == 401
            assert site.post(report, token).status_code == 204
    assert reports_in(site.logs[0], LOCK) == [report] * 4


def test_a_second_signature_of_one_nonce_is_the_same_token(site):
    key = site.token_keys(LOCK)[DAY_ONE]
    first = tokens.Blinding.draw(key)
    second = replace(tokens.Blinding.draw(key), nonce=first.nonce)
    twins = [site.ask("twins", LOCK, DAY_ONE, blinding)[1] for blinding in (first, second)]
    assert twins[0].authenticator != twins[1].authenticator
    with site.gateway(Clock(NOW)):
        assert [site.post(make_report(LOCK, DAY_ONE), t).status_code for t in twins] == [204, 401]


def test_missing_forged_and_misplaced_tokens_are_refused_with_a_challenge(site):
    report, token = admitted(site)
    of_other_plan, of_next_period = admitted(site, lock=OTHER)[1], admitted(site, DAY_ONE + HOUR)[1]
    wrong = [
        None,
        replace(token, authenticator=os.urandom(256)),
        replace(token, authenticator=b"\xff" * 256),
        replace(token, nonce=os.urandom(32)),
        of_other_plan,
        of_next_period,
        replace(of_other_plan, challenge_digest=token.challenge_digest, key_id=token.key_id),
    ]
    challenge = tokens.Challenge.of_period(ISSUER_NAME, LOCK.digest, DAY_ONE)
    with site.gateway(Clock(NOW), metrics_port=(port := free_port())):
        answers = [site.post(report, one) for one in wrong]
        for header in ("Bearer x", 'PrivateToken token="AAAA"', b'PrivateToken token="\xff"'):
            url = f"{site.gateway_url}reports"
            answers.append(site.http.post(url, content=report, headers={"authorization": header}))
        assert {(one.status_code, one.headers["www-authenticate"]) for one in answers} == {
            (401, challenge.header(site.token_keys(LOCK)[DAY_ONE]))
        }
        assert site.post(report, token).status_code == 204
        metrics = read_metrics(port)
    counted = {
        outcome: metrics[f"hushbeat_gateway_reports_total {outcome}"]
        for outcome in ("no-token", "bad-token", "stored", "full")
    }
    assert counted == {"no-token": 1, "bad-token": 9, "stored": 1, "full": 0}
    left = metrics[f"hushbeat_gateway_token_keys_left_seconds {LOCK.fingerprint} this"]
    assert left == DAY_ONE + 4 * HOUR - NOW
    assert (reports_in(site.logs[0], LOCK), reports_in(site.logs[1], OTHER)) == ([report], [])


def test_a_token_works_from_when_its_report_can_count_until_its_last_revision(site):
    start, clock = DAY_ONE + HOUR, Clock(NOW)
    report, token = admitted(site, start)
    last = start + WINDOW + 1800
    with site.gateway(clock):
        statuses = {}
        for clock.now in (start - 301, start - 300, last - 0.5, last):
            statuses[clock.now] = site.post(report, token).status_code
        assert list(statuses.values()) == [503, 204, 204, 422]
        clock.now = start + HOUR + WINDOW
        assert site.post(make_report(LOCK, start + HOUR), token).status_code == 401
        assert site.post(make_report(LOCK, 2**32), token).status_code == 503
        no_such_question = report[:4] + b"\x09" + report[5:]
        assert site.post(no_such_question, token).status_code == 422


def test_a_failure_between_recording_a_token_and_writing_loses_no_retry(site, caplog):
    (report, token), log = admitted(site), Path(site.logs[0])
    with site.gateway(Clock(NOW)):
        log.rename(site.folder / "away")
        log.touch()
        assert site.post(report, token).status_code == 503
    log.unlink()
    (site.folder / "away").rename(log)
    with site.gateway(Clock(NOW)):
        assert site.post(make_report(LOCK, DAY_ONE), token).status_code == 401
        assert site.post(report, token).status_code == 204
    assert reports_in(log, LOCK) == [report]
    assert "told to try again" in caplog.text


def test_nothing_is_written_while_the_store_is_away(site):
    (report, token), store = admitted(site), site.gateway_store
    with site.gateway(Clock(NOW)), closing(sqlite3.connect(store)) as sql:
        sql.execute("ALTER TABLE spent_tokens RENAME TO away")
        assert site.post(report, token).status_code == 503
        assert reports_in(site.logs[0], LOCK) == []
        sql.execute("ALTER TABLE away RENAME TO spent_tokens")
        assert site.post(report, token).status_code == 204


def test_devices_are_not_kept_waiting_by_a_log_that_hangs(site, monkeypatch):
    (report, token), freed, append = admitted(site), threading.Event(), FolderWriter.append
    monkeypatch.setattr(FolderWriter, "append", lambda *given: freed.wait() and append(*given))
    with site.gateway(Clock(NOW)):
        with monkeypatch.context() as hurried:
            hurried.setattr(packer, "PATIENCE_SECONDS", 0.1)
            assert [site.post(report, token).status_code for _ in range(3)] == [503] * 3
        freed.set()
        wait_for(lambda: site.post(report, token).status_code == 204, "the log to be used again")


def test_forged_and_replayed_tokens_take_no_room_from_honest_reports(site):
    """One pack of two places, and 16 connections. Only the stop writes the pack."""
    (first, replayed), (honest, token) = admitted(site), admitted(site)
    forged = replace(token, authenticator=os.urandom(256))
    limits = {"hold_seconds": 30, "capacity": 2, "max_connections": 16}

    def wait_until(name, least):
        wait_for(lambda: read_metrics(port)[f"hushbeat_gateway_{name}"] >= least, name)

    with ThreadPoolExecutor(42) as pool:
        with site.gateway(Clock(NOW), metrics_port=(port := free_port()), **limits) as (url, _):
            held = [pool.submit(send, url, first, replayed)]
            wait_until("reports_held", 1)
            assert {send(url, make_report(LOCK, DAY_ONE), forged) for _ in range(50)} == {401}
            flood = [pool.submit(send, url, make_report(LOCK, NOW), replayed) for _ in range(40)]
            wait_until("connections_dropped_total full", 25)
            held.append(pool.submit(send, url, honest, token))
            wait_until("reports_held", 2)
        assert [one.result() for one in held] == [204, 204]
        assert {one.result() for one in flood} == {401, None}
    assert sorted(reports_in(site.logs[0], LOCK)) == sorted([first, honest])


def test_an_honest_retry_is_not_refused_for_sharing_a_pack_with_a_copy_of_its_token(site):
    report, token = admitted(site)
    with site.gateway(Clock(NOW)):
        assert site.post(report, token).status_code == 204
    with ThreadPoolExecutor(2) as pool:
        with site.gateway(Clock(NOW), hold_seconds=30, metrics_port=(port := free_port())):
            thief = pool.submit(send, site.gateway_url, make_report(LOCK, DAY_ONE), token)
            wait_for(lambda: read_metrics(port)["hushbeat_gateway_reports_held"], "the copy")
            retry = pool.submit(send, site.gateway_url, report, token)
            wait_for(lambda: read_metrics(port)["hushbeat_gateway_connections"] == 2, "the retry")
            site.http.get(f"{site.gateway_url}healthz")
        assert thief.result() == 401
        assert retry.result() in (503, None)


def test_keys_outlast_the_issuer_and_one_not_yet_learned_is_no_final_answer(site, tmp_path):
    report, token = admitted(site)
    with site.gateway(Clock(NOW)):
        pass
    site.issuer_url = f"{site.issuer_url}gone/"
    with site.gateway(Clock(NOW), metrics_port=(port := free_port())):
        assert site.post(report, token).status_code == 204
        assert [v for k, v in read_metrics(port).items() if "issuer_up" in k] == [0]
    with site.gateway(Clock(NOW), store=tmp_path / "new.db"):
        assert site.post(report, token).status_code == 503
        assert site.http.get(f"{site.gateway_url}announcement").status_code == 503


def test_an_issuer_cannot_change_a_periods_key(site, tmp_path):
    report, token = admitted(site)
    with site.gateway(Clock(NOW)):
        announced = site.http.get(f"{site.gateway_url}announcement").content
    site.jwt = site.provider.jwt
    with (
        site.issuer(Clock(NOW), plans=site.plans[:1]),
        site.gateway(Clock(NOW), metrics_port=(port := free_port())) as gateway,
    ):
        with pytest.raises(UserError, match="the first still stands"):
            gateway.catch_up()
        assert site.http.get(f"{site.gateway_url}announcement").content == announced
        assert site.post(*admitted(site)).status_code == 401
        assert site.post(report, token).status_code == 204
        assert read_metrics(port)["hushbeat_gateway_token_key_conflicts"] == 5


def test_the_store_holds_no_token_report_or_order_and_forgets_closed_periods(site):
    def rows():
        with closing(sqlite3.connect(site.gateway_store)) as sql:
            return sql.execute("SELECT * FROM spent_tokens").fetchall()

    sent, clock = [admitted(site), admitted(site), admitted(site, DAY_ONE + HOUR)], Clock(NOW)
    with site.gateway(clock) as gateway:
        for clock.now, pair in zip((NOW, NOW, NOW + HOUR), sent, strict=True):
            assert site.post(*pair).status_code == 204
        kept = b"".join(file.read_bytes() for file in site.folder.glob("gateway.db*"))
        for report, token in sent:
            assert not any(part[:8] in kept for part in (report[9:], token.nonce))
        assert [[len(value) for value in row] for row in rows()] == [[21, 16]] * 3
        clock.now = DAY_ONE + HOUR + 1800 + KEPT_SECONDS
        gateway.catch_up()
        assert len(rows()) == 3
        clock.now += 1
        gateway.catch_up()
        assert len(rows()) == 1
        assert site.post(*sent[0]).status_code == 422
