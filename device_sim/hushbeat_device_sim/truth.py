"""The true values of the released statistics, which only a simulation can know."""

import csv
import math
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import IO, NamedTuple

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.times import format_time
from hushbeat_device_sim.fleet import Answers, Fleet
from hushbeat_releases.export import spreadsheet_text
from hushbeat_schemas.locks import Lock


class TruthRow(NamedTuple):
    cohort: str
    window_start: int
    window_end: int
    statistic: str
    value: float


class Truth:
    """Each statistic over all active devices, whether or not they reported.

    It is given for each cell, then each roll-up, then the fleet.
    """

    def __init__(self, fleet: Fleet) -> None:
        self._lock, self._population = fleet.lock, fleet.population
        self._active = np.empty(0, np.bool_)
        self._devices_per_profile: Floats = np.empty(0)

    def rows(self, answers: Answers) -> Iterator[TruthRow]:
        question, people = self._lock.questions[answers.question], self._population
        active = people.active(answers.span_start)
        if not np.array_equal(active, self._active):
            self._active = active
            self._devices_per_profile = np.bincount(
                people.profile_of_device[active], minlength=len(answers.observations)
            ).astype(float)
        reports = np.bincount(
            people.profile_of_device[answers.devices], minlength=len(answers.observations)
        )
        reference, counted = question.reference, question.reports
        spans = []
        for statistic in question.collector.statistics:
            offset, length = statistic.part or (0, answers.span_end - answers.span_start)
            start = answers.span_start + offset
            spans.append((statistic, start, start + length))
        for group, profiles in self._profiles_of_groups:
            values = reference.truth(
                answers.observations[profiles], self._devices_per_profile[profiles]
            )
            values[counted] = int(reports[profiles].sum())
            for statistic, start, end in spans:
                yield TruthRow(group, start, end, statistic.name, values.get(statistic, math.nan))

    @cached_property
    def _profiles_of_groups(self) -> list[tuple[str, Ints]]:
        cells, found = self._lock.plan.cells, list[tuple[str, Ints]]()
        each_cell = (list(cells.names), np.arange(len(cells.names)))
        for names, group_of_cell in (each_cell, *map(cells.grouped_by, [*cells.groupings, ()])):
            groups = group_of_cell[self._population.cohort_of_profile]
            ends = np.cumsum(np.bincount(groups, minlength=len(names)))
            found += zip(names, np.split(np.argsort(groups, kind="stable"), ends[:-1]), strict=True)
        return found


class TruthWriter:
    """CSV with the columns of an export, up to `value`."""

    def __init__(self, out: IO[str], lock: Lock) -> None:
        listed = (one for question in lock.questions for one in question.collector.statistics)
        self._decimals = {one.name: one.decimals for one in listed}
        self._out, self._writer = out, csv.writer(out, lineterminator="\n")
        self._writer.writerow(TruthRow._fields)

    def __call__(self, rows: Iterable[TruthRow]) -> None:
        text, instant = cache(spreadsheet_text), cache(format_time)
        self._writer.writerows(
            (
                text(row.cohort),
                instant(row.window_start),
                instant(row.window_end),
                text(row.statistic),
                "" if math.isnan(row.value) else round(row.value, self._decimals[row.statistic]),
            )
            for row in rows
        )
        self._out.flush()
