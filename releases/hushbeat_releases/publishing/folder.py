"""A folder of Parquet files, `date=2026-03-01/000000-FINGERPRINT.parquet`, each replaced whole.

Which rows a file holds, their order and its time of modification follow from the plan and the
steps alone. Other files begin with `_` or `.`, which readers of Parquet pass over.
"""

import errno
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_core.files import atomic_write, sync_folder
from hushbeat_core.times import DAY, format_time
from hushbeat_privacy.guarantee import guarantee
from hushbeat_releases.export import write_parquet
from hushbeat_releases.publishing.lock_file import locked
from hushbeat_releases.publishing.place import Place
from hushbeat_releases.publishing.target import Step, changed_meanwhile, cohorts_of
from hushbeat_releases.rows import SCHEMA
from hushbeat_schemas.locks import Lock

_ROWS_A_FILE = 100_000  # a round rewrites a few files, so this bounds its cost
_KEY = ("window_start", "statistic", "cohort")
_PLACE = "_place.json"


class FolderTarget:
    takes_flags = False

    def __init__(self, folder: Path) -> None:
        self._folder, self.address = folder, str(folder)
        with ExitStack() as held, self._explained():
            folder.mkdir(parents=True, exist_ok=True)
            names = {path.name for path in folder.iterdir()} - {"lost+found"}
            if _PLACE not in names and any(not name.startswith(".") for name in names):
                raise UserError(
                    f"The folder {folder} holds other files, and would not read as one table. "
                    "Give a new or empty folder."
                )
            held.enter_context(locked(folder / ".lock", self.address))
            self.place = self._kept_place()
            self._held = held.pop_all()

    def _kept_place(self) -> Place | None:
        with suppress(FileNotFoundError):
            return Place.parse((self._folder / _PLACE).read_bytes(), self.address)
        return None

    def write(self, steps: Sequence[Step]) -> None:
        with self._explained():
            if self._kept_place() != self.place:
                raise changed_meanwhile(self.address)
            if self.place is None:
                self._keep(Place(roll_ups=steps[0].place.roll_ups), 0)
            changed: dict[Path, list[tuple[Step, pa.Table]]] = defaultdict(list)
            for step in steps:
                if step.description:
                    path = self._folder / f"_guarantee-{step.lock.fingerprint}.json"
                    with _replacing(path, step.clock) as file:
                        file.write(json.dumps(_guarantee(step.lock), indent=2).encode())
                for name, rows in _by_file(step):
                    changed[self._folder / name].append((step, rows))
            # In order of deadline, since a day's folder keeps the date of the last one written.
            for path, parts in sorted(changed.items(), key=lambda one: one[1][-1][0].clock):
                self._merge(path, parts[-1][0], [rows for _, rows in parts])
            self._keep(steps[-1].place, steps[-1].clock)

    def _merge(self, path: Path, last: Step, parts: list[pa.Table]) -> None:
        if not path.parent.is_dir():
            path.parent.mkdir()
            sync_folder(self._folder)
        if path.exists():
            try:
                parts.append(pq.ParquetFile(path).read().cast(SCHEMA))
            except ValueError:
                raise UserError(
                    f"{path} is damaged. Publish to a new folder, which gets every row again."
                ) from None
        with _replacing(path, last.clock) as file:
            write_parquet([_newest(pa.concat_tables(parts))], file, _guarantee(last.lock))

    def _keep(self, place: Place, clock: int) -> None:
        with _replacing(self._folder / _PLACE, clock) as file:
            file.write(place.model_dump_json().encode())
        self.place = place

    def close(self) -> None:
        self._held.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            passing = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE)
            kind = UnavailableError if passing else UserError
            raise kind(
                f"Cannot publish to the folder {self.address}: {error.strerror or error}. "
                "Check the path, its disk and its permissions."
            ) from None


@contextmanager
def _replacing(path: Path, clock: int) -> Iterator[IO[bytes]]:
    """The file and its folder are dated at the deadline, since copies keep that time."""
    with atomic_write(path, draft_name=".draft") as file:
        yield file
        file.flush()
        os.utime(file.name, (clock, clock))
    with suppress(PermissionError):  # the folder is another user's
        os.utime(path.parent, (clock, clock))


@lru_cache(maxsize=16)
def _guarantee(lock: Lock) -> dict[str, Any]:
    return guarantee(lock)


@lru_cache(maxsize=16)
def _seconds_a_file(lock: Lock, roll_ups: bool) -> int:
    window = lock.plan.time.window
    statistics = sum(
        len(question.collector.statistics) * window / lock.span_seconds(number)
        for number, question in enumerate(lock.questions)
    )
    rows_a_window = statistics * len(cohorts_of(lock, roll_ups=roll_ups))
    return window * max(1, int(_ROWS_A_FILE / rows_a_window))


def _by_file(step: Step) -> Iterator[tuple[str, pa.Table]]:
    starts = step.rows["window_start"].cast(pa.int64()).to_numpy()
    firsts = starts - starts % DAY % _seconds_a_file(step.lock, step.place.roll_ups)
    for first in np.unique(firsts).tolist():
        date, time = format_time(first).removesuffix("Z").split("T")
        name = f"date={date}/{time.replace(':', '')}-{step.lock.fingerprint}.parquet"
        yield name, step.rows.filter(firsts == first)


def _newest(rows: pa.Table) -> pa.Table:
    """For each key in order, its row of the newest revision."""
    newest_first = [("revision", "descending"), ("final", "descending")]
    rows = rows.sort_by([*((name, "ascending") for name in _KEY), *newest_first])
    differs = [pc.not_equal(rows[name][1:], rows[name][:-1]).to_numpy() for name in _KEY]
    return rows.filter(np.append(True, np.any(differs, axis=0))).combine_chunks()
