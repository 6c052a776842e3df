"""An operator's mistakes: each is refused with its cause, and with no secret."""

from contextlib import closing
from dataclasses import replace
from threading import Event

import pytest
from fastapi import FastAPI

import hushbeat
from hushbeat_core.errors import UnavailableError
from hushbeat_pipelines.secure.helper_client import HelperClient
from hushbeat_schemas.v2.helper import HelperState, Mark
from hushbeat_services.server import listen, serving
from hushbeat_transport.address import open_log
from support.crashing import run_to_end
from support.kafka import make_certificate
from support.secure import EXACT_SECURE, SecureTrial

pytestmark = pytest.mark.slow


def test_a_leader_that_is_set_up_wrongly_is_refused_and_loses_nothing(turn, tmp_path):
    trial = turn.trial
    turn.send(901, *turn.reports([1]))
    secret = trial.key(0).reveal()
    for message, change in (
        ("not the leader's in this plan, but the helper's", {"key": trial.helper_key}),
        ("in place of its file", {"key": secret}),
        ("holds no secret key", {"key": trial.plan}),
        ("is not trusted", {"helper_ca": None}),
        ("is not trusted", {"helper_ca": make_certificate(tmp_path, "other")}),
        ("Cannot read the certificates", {"helper_ca": trial.leader_key}),
        ("with nothing secret", {"helper": trial.url.replace("//", "//me:hunter2@")}),
        ("404", {"helper": f"{trial.url}/elsewhere"}),
        ("is the log of the reports", {"share_log": trial.log}),
        ("Another store has claimed", {"share_log": trial.helper_log}),
        ("is for releases.* Give another.* with --shares", {"share_store": trial.store}),
        ("is the helper's share store", {"share_store": trial.helper_store}),
        ("no share store", {"share_store": tmp_path / "missing.db"}),
    ):
        with pytest.raises(hushbeat.UserError, match=message) as refusal:
            trial.run(leader=replace(trial.leader, **change))
        assert secret not in str(refusal.value)
        assert "hunter2" not in str(refusal.value)
    with pytest.raises(hushbeat.UserError, match="runs as the leader"):
        trial.run(leader=None)
    turn.run()
    assert turn.histogram() == {1: 1}


def test_plain_http_is_for_this_machine_only(shared, monkeypatch):
    """Both are refused before anything listens or connects."""
    monkeypatch.setattr("hushbeat.secure.is_loopback", lambda host: False)
    monkeypatch.setattr("hushbeat_pipelines.secure.helper_client.is_loopback", lambda host: False)
    with pytest.raises(hushbeat.UserError, match="needs TLS"):
        shared.run(leader=replace(shared.leader, helper=shared.url.replace("https", "http")))
    own = {"share_log": shared.helper_log, "share_store": shared.helper_store, "port": 0}
    with pytest.raises(hushbeat.UserError, match="Give --tls-cert and --tls-key"):
        hushbeat.run_helper(shared.plan, key=shared.helper_key, **own)


def test_an_address_with_the_wrong_scheme_is_explained(shared):
    stop = Event()
    stop.set()
    with listen("127.0.0.1", 0) as listener, serving(FastAPI(), listener, None) as plain:
        for url, hint in (
            (shared.url.replace("https", "http"), "give an https:// address"),
            (plain.replace("http", "https"), "without --tls-cert"),
        ):
            client = HelperClient(url, shared.lock, "token", None, stop)
            with closing(client), pytest.raises(UnavailableError, match=hint):
                client.state()


def test_the_command_gives_status_2_and_one_message(shared):
    command = [str(one) for one in shared.helper_command()]
    command[command.index("--key") + 1] = shared.leader_key
    (line,) = [one for one in run_to_end(command, expect=2).splitlines() if "error" in one]
    assert "not the helper's in this plan, but the leader's" in line


def test_a_live_leader_refuses_a_helper_whose_clock_has_run_ahead(shared, tmp_path, monkeypatch):
    trial = SecureTrial(tmp_path, EXACT_SECURE)
    trial.url, ahead = shared.url, Mark(clock_ms=1000 * 2**32 - 1000)
    state = HelperState(store_id="", mark=ahead, replay=True, since=0, stop=None, series=())
    monkeypatch.setattr(HelperClient, "state", lambda _: state)
    with pytest.raises(hushbeat.UserError, match="already passed the present"):
        hushbeat.run(trial.plan, log=trial.log, store=trial.store, leader=trial.leader)
    assert not trial.released_until()
    assert open_log(trial.leader_log).state().oldest_ms is None


def test_a_key_is_private_and_never_overwritten(tmp_path):
    public = hushbeat.keygen(path := tmp_path / "one.key")
    text = path.read_text()
    assert public in text
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(hushbeat.UserError, match="never overwritten"):
        hushbeat.keygen(path)
    assert path.read_text() == text
