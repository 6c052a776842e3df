"""Both sides on Kafka and PostgreSQL, on a streaming runner, and following the clock."""

import signal
import time
from contextlib import closing
from threading import Event

import pytest

import hushbeat
from hushbeat_pipelines.secure.helper_client import HelperClient
from hushbeat_privacy.prio3 import Role
from hushbeat_privacy.secure.verification import Verifier
from hushbeat_schemas.v2.helper import Mark
from hushbeat_transport.address import open_log
from hushbeat_transport.log import END_OF_TIME_MS
from support.crashing import Forked, run_to_end
from support.plans import DAY_ONE
from support.prism import prism_options
from support.secure import EXACT_SECURE, SecureTrial
from support.trials import PastFleet

pytestmark = pytest.mark.service

PAST = {**EXACT_SECURE, "time__window": "1h", "time__period": "2h", "time__revisions": ["72h"]}
LIVE = {
    **EXACT_SECURE,
    "time__window": "2s",
    "time__period": "10s",
    "time__grace": "1s",
    "time__revisions": [],
}


def topics(kafka_log):
    return {name: f"{kafka_log}-{name}" for name in ("log", "leader_log", "helper_log")}


def test_both_sides_stream_on_prism_with_kafka_and_postgresql(tmp_path, kafka_log, postgres):
    stores = {
        name: postgres.create_database() for name in ("store", "leader_store", "helper_store")
    }
    trial = SecureTrial(tmp_path, PAST, tls=True, **topics(kafka_log), **stores)
    fleet = PastFleet(trial, devices=300)
    fleet.finish(4)
    streaming = ["--shards", 2, "--", *prism_options()]
    with trial.helper(*streaming) as helper:
        assert "set aside" in run_to_end(trial.replay_run(*streaming))
        assert helper.process.poll() is None, "it serves on after its log has ended"
        assert helper.stop() == 0
        assert "Traceback" not in helper.output
    assert trial.counts() == fleet.counts()
    assert any(any(sums) for ((_, revision), _, _), sums in trial.nodes().items() if revision)


def test_a_live_pair_releases_as_time_passes_and_stops_cleanly(tmp_path, kafka_log):
    trial, stop = SecureTrial(tmp_path, LIVE, **topics(kafka_log)), Event()
    stop.set()
    with trial.helper(replay=False) as helper:
        token = Verifier(trial.lock, Role.LEADER, trial.key(Role.LEADER)).secrets.token
        with closing(HelperClient(trial.url, trial.lock, token, None, stop)) as client:
            with pytest.raises(hushbeat.UserError, match="ahead of the helper's clock"):
                client.mark(Mark(clock_ms=int(1000 * (time.time() + 3600))))
            with pytest.raises(hushbeat.UserError, match="cannot end"):
                client.mark(Mark(clock_ms=END_OF_TIME_MS, sealed_until=DAY_ONE))

        with Forked(*trial.live_run()) as leader:
            leader.wait_for(trial.released_until, "a release")
            # Some seconds ahead, which the plan's clock tolerance allows, so that none is late.
            start = (int(time.time()) + 6) // 2 * 2
            reports = trial.reports([4, 4, 7], window=(start - DAY_ONE) // 2)
            with closing(open_log(trial.log).writer()) as writer:
                writer.append([*reports, reports[0]])
            leader.wait_for(lambda: trial.released_until() > start, "their release")
            for side, number in ((leader, signal.SIGINT), (helper, signal.SIGTERM)):
                assert side.stop(number) == 0
                assert "Traceback" not in side.output
    assert trial.histogram((start - DAY_ONE) // 2) == {4: 2, 7: 1}
    assert not trial.progress().gaps
