"""A PostgreSQL or SQLite target. Each step is one transaction, which moves the place too."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache, partial

from sqlalchemy import Connection, inspect, select, text, update

from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_privacy.cohorts import Cells
from hushbeat_privacy.guarantee import guarantee
from hushbeat_releases.export import rows_of
from hushbeat_releases.groups import fixed_values
from hushbeat_releases.publishing import sql_tables as tables
from hushbeat_releases.publishing.place import Place
from hushbeat_releases.publishing.sql_database import TargetDatabase
from hushbeat_releases.publishing.sql_tables import PLACE, upsert
from hushbeat_releases.publishing.target import (
    Description,
    Flags,
    Step,
    changed_meanwhile,
    cohorts_of,
)
from hushbeat_releases.rows import DECIMALS, SCHEMA, statistic_names

_ROWS_A_SLICE = 20_000


class SqlTarget:
    takes_flags = True

    def __init__(self, address: str, stores: Sequence[str] = ()) -> None:
        """`stores` are the addresses that it is published from, whose password it must not get."""
        self._database = database = TargetDatabase(address, stores)
        self.address = database.address
        with ExitStack() as held:
            held.callback(database.engine.dispose)
            held.enter_context(database.alone())
            kept = self._kept_place()
            if kept is None:
                with database.creation() as connection:
                    tables.METADATA.create_all(connection, checkfirst=False)
                    upsert(connection, PLACE, PLACE.c.keys(), [(1, "")])
            self._kept = kept or ""
            self.place = Place.parse(kept, self.address) if kept else None
            self._held = held.pop_all()

    def _kept_place(self) -> str | None:
        """None if the tables are still to be made, and empty before the first step."""
        if self._database.file is not None and not self._database.file.path.exists():
            return None
        with self._database.transaction() as connection:
            # Only in the current schema: a later one in the search path may hold another series.
            inspector = inspect(connection)
            has_table = partial(inspector.has_table, schema=inspector.default_schema_name)
            if has_table(PLACE.name):
                return connection.scalar(select(PLACE.c.place)) or self._empty(connection)
            if taken := next(filter(has_table, tables.METADATA.tables), None):
                raise UserError(
                    f"{self.address} has a table `{taken}` that is not this publisher's. "
                    "Use a new database, or another schema."
                )
        return None

    def _empty(self, connection: Connection) -> str:
        if connection.scalar(select(PLACE.c.id)) is None:
            raise UserError(
                f"{self.address} has lost its place: `{PLACE.name}` was emptied. "
                "Drop the published tables, or use a new database."
            )
        return ""

    def write(self, steps: Sequence[Step]) -> None:
        for step in steps:
            after = step.place.model_dump_json()
            with self._database.transaction(write=True) as connection:
                # Even a publisher that has lost its lock can only take the very next step.
                move = update(PLACE).where(PLACE.c.place == self._kept).values(place=after)
                if connection.execute(move).rowcount != 1:
                    raise changed_meanwhile(self.address)
                if step.description:
                    _describe(connection, step, step.description)
                _write_rows(connection, step)
                _write_gaps(connection, step)
                if step.flags:
                    _replace_flags(connection, step.flags)
            self._kept, self.place = after, step.place

    def close(self) -> None:
        self._held.close()


def _describe(connection: Connection, step: Step, description: Description) -> None:
    lock, facts = step.lock, guarantee(step.lock)
    tables.add_dimensions(connection, lock.plan.cells)
    plan = {
        "fingerprint": lock.fingerprint,
        "name": lock.plan.name,
        "since": None if description.since is None else format_time(description.since),
        "until": None if description.until is None else format_time(description.until),
        "clock": lock.plan.time.clock,
        "guarantee": "\n".join([f"Unit of privacy: {facts['unit']}.", *facts["words"].values()]),
        "guarantee_json": facts,
    }
    if description.notes is not None:
        plan["notes"] = "\n".join(note[0].upper() + note[1:] for note in description.notes)
    upsert(connection, tables.PLANS, list(plan), [tuple(plan.values())])
    cohorts = [(lock.fingerprint, name) for name in cohorts_of(lock, roll_ups=step.place.roll_ups)]
    upsert(connection, tables.COHORTS, tables.COHORTS.c.keys(), cohorts)
    statistics = {
        one.name: (lock.fingerprint, one.name, one.measure, one.unit)
        for question in lock.questions
        for one in question.collector.statistics
    }
    upsert(connection, tables.STATISTICS, tables.STATISTICS.c.keys(), statistics.values())


def _write_rows(connection: Connection, step: Step) -> None:
    cells = step.lock.plan.cells
    column_of = tables.dimension_columns(connection) if cells.dimensions else {}
    columns = [*SCHEMA.names, *(column_of[one.name] for one in cells.dimensions)]
    for first in range(0, len(step.rows), _ROWS_A_SLICE):
        some = rows_of(step.rows.slice(first, _ROWS_A_SLICE))
        rows = [(*row, *_dimension_values(cells, row[0])) for row in some]
        for table in tables.WITH_DIMENSIONS:
            upsert(connection, table, columns, rows)


@lru_cache(maxsize=1 << 17)
def _dimension_values(cells: Cells, cohort: str) -> tuple[str | None, ...]:
    fixed = fixed_values(cells, cohort) or {}
    return tuple(fixed.get(dimension.name) for dimension in cells.dimensions)


def _write_gaps(connection: Connection, step: Step) -> None:
    rows = [
        (name, format_time(gap.start), format_time(gap.stop), gap.series[1])
        for gap in step.gaps
        for name in dict.fromkeys(statistic_names(step.lock.questions[gap.series[0]]))
    ]
    upsert(connection, tables.GAPS, tables.GAPS.c.keys(), rows)


def _replace_flags(connection: Connection, flags: Flags) -> None:
    outdated = text(f"DELETE FROM {tables.FLAGS.name} WHERE window_end >= :since")
    connection.execute(outdated, {"since": format_time(flags.since)})
    rows = [
        (x.cohort, format_time(x.start), format_time(x.end), x.statistic, round(x.size, DECIMALS))
        for x in flags.changes
    ]
    upsert(connection, tables.FLAGS, tables.FLAGS.c.keys(), rows)
