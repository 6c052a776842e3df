"""`hushbeat header`: what it refuses, and that the C it writes says what the lock does."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from hushbeat import Lock, UserError
from hushbeat.firmware.header import header
from hushbeat_privacy.design import Design
from hushbeat_privacy.questions.number import Number
from support import vectors
from support.c_library import FOLDER, compile_program, require, run
from support.commands import hushbeat
from support.plans import make_lock
from support.questions import lock_of
from support.secure import secure_lock

ROOT = Path(__file__).parents[2]
AWKWARD = ["*/ int x; /*", '"; \\', "??/", "??=", "a-b", "a_b", "int", "Zürich 1", "%s\\0", "😀é9"]
MODEL = {
    "name": "q",
    "kind": "model",
    "model": "logistic",
    "signal": "heart_rate",
    "above": 100,
    "features": [{"signal": "heart_rate", "last": "10m", "every": "5m", "range": [40, 160]}],
}
OPEN_EACH = """
static bool unused(void *context, uint8_t *bytes, size_t size) { return context && bytes && size; }
static bool blank(void *context, bool write, unsigned bank, uint8_t *bytes, size_t size)
{
    while (!context && !write && bank < 2 && size)
        bytes[--size] = 0;
    return true;
}
static int refuses(const hb_plan *plan, uint64_t cap)
{
    hb_config config = {.plan = plan, .random = unused, .storage = blank};
    hb_device device;
    config.max_epsilon_per_day = cap;
    return hb_open(&device, &config) != HB_OK;
}
"""


def changed(lock, **parts):
    design = Design(lock.plan, lock.rho, lock.strategy, lock.questions, lock.noise_scales)
    return replace(design, **parts)


def test_the_command_prints_the_header_or_one_message(tmp_path):
    lock = vectors.FOLDER / "example.lock.json"
    printed = hushbeat("header", lock, "--name", "next").stdout
    assert printed == header(vectors.lock_named("example"), "next")
    (tmp_path / "secure.lock.json").write_text(secure_lock().text)
    refused = hushbeat("header", tmp_path / "secure.lock.json", status=2)
    assert "serves only the local model" in refused.stderr
    assert not refused.stdout


@pytest.mark.parametrize(
    ("lock", "reason"),
    [
        (lambda: lock_of("sketch"), "other than `direct`"),
        (lambda: lock_of("rappor"), "other than `direct`"),
        (lambda: lock_of("salient-points"), "of the kind `salient-points`"),
        (lambda: make_lock(version=2, question=[MODEL]), "of the kind `model`"),
    ],
    ids=["sketch", "rappor", "salient-points", "model"],
)
def test_a_question_with_several_tables_is_refused(lock, reason):
    with pytest.raises(UserError, match=f"The question 'q' is .*{reason}.* Use the Python device"):
        header(lock())


def test_a_new_kind_is_refused_even_if_it_extends_a_known_one():
    class Newer(Number):
        pass

    lock = vectors.lock_named("example")
    with pytest.raises(UserError, match="does not serve"):
        header(changed(lock, questions=(Newer(**dict(lock.questions[0])),)))


def test_a_lock_whose_table_exceeds_its_plan_is_refused():
    dearer = vectors.lock_named("dearer").questions
    with pytest.raises(UserError, match="exceeds the plan's ε"):
        header(Lock.of(changed(vectors.lock_named("daily"), questions=dearer)))


@pytest.mark.parametrize("name", ["", "hb", "hb_x", "Next", "1st", "a-b", "a\n", "é", "a" * 31])
def test_a_name_that_c_cannot_take_is_refused(name):
    with pytest.raises(UserError, match="cannot begin the header's identifiers"):
        header(vectors.lock_named("daily"), name)


@pytest.mark.service
def test_the_plans_names_stay_text(library, tmp_path):
    text = " ".join(AWKWARD)
    questions = [
        {"name": "a-b", "kind": "category", "attribute": text, "candidates": AWKWARD},
        {"name": "a_b", "kind": "number", "signal": "own", "range": [0, 1]},
    ]
    signals = {"own": {"unit": "*/ ??/", "title": text}}
    lock = make_lock(version=2, name=text, cohorts=AWKWARD, question=questions, signals=signals)
    (tmp_path / "plan.h").write_text(header(lock), encoding="ascii")
    (tmp_path / "names.c").write_text("""
        #include <stdio.h>
        #include "plan.h"
        int main(void)
        {
            const hb_question *asked = &hushbeat_plan.questions[1];
            puts(hushbeat_plan.name), puts(asked->attribute), puts(asked[1].measurement->unit);
            for (int i = 0; i < asked->candidate_count; i++)
                printf("%d %s\\n", (int)hb_cohort(&hushbeat_plan, asked->candidates + i),
                       asked->candidates[i]);
        }
    """)
    done = run(compile_program(tmp_path / "names", tmp_path / "names.c", library))
    listed = [f"{number} {name}" for number, name in enumerate(AWKWARD)]
    assert done.stdout.decode().splitlines() == [text, text, "*/ ??/", *listed]


@pytest.mark.service
def test_each_plan_opens_under_a_cap_of_its_own_epsilon_and_no_less(library, tmp_path):
    widest = {"candidates": [f"c{number}" for number in range(255)]}
    locks = [
        make_lock(device__mechanism="laplace", device__epsilon_per_period=0.1),
        make_lock(device__mechanism="one-bit", device__epsilon_per_period=0.001),
        make_lock(device__epsilon_per_period=9.7, device__reports_per_period=96),
        make_lock(device__epsilon_per_period=10_000, device__lifetime_epsilon=1e300),
        lock_of("direct", widest),
    ]
    checks = [
        f"refuses(&p{number}_plan, HB_EPSILON({lock.plan.device.epsilon_per_period})) || "
        f"!refuses(&p{number}_plan, HB_EPSILON({lock.plan.device.epsilon_per_period}) - 1)"
        for number, lock in enumerate(locks)
    ]
    headers = [header(lock, f"p{number}") for number, lock in enumerate(locks)]
    main = f"int main(void) {{ return {' || '.join(checks)}; }}\n"
    (tmp_path / "each.c").write_text("".join([*headers, OPEN_EACH, main]))
    run(compile_program(tmp_path / "each", tmp_path / "each.c", library))
    assert headers[-1].count("HB_RUN(") < 1000  # and not 256 squared


@pytest.mark.service
def test_two_plans_under_one_name_do_not_compile():
    require("cc")
    daily, dearer = (header(vectors.lock_named(name)) for name in ("daily", "dearer"))
    command = ["cc", "-I", FOLDER / "include", "-fsyntax-only", "-xc", "-"]
    run(*command, input=(daily + daily).encode())
    refused = subprocess.run(command, input=daily + dearer, capture_output=True, text=True)
    assert refused.returncode
    assert "hushbeat_plan" in refused.stderr


@pytest.mark.service
def test_the_manuals_example_compiles(tmp_path):
    require("cc")
    page = (ROOT / "docs" / "firmware.md").read_text(encoding="utf-8")
    (tmp_path / "example.c").write_text(re.search(r"^```c\n(.*?)^```", page, re.M | re.S)[1])
    (tmp_path / "plan.h").write_text(header(vectors.lock_named("example")))
    assert compile_program(tmp_path / "example.o", "-c", tmp_path / "example.c").exists()
