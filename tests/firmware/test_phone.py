"""The phones' examples, `phone.c` and `jni.c`, in a JVM and on real files."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from hushbeat.firmware.header import header
from support import vectors
from support.c_library import FOLDER, compile_program, require, run
from support.devices import start_of
from support.plans import DAY_ONE

pytestmark = pytest.mark.service

OK, NOTHING, BAD_CONFIG, STORAGE_FAILED = "0", "1", "2", "6"
HALF_A_DAY = 12 * 3600
NOON, MIDNIGHT = DAY_ONE + HALF_A_DAY, DAY_ONE + 2 * HALF_A_DAY
COHORT = vectors.lock_named("daily").plan.cohorts[0]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    require("cc", "javac")
    folder = tmp_path_factory.mktemp("phone")
    (folder / "plan.h").write_text(header(vectors.lock_named("daily")))
    include = Path(shutil.which("javac")).resolve().parents[1] / "include"
    jni = ["-Wno-unused-parameter", *(f"-I{path.parent}" for path in include.rglob("jni*.h"))]
    sources = [*FOLDER.glob("src/*.c"), *FOLDER.glob("examples/*.c")]
    compile_program(folder / "hushbeat.so", "-shared", "-fPIC", *jni, *sources)
    run("javac", "-d", folder, Path(__file__).with_name("Hushbeat.java"))
    return folder


@contextmanager
def app(built, folder):
    """One process. It gives a function that makes a call, and returns the words of its result."""
    command = ["java", "-Xcheck:jni", "-cp", built, "app.Hushbeat", built / "hushbeat.so"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:

        def call(*words):
            print(*words, file=process.stdin, flush=True)
            return process.stdout.readline().split()

        yield call
    assert process.returncode == 0


def test_a_report_outlives_a_restart_and_only_one_process_has_the_ledger(built, tmp_path):
    with app(built, tmp_path) as second:
        with app(built, tmp_path) as first:
            assert first("open", ".", "nobody") == [BAD_CONFIG]
            assert first("open", ".", COHORT) == [OK]
            assert first("due", DAY_ONE)[0] == NOTHING
            assert first("due", NOON) == [OK, str(DAY_ONE), str(NOON)]
            assert second("open", ".", COHORT) == [STORAGE_FAILED]
            assert second("due", NOON)[0] == BAD_CONFIG
            assert first("answer") == [OK]
            _, report = first("outbox", NOON)
        assert start_of(bytes.fromhex(report), HALF_A_DAY) == DAY_ONE
        assert second("open", ".", COHORT) == [OK]
        assert second("outbox", NOON) == [OK, report]
        assert second("acknowledge") == [OK]
        assert second("outbox", NOON)[0] == NOTHING


def test_the_wearer_can_withdraw_and_rejoin(built, tmp_path):
    with app(built, tmp_path) as call:
        assert call("open", ".", COHORT) == [OK]
        assert [call("due", now)[0] for now in (DAY_ONE, NOON)] == [NOTHING, OK]
        assert call("answer") == call("withdraw") == [OK]
        assert call("outbox", NOON)[0] == call("due", MIDNIGHT)[0] == NOTHING
        assert call("rejoin", MIDNIGHT) == [OK]
        assert call("due", MIDNIGHT + HALF_A_DAY)[:2] == [OK, str(MIDNIGHT)]


def test_the_manuals_kotlin_declares_each_native_method():
    page = (FOLDER.parents[1] / "docs" / "firmware.md").read_text(encoding="utf-8")
    java = Path(__file__).with_name("Hushbeat.java").read_text()
    assert re.findall(r"external fun (\w+)", page) == re.findall(r"native int (\w+)", java)
