"""A ledger that version 1 of the C library wrote, halfway through the vectors' daily plan."""

import zlib
from pathlib import Path

import pytest

from hushbeat.firmware.header import header
from support import vectors
from support.c_library import compile_program, run
from support.devices import start_of
from support.plans import DAY_ONE

pytestmark = pytest.mark.service

SAMPLE = Path(__file__).parents[1] / "compatibility" / "c-ledger-1"
HALF_A_DAY = 12 * 3600


def test_it_keeps_its_spending_its_schedule_and_its_unsent_report(library, tmp_path):
    ledger = bytes.fromhex((SAMPLE / "ledger.hex").read_text())
    assert ledger[:4] == b"HBL\x01"
    assert ledger[-4:] == zlib.crc32(ledger[:-4]).to_bytes(4, "little")
    (tmp_path / "plan.h").write_text(header(vectors.lock_named("daily")))
    program = compile_program(tmp_path / "restart", Path(__file__).with_name("restart.c"), library)
    done = run(program, DAY_ONE + 2 * HALF_A_DAY, input=ledger)
    spent, unsent, made, _ = done.stdout.decode().split()
    assert (spent, unsent) == ("2", (SAMPLE / "unsent.hex").read_text().strip())
    assert start_of(bytes.fromhex(made), HALF_A_DAY) == DAY_ONE + HALF_A_DAY
