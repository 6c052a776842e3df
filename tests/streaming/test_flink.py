"""One log through passes, Prism and a Flink cluster that loses a task manager."""

from contextlib import closing
from http.client import HTTPConnection

import pytest

from hushbeat.broker import free_port
from support.crashing import Forked, run_to_end
from support.flink import starting_flink
from support.prism import prism_options
from support.processes import wait_for
from support.trials import BRIEF, PastFleet, Trial

pytestmark = pytest.mark.service


def metrics_at(port):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()


@pytest.mark.timeout(1200)  # a first run also fetches Flink
def test_every_runner_gives_the_same_exact_sums(kafka_log, postgres_url, tmp_path):
    with starting_flink(tmp_path / "cluster") as cluster:
        flink = Trial(tmp_path / "flink", f"{kafka_log}-flink", postgres_url, BRIEF)
        passes = Trial(tmp_path / "passes", f"{kafka_log}-passes", plan=flink.plan)
        prism = Trial(tmp_path / "prism", f"{kafka_log}-prism", plan=flink.plan)
        fleet = PastFleet(flink, passes, prism, devices=4000)
        fleet.advance(3)
        cluster.wait_until_ready()
        port = free_port()
        with Forked(
            *flink.replay_run("--metrics-port", port, "--", *cluster.beam_options())
        ) as job:
            job.wait_for(flink.has_released(2), "Flink's first release", 400)
            # The second checkpoint from now began after the release, so it holds open sums.
            wanted = cluster.checkpoints()["completed"] + 2
            job.wait_for(lambda: cluster.checkpoints()["completed"] >= wanted, "a checkpoint")
            fleet.advance(4)
            job.wait_for(flink.has_released(3), "a release after the checkpoint")
            assert cluster.checkpoints()["restored"] == 0
            assert 'lane="3"' in metrics_at(port), "Flink reads each partition in a lane"

            fleet.advance(6)
            cluster.task_managers[0].kill()
            before = flink.nodes()
            assert not flink.has_released(6)()
            fleet.finish(10)
            assert job.finish(400) == 0
            assert "Traceback" not in job.output
            assert "not confirmed" not in job.output
        assert cluster.checkpoints()["restored"] >= 1
        wait_for(lambda: cluster.get("jobs")["jobs"][0]["status"] == "CANCELED", "the job to end")

    assert "set aside" in run_to_end(passes.replay_run())
    run_to_end(prism.replay_run("--", *prism_options()))
    assert before.items() < flink.nodes().items()
    assert flink.nodes() == passes.nodes() == prism.nodes()
    assert flink.counts() == fleet.counts()
    late = [sums for ((_, revision), _, _), sums in flink.nodes().items() if revision]
    assert any(map(any, late))
