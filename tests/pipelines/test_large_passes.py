"""Spans that share a deadline, and are too large to be summed together."""

import pytest

import hushbeat
from hushbeat_pipelines import passes
from hushbeat_pipelines.pass_state import PassState
from support.deployments import SMALL, Deployment
from support.plans import EXACT

pytestmark = pytest.mark.slow


def test_they_are_summed_in_turn_and_released_whole(tmp_path, monkeypatch):
    sizes, prepare = [], PassState.prepare

    def prepare_and_note(state, due, triggers):
        sizes.append(len(due))
        return prepare(state, due, triggers)

    monkeypatch.setattr(PassState, "prepare", prepare_and_note)
    monkeypatch.setattr(passes, "_BYTES_A_PASS", 4)
    asked = {"kind": "yes-no", "above_bpm": 65, "for_at_least": "10m"}
    questions = [{"name": name, **asked} for name in ("first", "second")]
    job = Deployment(tmp_path, **SMALL, **EXACT, question=questions)
    job.send(3601, b"".join(job.report(question=number) for number in (1, 1, 2, 2, 2)))
    job.seal()
    assert job.run() == {"counted": 5}
    assert max(sizes) == 1
    rows = hushbeat.read_releases(job.store, cohort="a").to_pylist()
    values = {row["statistic"]: row["value"] for row in rows}
    assert (values["first.reports"], values["second.reports"]) == (2, 3)
