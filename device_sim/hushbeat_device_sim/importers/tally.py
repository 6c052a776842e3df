"""Merges the files' readings, counts each once, and words what was left out."""

from collections import Counter, defaultdict

import numpy as np

from hushbeat_device_sim.importers.batch import Batch
from hushbeat_device_sim.importers.problems import printable
from hushbeat_device_sim.importers.readings import Readings
from hushbeat_privacy.arrays import Floats

DUPLICATE = "same person, instant and value as another"
_EXAMPLES = 3


class Tally:
    def __init__(self) -> None:
        self._rows: dict[str, list[Floats]] = defaultdict(list)
        self._formats: set[str] = set()
        self._zoned: set[bool] = set()
        self._skipped: Counter[str] = Counter()
        self._first_skipped: dict[str, str] = {}
        self._remarks: dict[str, list[str]] = defaultdict(list)
        self._unnamed_files: Counter[str] = Counter()

    def add(self, batch: Batch, name: str, owner: str) -> int:
        """Take a file's readings and say how many. Those that name no person are the owner's."""
        settled = list(batch.settled())
        for person, zoned, rows in settled:
            self._rows[person or owner].append(rows)
            self._formats.add(batch.format)
            self._zoned.add(zoned)
        self._unnamed_files[owner] += any(not person for person, _, _ in settled)
        if settled:
            for remark in dict.fromkeys(batch.remarks):
                self.remark(name, remark)
        self._skipped += batch.skipped
        for reason, line in batch.first_skipped_line.items():
            where = f"{printable(name)}, line {line}" if line else printable(name)
            self._first_skipped.setdefault(reason, where)
        return sum(len(rows) for _, _, rows in settled)

    def remark(self, name: str, sentence: str) -> None:
        self._remarks[sentence].append(name)

    def readings(self) -> Readings:
        persons = sorted(self._rows)
        times, bpms = zip(*(self._distinct(person) for person in persons), strict=True)
        return Readings(
            persons=tuple(persons),
            person=np.repeat(np.arange(len(persons)), [len(time) for time in times]),
            time=np.concatenate(times) if len(persons) > 1 else times[0],
            bpm=np.concatenate(bpms) if len(persons) > 1 else bpms[0],
            formats=tuple(sorted(self._formats)),
            zone_known=False not in self._zoned,
            skipped=dict(self._skipped),
            remarks=tuple(self._notes(persons)),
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
            notes.append(f"{', '.join(map(printable, names[:_EXAMPLES]))}{more}: {sentence}")
        notes += [
            f"{printable(owner)}: {count:,} files or sheets name no person, so they count as one "
            "person's. Give files one by one to keep people apart."
            for owner, count in self._unnamed_files.items()
            if count > 1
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
