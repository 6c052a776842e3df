"""Merges the files' readings, counts each once, and writes the notes on what was left out."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_device_sim.importers import averages
from hushbeat_device_sim.importers.batch import Batch, Series
from hushbeat_device_sim.importers.labels import Labels
from hushbeat_device_sim.importers.problems import printable
from hushbeat_device_sim.importers.readings import Readings, SignalValues
from hushbeat_device_sim.importers.signal_tally import merge_values

DUPLICATE = "same person, instant and value as another"
SUMMARY = "an average over a day or a workout, beside the samples"
_ONLY_SUMMARIES = "The rows look like averages over days or workouts. Each counts as one reading."
_EXAMPLES = 3


class _Part(NamedTuple):
    """One person's readings from one file."""

    file: str
    owner: str
    batch: Batch
    series: Series
    seconds: float
    """How long each reading is an average over, or 0 for samples."""


class Tally:
    def __init__(self) -> None:
        self._parts: list[_Part] = []
        self._rows: dict[str, list[Floats]] = defaultdict(list)
        self._formats: set[str] = set()
        self._zoned: set[bool] = set()
        self._skipped: Counter[str] = Counter()
        self._first_skipped: dict[str, str] = {}
        self._remarks: dict[str, dict[str, None]] = defaultdict(dict)
        self._unnamed_files: dict[str, dict[str, Batch]] = defaultdict(dict)
        self._signals: dict[str, list[SignalValues]] = defaultdict(list)
        self._signal_formats: set[str] = set()
        self._labels = Labels()

    def add(self, batch: Batch, name: str, owner: str) -> int:
        """Take a file's readings and say how many. Those that name no person are the owner's."""
        settled = list(averages.without_day_rows(batch))
        seconds = averages.averaged_seconds(settled)
        for series in settled:
            long = series.averaged and seconds > averages.SAMPLE_SECONDS
            self._parts.append(_Part(name, owner, batch, series, seconds if long else 0))
        for signal, values in batch.signals.items():
            persons = tuple(person or owner for person in values.persons)
            self._signals[signal].append(replace(values, persons=persons))
            self._signal_formats.add(batch.format)
        for remark in batch.remarks if batch.signals else ():
            self.remark(name, remark)
        self._labels.merge(batch.labels, owner)
        self._skipped += batch.skipped
        for reason, line in batch.first_skipped_line.items():
            where = f"{printable(name)}, {batch.line_word} {line}" if line else printable(name)
            self._first_skipped.setdefault(reason, where)
        others = sum(len(values.value) for values in batch.signals.values())
        return others + sum(len(series.rows) for series in settled)

    def remark(self, name: str, sentence: str) -> None:
        self._remarks[sentence][name] = None

    def readings(self) -> Readings:
        self._merge()
        persons = sorted(self._rows)
        none = [(np.empty(0), np.empty(0))]
        times, bpms = zip(*[self._distinct(person) for person in persons] or none, strict=True)
        notes: list[str] = []
        signals = {name: merge_values(name, own, notes) for name, own in self._signals.items()}
        everyone = persons or sorted({one for own in signals.values() for one in own.persons})
        return Readings(
            persons=tuple(everyone),
            person=np.repeat(np.arange(len(times)), [len(time) for time in times]),
            time=np.concatenate(times) if len(persons) > 1 else times[0],
            bpm=np.concatenate(bpms) if len(persons) > 1 else bpms[0],
            formats=tuple(sorted(self._formats or self._signal_formats)),
            zone_known=self._zoned == {True},
            skipped=dict(self._skipped),
            remarks=(*self._notes(everyone), *notes),
            signals=signals,
            labels=self._labels,
        )

    def _merge(self) -> None:
        """Give each part to its person, without the averages that stand beside samples."""
        parts, self._parts = self._parts, []
        persons = _persons(parts)
        self._remark_on_shared_names(parts)
        samples: dict[str, list[Floats]] = defaultdict(list)
        sampled = set()
        for part, person in zip(parts, persons, strict=True):
            if not averages.is_summary(part.seconds):
                sampled |= {part.owner, person}
            if not part.seconds:
                samples[person].append(part.series.rows[:, 0])

        @lru_cache(maxsize=1)
        def sample_times(person: str) -> Floats:
            return np.sort(np.concatenate(samples[person]))

        for part, person in zip(parts, persons, strict=True):
            rows = part.series.rows
            if averages.is_summary(part.seconds):
                if {part.owner, person} & sampled:
                    rows = rows[:0]
                elif part.seconds < np.inf:
                    self.remark(part.file, _ONLY_SUMMARIES)
            elif part.seconds and person in samples:
                rows = rows[~averages.covered(rows[:, 0], part.seconds, sample_times(person))]
            if dropped := len(part.series.rows) - len(rows):
                self._skipped[SUMMARY] += dropped
                self._first_skipped.setdefault(SUMMARY, printable(part.file))
            if len(rows):
                self._keep(part, person, rows)

    def _keep(self, part: _Part, person: str, rows: Floats) -> None:
        self._rows[person].append(rows)
        self._formats.add(part.batch.format)
        self._zoned.add(part.series.zoned)
        if person == part.owner:
            self._unnamed_files[person][part.file] = part.batch
        for remark in part.batch.remarks:
            self.remark(part.file, remark)

    def _remark_on_shared_names(self, parts: list[_Part]) -> None:
        """A study's id, or the user 1 of each app's database, is no reason to merge two inputs."""
        names: dict[str, set[str]] = defaultdict(set)
        for part in parts:
            if part.batch.person_column_guessed or part.series.person in ("0", "1"):
                names[part.owner].add(part.series.person)
        lone = Counter(min(found) for found in names.values() if len(found) == 1)
        for owner, found in names.items():
            if len(found) == 1 and lone[min(found)] > 1:
                self.remark(
                    owner,
                    "These all name the same person, so they count as one. "
                    "If they are different people, give --person-column none.",
                )

    def _distinct(self, person: str) -> tuple[Floats, Floats]:
        parts = self._rows.pop(person)
        rows = np.concatenate(parts) if len(parts) > 1 else parts[0]
        # Complex numbers sort by time and then bpm in place, where lexsort would need copies.
        pairs = rows.view(np.complex128)[:, 0]
        pairs.sort()
        fresh = np.append(True, pairs[1:] != pairs[:-1])
        self._skipped += Counter({DUPLICATE: len(fresh) - int(fresh.sum())})
        return rows[:, 0][fresh], rows[:, 1][fresh]

    def _notes(self, persons: list[str]) -> list[str]:
        notes = []
        for reason, count in self._skipped.most_common():
            where = self._first_skipped.get(reason)
            first = f" ({'the first ' if count > 1 else ''}in {where})" if where else ""
            notes.append(f"Skipped {count:,} row{'s' * (count > 1)}: {reason}{first}.")
        for sentence, names in self._remarks.items():
            more = f" and {len(names) - _EXAMPLES:,} more" if len(names) > _EXAMPLES else ""
            notes.append(f"{', '.join(map(printable, list(names)[:_EXAMPLES]))}{more}: {sentence}")
        notes += [
            f"{printable(owner)}: {len(files):,} files or sheets name no person, so they count "
            f"as one person's. {_how_to_keep_apart(list(files.values()))}"
            for owner, files in self._unnamed_files.items()
            if len(files) > 1
        ]
        if len({person.casefold().rstrip(".") for person in persons}) < len(persons):
            notes.append(
                "Some persons' names differ only in letter case or a final period. "
                "They count as different people."
            )
        if len(self._zoned) > 1:
            notes.append(
                "Some times have a zone and some have none; those were taken as UTC. "
                "Give --timezone to place them."
            )
        return notes


def _persons(parts: list[_Part]) -> list[str]:
    """Whose each part is. In one account's export, files that name nobody are that account's."""
    accounts: dict[str, set[str]] = defaultdict(set)
    for part in parts:
        if part.batch.one_account and part.series.person:
            accounts[part.owner].add(part.series.person)
    holders = {owner: min(names) for owner, names in accounts.items() if len(names) == 1}
    return [part.series.person or holders.get(part.owner, part.owner) for part in parts]


def _how_to_keep_apart(files: list[Batch]) -> str:
    for name in files[0].constants:
        values = {file.constants.get(name) for file in files}
        if len(values) > 1 and None not in values:
            shown = repr(printable(name, 40))
            return f"If the column {shown} names them, give --person-column {shown}."
    return "Give files one by one to keep people apart."
