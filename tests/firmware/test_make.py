"""The Makefile's targets, and the C library against the Python device on lives drawn at random."""

import json
import random
import re

import pytest

from support import vectors
from support.c_library import make, require, run
from support.plans import DAY_ONE

pytestmark = pytest.mark.service


def passed(output):
    return {what: int(count) for count, what in re.findall(r"^passed (\d+) (.*)", output, re.M)}


def assert_every_vector_passed(output):
    files = map(vectors.read, ("device.json", "answers.json", "ledger.json"))
    listed = {key: len(own) for file in files for key, own in file.items() if isinstance(own, list)}
    assert listed.items() < passed(output).items()


def test_the_vectors_pass_under_the_sanitizers(build):
    assert_every_vector_passed(make("test", build))


def test_it_fits_a_cortex_m4_and_passes_the_vectors_there(build):
    require("arm-none-eabi-gcc", "qemu-system-arm")
    flash, ram, state, _ = map(int, re.findall(r"\d+", make("size", build)))
    output = make("qemu", build)
    assert_every_vector_passed(output)
    assert flash < 16_000
    assert max(ram, state + int(re.search(r"stack used: (\d+)", output)[1])) < 1000


def test_a_power_cut_at_any_byte_of_any_write_spends_nothing_twice(build):
    """Ten changes, each to two banks, torn after 0 to 496 bytes in two ways."""
    assert passed(make("power-cuts", build)) == {"power cuts": 10 * 2 * 497 * 2}


def random_life(seed, length):
    """Restarts, changes of plan, cohort and consent, and a clock that mostly goes forward.

    The wearer stays in one zone: after a journey, the two may put a payment off differently.
    """
    draw, hour = random.Random(seed), 0
    plans = draw.sample(["daily", "dearer", "shifted", "local"], 2)

    def opening():
        draw.shuffle(plans)
        return {
            "do": "open",
            "lock": plans[0],
            "previous": plans[1],
            "cohort": draw.randrange(2),
            **draw.choice([{}, {}, {"since": hour + draw.randrange(-30, 30)}]),
            **draw.choice([{}, {}, {"wait_for_readings": draw.randrange(12)}]),
            **draw.choice([{}, {}, {}, {"lifetime_epsilon": draw.randrange(1, 12)}]),
        }

    yield {"do": "travel", "at": 0, "utc_offset": draw.randrange(-12, 15)}
    yield opening()
    for _ in range(length):
        hour += draw.choices([draw.randrange(14), -5, -30, 60, 9000], [60, 4, 1, 3, 0.3])[0]
        yield {"do": "tick", "at": hour}
        yield {"do": "acknowledge", "first": draw.choice([2, 3, 6])}
        events = [[], [opening()], [{"do": "withdraw"}], [{"do": "rejoin", "at": hour}]]
        yield from draw.choices(events, [20, 4, 1, 2])[0]


def write_lives(folder, seeds, length):
    """As vectors, with what the Python device made of each step."""
    scenarios = []
    for seed in seeds:
        wearer = vectors.Wearer(folder / f"{seed}.ledger")
        steps = [{**step, "expect": wearer.take(step)} for step in random_life(seed, length)]
        scenarios.append({"name": f"seed {seed}", "steps": steps})
    text = json.dumps({"hour_zero": DAY_ONE, "scenarios": scenarios})
    (folder / "lives.json").write_text(text.replace('{"do"', '\n{"do"'))
    return folder / "lives.json"


def test_it_keeps_the_python_devices_ledger_through_random_lives(build, tmp_path):
    make(build / "sanitized-tests", build)
    done = run(build / "sanitized-tests", write_lives(tmp_path, range(6), 30))
    assert passed(done.stdout.decode()) == {"scenarios": 6}
