"""What operators do to a running job: more partitions, a second copy, too short a retention."""

import json
import signal

import pytest
from kafka import TopicPartition

from hushbeat_transport.address import open_log
from hushbeat_transport.log import Cursor
from support.crashing import Forked, run_to_end
from support.kafka import admin, read_to_end
from support.plans import DAY_ONE
from support.prism import prism_options
from support.processes import wait_for
from support.trials import BRIEF, BRIEF_NOISY, HOUR, PastFleet, Trial

pytestmark = pytest.mark.service


def topic_of(log):
    return log.rpartition("/")[2]


def end_offsets(log):
    reader = open_log(log).reader(Cursor(0))
    read_to_end(reader)
    reader.close()
    return {partition: at.offset for partition, at in reader.cursor.positions.items()}


def test_added_partitions_are_read(broker, kafka_log, tmp_path, way):
    trial = Trial(tmp_path, kafka_log, plan=BRIEF)
    fleet = PastFleet(trial)
    fleet.advance(3)
    with Forked(*trial.replay_run(*way)) as job:
        job.wait_for(trial.has_released(2), "a release")
        with admin(broker) as client:
            client.create_partitions({topic_of(kafka_log): 7})
        wait_for(lambda: open_log(kafka_log).state().partitions == 7, "the new partitions")
        fleet.advance(5)
        job.wait_for(trial.has_released(4), "releases to go on")
        fleet.finish(6)
        assert job.finish() == 0
    assert all(end_offsets(kafka_log)[new] > 10 for new in (4, 5, 6))
    assert trial.counts() == fleet.counts()


def test_more_copies_change_no_value(postgres_url, kafka_log, tmp_path):
    """With two that run passes, one of them loses each race."""
    trial = Trial(tmp_path, kafka_log, postgres_url, BRIEF_NOISY)
    fleet = PastFleet(trial)
    fleet.advance(2)
    seen = {}

    def unchanged_up_to(hours):
        done, now = trial.has_released(hours)(), trial.nodes()
        assert seen.items() <= now.items()
        seen.update(now)
        return done

    with (
        Forked(*trial.replay_run()) as first,
        Forked(*trial.replay_run()) as second,
        Forked(*trial.replay_run("--shards", "2", "--", *prism_options())) as third,
    ):
        for job in (first, second, third):
            job.wait_for(lambda job=job: "Released up to" in job.output, "all to be running")
        for hours in range(3, 6):
            fleet.advance(hours)
            wait_for(lambda hours=hours: unchanged_up_to(hours - 1), "a release")
        fleet.finish(6)
        assert (first.finish(), second.finish(), third.finish()) == (0, 0, 0)
    assert unchanged_up_to(6)
    assert trial.counts().keys() == fleet.counts().keys()


def test_lost_records_stop_the_job_until_the_gap_is_accepted(broker, kafka_log, tmp_path, way):
    trial = Trial(tmp_path, kafka_log)
    fleet = PastFleet(trial)
    fleet.advance(3)
    with Forked(*trial.replay_run(*way)) as job:
        job.wait_for(trial.has_released(2), "a release")
        job.wait_for(lambda: trial.progress().next_deadline > DAY_ONE + 3 * HOUR, "all that is due")
        job.process.send_signal(signal.SIGSTOP)
        before = trial.nodes()
        fleet.advance(4)
        fleet.advance(5)
        lost = {TopicPartition(topic_of(kafka_log), 1): end_offsets(kafka_log)[1]}
        with admin(broker) as client:
            client.delete_records(lost)
        fleet.finish(12)
        job.process.send_signal(signal.SIGCONT)
        assert job.finish() == 2
        assert "--accept-gap" in job.output
        assert "Traceback" not in job.output
    assert "--accept-gap" in run_to_end(trial.replay_run(*way), expect=2)
    assert trial.nodes() == before

    assert "Gave up" in run_to_end(trial.replay_run("--accept-gap", *way))
    assert before.items() < trial.nodes().items()
    status = json.loads(run_to_end(["status", trial.store, "--json"]))
    assert status["missing_windows"] == 6
    assert status["gaps"][-1]["reason"] == "retention"
    released = trial.counts()
    assert {(start - DAY_ONE) // HOUR for _, start in released} == {0, 1, 8, 9, 10, 11}
    after_gap = {key: n for key, n in fleet.counts().items() if key[1] >= DAY_ONE + 8 * HOUR}
    assert after_gap.items() < released.items()
