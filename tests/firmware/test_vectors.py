"""The Python device against the vectors that `make test` holds the C library to."""

import pytest

from hushbeat.firmware.questions import _KINDS
from support import c_library, vectors

ANSWERS = vectors.read("answers.json")["answers"]
SCENARIOS = vectors.read("ledger.json")["scenarios"]


def test_the_python_device_gives_each_answer():
    for vector in ANSWERS:
        assert vectors.answered(vector) == (vector["row"], vector["symbol"]), vector


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario["name"])
def test_the_python_device_follows_each_scenario(scenario, tmp_path):
    wearer = vectors.Wearer(tmp_path / "ledger")
    for step in scenario["steps"]:
        assert wearer.take(step) == step.get("expect", {}), step


def test_the_answers_cover_every_kind_that_the_library_serves():
    asked = [vectors.lock_named(one["lock"]).questions[one["question"]] for one in ANSWERS]
    assert set(map(type, asked)) == set(_KINDS)


def test_the_c_tests_have_the_headers_that_the_command_writes():
    """If not, that file says how to write it again."""
    assert c_library.PLANS.read_text(encoding="ascii") == c_library.plans_header()
