"""kill -9 after each numbered step of the commit protocol."""

import re
import signal

import pytest

from hushbeat_pipelines import commit
from support.crashing import run_to_end
from support.trials import BRIEF, BRIEF_NOISY, PastFleet, Trial

pytestmark = pytest.mark.service

STEPS = [int(number) for number in re.findall(r"^(\d)\. ", commit.__doc__, re.MULTILINE)]
COMMIT = 5


@pytest.mark.parametrize(
    ("database", "plan", "steps"),
    # Before step 3 there is no noise to draw twice, and no node on its way to the database.
    [("sqlite", BRIEF, STEPS), ("postgres", BRIEF_NOISY, STEPS[2:])],
    ids=["sqlite-exact", "postgres-noisy"],
)
def test_a_crash_at_any_step_changes_and_loses_nothing(
    database, plan, steps, kafka_log, tmp_path, request
):
    store = request.getfixturevalue("postgres_url") if database == "postgres" else None
    trial = Trial(tmp_path, kafka_log, store, plan)
    fleet = PastFleet(trial)
    assert STEPS == [1, 2, 3, 4, 5, 6]
    seen = {}
    for step in steps:
        fleet.advance(step + 1)
        if step == 3:  # so that the later crashes come in the middle of a period
            run_to_end(trial.replay_run(until_hour=step))
            seen = trial.nodes()
            assert seen
        run_to_end(trial.replay_run(), crash_after=step, expect=-signal.SIGKILL)
        now = trial.nodes()
        assert seen.items() <= now.items()
        if step <= COMMIT:
            assert (now != seen) == (step == COMMIT), "only the commit makes anything visible"
        seen = now

    fleet.finish(8)
    run_to_end(trial.replay_run())
    assert seen.items() < trial.nodes().items()
    assert trial.counts().keys() == fleet.counts().keys()
    assert (trial.counts() == fleet.counts()) == (plan is BRIEF)
