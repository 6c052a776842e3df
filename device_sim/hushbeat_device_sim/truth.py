"""The true values of the released statistics, which only a simulation can know."""

import csv
import math
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_core.times import format_time
from hushbeat_device_sim.fleet import Answers, Fleet
from hushbeat_releases.export import spreadsheet_text
from hushbeat_releases.rows import DECIMALS, FLEET


class TruthRow(NamedTuple):
    cohort: str
    window_start: int
    window_end: int
    statistic: str
    value: float


class Truth:
    """Each statistic over all active devices, whether or not they reported."""

    def __init__(self, fleet: Fleet) -> None:
        self._lock, self._population = fleet.lock, fleet.population
        self._active = np.empty(0, np.bool_)
        self._devices_per_profile: Floats = np.empty(0)

    def rows(self, answers: Answers) -> Iterator[TruthRow]:
        question, people = self._lock.questions[answers.question], self._population
        active = people.active(answers.span_start)
        if not np.array_equal(active, self._active):
            profiles = people.profile_of_device[active]
            self._active = active
            self._devices_per_profile = np.bincount(
                profiles, minlength=len(answers.observations)
            ).astype(float)
        reporting = people.cohort_of_profile[people.profile_of_device[answers.devices]]
        statistics = question.collector.statistics
        for index, cohort in enumerate((*self._lock.plan.cohorts, FLEET)):
            members = (people.cohort_of_profile == index) | (cohort == FLEET)
            values = question.reference.truth(
                answers.observations[members], self._devices_per_profile[members]
            )
            reports = len(reporting) if cohort == FLEET else np.count_nonzero(reporting == index)
            values[question.reports] = int(reports)
            for statistic in statistics:
                offset, length = statistic.part or (0, answers.span_end - answers.span_start)
                start, value = answers.span_start + offset, values.get(statistic, math.nan)
                yield TruthRow(cohort, start, start + length, statistic.name, value)


class TruthWriter:
    """CSV with the columns of an export, up to `value`."""

    def __init__(self, out: IO[str]) -> None:
        self._out, self._writer = out, csv.writer(out, lineterminator="\n")
        self._writer.writerow(TruthRow._fields)

    def __call__(self, rows: Iterable[TruthRow]) -> None:
        self._writer.writerows(
            (
                spreadsheet_text(row.cohort),
                format_time(row.window_start),
                format_time(row.window_end),
                spreadsheet_text(row.statistic),
                "" if math.isnan(row.value) else round(row.value, DECIMALS),
            )
            for row in rows
        )
        self._out.flush()
