"""Making a store's tables and bringing them up to date, with Alembic. Only writers import this."""

from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Lock
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, insert, inspect, text

from hushbeat_core.errors import UserError
from hushbeat_releases.database import Database
from hushbeat_releases.tables import FORMAT_1

SCRIPTS = Path(__file__).with_name("migrations")
# Not Alembic's default name, which another application in the same database may be using.
VERSION_TABLE = "hushbeat_alembic_version"
_FIRST = "format_1"
_CREATION_LOCK = int.from_bytes(b"hushbeat")
_ALEMBIC = Lock()  # Alembic hands a migration its connection through a global


def create_tables(database: Database, first_row: Mapping[str, Any]) -> None:
    """Make a store of format 1 with this row in `deployment`, and migrate it: all or nothing."""
    with database.creation() as connection:
        if database.file is None:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})")
        ours = {*FORMAT_1.deployment.metadata.tables, VERSION_TABLE}
        if ours.intersection(inspect(connection).get_table_names()):
            raise UserError(f"{database.address} is in use. Give a new file or database.")
        _run(command.upgrade, connection, _FIRST)
        connection.execute(insert(FORMAT_1.deployment).values(format=1, **first_row))
        _share_version_table(connection)
        _run(command.upgrade, connection, "head")


def migrate(database: Database) -> None:
    """Bring a store up to date, in one transaction that other writers wait for.

    A store without a version table is of format 1, and is adopted by adding one. A user who may not
    change the tables leaves that to their owner, and is refused only if a migration is waiting.
    """
    newest_first = [script.revision for script in ScriptDirectory(SCRIPTS).walk_revisions()]
    behind = (None, *newest_first[1:])  # an unknown revision is a later release's
    found = database.read(_revision)
    if found not in behind:
        return
    if database.writable:
        with database.transaction(write=True) as connection:
            if database.file is not None or _lock_as_owner(connection):
                found = _revision(connection)  # another writer may have come first
                if found is None:
                    _run(command.stamp, connection, _FIRST)
                    _share_version_table(connection)
                if found in behind:
                    _run(command.upgrade, connection, "head")
                return
    if (found or _FIRST) != newest_first[0]:
        raise UserError(
            f"The store {database.address} must be migrated, which this user may not do. "
            "Run `hushbeat init PLAN --store STORE` as the store's owner."
        )


def _revision(connection: Connection) -> str | None:
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    return context.get_current_revision()


def _lock_as_owner(connection: Connection) -> bool:
    """On PostgreSQL, take the owner's role if this one may, and hold off other writers."""
    owner = connection.scalar(
        text(
            "SELECT pg_get_userbyid(relowner) FROM pg_class "
            "WHERE oid = 'deployment'::regclass AND pg_has_role(relowner, 'USAGE') "
            "AND has_schema_privilege(relowner, relnamespace, 'CREATE')"
        )
    )
    if owner is not None:
        # What a superuser made in its own name, the owner could not migrate later.
        connection.execute(text("SELECT set_config('role', :owner, true)"), {"owner": owner})
        connection.exec_driver_sql("LOCK TABLE deployment IN EXCLUSIVE MODE")
    return owner is not None


def _share_version_table(connection: Connection) -> None:
    """The job and `pg_dump` must be able to read it under the grants that they already have."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"GRANT SELECT ON {VERSION_TABLE} TO PUBLIC")


def _run(action: Callable[[Config, str], None], connection: Connection, revision: str) -> None:
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    with _ALEMBIC:
        action(config, revision)
