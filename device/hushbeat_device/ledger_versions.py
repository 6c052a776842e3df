"""Each version of the ledger's layout, and the numbered steps from one to the next.

Devices in the field hold these layouts, so a released entry never changes: add a version. A step
reads stored locks and reports as its own version wrote them, not through today's classes.
"""

import json
import math
import secrets
import sqlite3
from collections.abc import Callable
from fractions import Fraction

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, parse_duration

# Each table's columns. Version 0 is an empty file.
LAYOUTS: dict[int, dict[str, str]] = {
    0: {},
    1: {
        "account": "spent_until epsilon withdrawn",
        "plans": "fingerprint lock_file",
        "slots": "id fingerprint cohort question span_start span_end",
        "outbox": "id report",
    },
    2: {
        "account": "spent_until epsilon withdrawn identity changes clock_reached withdrawals rho",
        "plans": "fingerprint lock_file",
        "slots": "id fingerprint cohort question span_start span_end deadline",
        "outbox": "id report deadline",
        "payments": "date epsilon local rho",
        "claims": "period utc_offset since until",
        "offsets": "since until utc_offset",
    },
}


def _to_version_1(database: sqlite3.Connection) -> None:
    for statement in (
        "CREATE TABLE account "
        "(spent_until INTEGER, epsilon TEXT NOT NULL, withdrawn INTEGER NOT NULL)",
        "INSERT INTO account VALUES (NULL, '0', 0)",
        "CREATE TABLE plans (fingerprint TEXT PRIMARY KEY, lock_file TEXT NOT NULL)",
        "CREATE TABLE slots (id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL, "
        "cohort INTEGER NOT NULL, question INTEGER NOT NULL, "
        "span_start INTEGER NOT NULL, span_end INTEGER NOT NULL)",
        "CREATE TABLE outbox (id INTEGER PRIMARY KEY, report BLOB NOT NULL)",
    ):
        database.execute(statement)


def _to_version_2(database: sqlite3.Connection) -> None:
    """Add an identity, an account of ρ, deadlines to slots and reports, and local clocks' tables.

    Version 1 offered a report until it was acknowledged. Those that it leaves unsent get a period
    beyond their last deadline, so that the upgrade takes no recent report from the app. Nor did it
    count periods, so ρ starts at the most that its ε could have bought under any of its plans.
    """
    run = database.execute
    for statement in (
        "ALTER TABLE account ADD COLUMN identity TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE account ADD COLUMN changes INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE account ADD COLUMN clock_reached INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE account ADD COLUMN withdrawals INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE account ADD COLUMN rho TEXT NOT NULL DEFAULT '0'",
        "ALTER TABLE slots ADD COLUMN deadline INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE outbox ADD COLUMN deadline INTEGER NOT NULL DEFAULT 0",
        "CREATE TABLE payments "
        "(date INTEGER NOT NULL, epsilon REAL NOT NULL, local INTEGER NOT NULL, rho REAL NOT NULL)",
        "CREATE TABLE claims (period INTEGER NOT NULL, utc_offset INTEGER NOT NULL, "
        "since INTEGER NOT NULL, until INTEGER NOT NULL, PRIMARY KEY (period, utc_offset))",
        "CREATE TABLE offsets "
        "(since INTEGER NOT NULL, until INTEGER NOT NULL, utc_offset INTEGER NOT NULL)",
    ):
        run(statement)
    run("UPDATE account SET identity = ?", [secrets.token_hex(16)])
    reports, periods, daily = run("SELECT id, report FROM outbox").fetchall(), [], []
    rho_per_epsilon = Fraction(0)
    for fingerprint, text in run("SELECT fingerprint, lock_file FROM plans").fetchall():
        lock = json.loads(text)
        time = lock["plan"]["time"]
        lengths = {span: parse_duration(time[span]) for span in ("window", "period")}
        delay = parse_duration([time["grace"], *time["revisions"]][-1])
        periods.append(lengths["period"])
        epsilon = lock["plan"]["device"]["epsilon_per_period"]
        daily.append(epsilon * math.ceil(DAY / lengths["period"]))
        rho_per_epsilon = max(rho_per_epsilon, Fraction(lock["rho"]) / Fraction(epsilon))
        run("UPDATE slots SET deadline = span_end + ? WHERE fingerprint = ?", [delay, fingerprint])
        for number, report in reports:
            if report[-8:].hex() == fingerprint:
                start = int.from_bytes(report[5:9]) * lengths["window"]
                end = start + lengths[lock["questions"][report[4]]["span"]]
                deadline = end + delay + lengths["period"]
                run("UPDATE outbox SET deadline = ? WHERE id = ?", [deadline, number])
    if periods:
        run("UPDATE account SET clock_reached = spent_until - ?", [max(periods)])
        (spent,) = run("SELECT epsilon FROM account").fetchone()
        run("UPDATE account SET rho = ?", [str(Fraction(spent) * rho_per_epsilon)])
        # Version 1 did not note its last day's payments, or what it had read. Assume the most.
        last_day = [min(periods), max(daily), max(daily) * float(rho_per_epsilon)]
        run("INSERT INTO payments SELECT spent_until - ?, ?, 0, ? FROM account", last_day)
        run("INSERT INTO claims SELECT -1, 0, 0, spent_until FROM account")


STEPS: dict[int, Callable[[sqlite3.Connection], None]] = {1: _to_version_1, 2: _to_version_2}
LEDGER_FORMAT = max(STEPS)


def stored_version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def migrate(database: sqlite3.Connection, name: str) -> None:
    """Bring a ledger to the newest version, inside the caller's transaction."""
    version = stored_version(database)
    if version > LEDGER_FORMAT:
        raise UserError(
            f"The ledger {name} has version {version}, and this Hushbeat reads up to "
            f"{LEDGER_FORMAT}. Upgrade Hushbeat, and keep the ledger."
        )
    if _layout(database) != LAYOUTS.get(version):
        raise UserError(f"{name} is not a ledger. Check the path.")
    for number in range(version + 1, LEDGER_FORMAT + 1):
        try:
            STEPS[number](database)
        except (ValueError, LookupError, TypeError, ArithmeticError):
            raise sqlite3.DatabaseError("a lock or report in it is damaged") from None
        database.execute(f"PRAGMA user_version = {number}")


def _layout(database: sqlite3.Connection) -> dict[str, str]:
    run = database.execute
    tables = run("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
    columns = "SELECT name FROM pragma_table_info(?) ORDER BY cid"
    return {
        table: " ".join(column for (column,) in run(columns, [table]))
        for (table,) in tables.fetchall()
    }
