"""Synthetic people, drawn a batch at a time and written as CSV."""

import csv
import io
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import ndtri

from hushbeat.synthesis.cohorts import Cohort, Model
from hushbeat.synthesis.distributions import SCORES
from hushbeat_core.arrays import Bools, Floats
from hushbeat_core.times import format_time
from hushbeat_device_sim.people import persistent_normals
from hushbeat_releases.export import spreadsheet_text

_LIMITS_BPM = (25, 250)
_MINUTES_A_BATCH = 1_000_000
_WEAR_STEP_MINUTES = 20


def write_csv(model: Model, people: int, seed: int | None, out: IO[bytes]) -> None:
    """`person,time,bpm,cohort`: a row for each minute in which a person wears the device."""
    out.write(b"person,time,bpm,cohort\n")
    times = pa.array([format_time(minute) for minute in model.minutes.tolist()])
    rates = pa.array([f"{tenths / 10:.1f}" for tenths in range(10 * _LIMITS_BPM[1] + 1)])
    done = 0
    for cohort, bpm in draw_people(model, people, seed):
        numbers = range(done + 1, done + len(bpm) + 1)
        names = pa.array([f"synthetic-{number:0{len(str(people))}}" for number in numbers])
        person, minute = np.nonzero(~np.isnan(bpm))
        tenths = np.rint(10 * bpm[person, minute]).astype(np.int64)
        cells = names.take(person), times.take(minute), rates.take(tenths), _last_cell(cohort)
        lines = pc.binary_join_element_wise(*cells, ",")
        if len(lines):
            out.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
        done += len(bpm)


def draw_people(model: Model, people: int, seed: int | None) -> Iterator[tuple[str, Floats]]:
    """Batches of one cohort's people by minutes. NaN is no reading."""
    random = np.random.default_rng(seed)
    reports = np.cumsum([0, *(cohort.reports for cohort in model.cohorts)])
    sizes = np.diff(np.rint(people * reports / reports[-1]).astype(np.int64)).tolist()
    batch = max(1, _MINUTES_A_BATCH // max(len(model.minutes), 1440))
    for cohort, size in zip(model.cohorts, sizes, strict=True):
        table, blocks = np.array(cohort.quantiles), cohort.block_of_minute
        for first in range(0, size, batch):
            count = min(batch, size - first)
            # A person's rank in the cohort wanders; the releases say what rate each rank has.
            ranks = np.clip(_course(count, len(blocks), random), SCORES[0], SCORES[-1] - 1e-4)
            place = (ranks - SCORES[0]) / (SCORES[1] - SCORES[0])
            below = place.astype(np.int64)
            lower, upper = table[blocks, below], table[blocks, below + 1]
            bpm = np.clip(lower + (place - below) * (upper - lower), *_LIMITS_BPM)
            yield cohort.name, np.where(_worn(cohort, count, random), bpm, np.nan)


def _course(people: int, steps: int, random: np.random.Generator) -> NDArray[np.float32]:
    return persistent_normals(people, steps, seed=int(random.integers(2**63)))


def _worn(cohort: Cohort, people: int, random: np.random.Generator) -> Bools:
    """A slower course decides, so that a device comes off for a while and not for a minute."""
    blocks = cohort.block_of_minute
    limits = ndtri(np.where(blocks < 0, 0, np.array(cohort.share_worn)[blocks]))
    course = _course(people, len(blocks) // _WEAR_STEP_MINUTES + 2, random)
    steps = np.arange(len(blocks)) + random.integers(_WEAR_STEP_MINUTES, size=(people, 1))
    worn: Bools = np.take_along_axis(course, steps // _WEAR_STEP_MINUTES, axis=1) < limits
    return worn


def _last_cell(cohort: str) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(["", spreadsheet_text(cohort)])
    return line.getvalue()[1:]
