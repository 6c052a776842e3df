"""A target's database, and the lock that keeps a second publisher out of it."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import event, make_url
from sqlalchemy.exc import DBAPIError

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_releases.database import Database
from hushbeat_releases.publishing.lock_file import WAIT_SECONDS, locked
from hushbeat_releases.publishing.target import second_publisher

PASSWORD_VARIABLE = "HUSHBEAT_TARGET_PASSWORD"
# The lock lasts for a transaction, so it works through PgBouncer. That transaction has no snapshot
# or id to hold up a vacuum. The server probes the connection, in case the publisher's host dies.
_LOCK = """
SELECT pg_try_advisory_xact_lock(hashtext('hushbeat publish'), hashtext(current_schema())),
    set_config('idle_in_transaction_session_timeout', '0', true),
    set_config('tcp_keepalives_idle', '10', true),
    set_config('tcp_keepalives_interval', '5', true),
    set_config('tcp_keepalives_count', '4', true)
"""


class TargetDatabase(Database):
    def __init__(self, address: str, stores: Sequence[str]) -> None:
        try:
            super().__init__(address, writable=True)
        except UserError as error:
            raise UserError(str(error).replace("The store's", "The target's")) from None
        if self.file is None and (password := _password(self.address, stores)) is not None:

            @event.listens_for(self.engine, "do_connect")
            def log_in(_: Any, __: Any, ___: Any, parameters: dict[str, Any]) -> None:
                parameters.setdefault("password", password)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Refuses if another publisher is inside this block."""
        if self.file is not None:
            path = self.file.path.resolve()
            with locked(path.with_name(f".{path.name}.lock"), self.address):
                yield
            return
        with self._explained():
            holder = self.engine.connect().execution_options(isolation_level="READ COMMITTED")
        try:
            deadline = time.monotonic() + WAIT_SECONDS
            with self._explained():
                while (taken := holder.exec_driver_sql(_LOCK).scalar()) is False:
                    if time.monotonic() > deadline:
                        raise second_publisher(self.address)
                    time.sleep(0.1)
            if taken is None:
                raise UserError(f"This user has no schema in {self.address}. Grant it one.")
            yield
        finally:
            with suppress(DBAPIError):
                holder.close()

    def _explain(self, error: DBAPIError) -> UserError:
        cause = " ".join(str(error.orig).splitlines()[0].split()).rstrip(".")
        problem = f"Cannot publish to {self.address}: {cause}."
        if self.file is None and "password" in cause:
            return UnavailableError(
                f"{problem} Put the target's password in {PASSWORD_VARIABLE}, or in PGPASSFILE."
            )
        if isinstance(super()._explain(error), UnavailableError):
            check = "its disk and permissions" if self.file else "the server, address and password"
            return UnavailableError(f"{problem} Check {check}.")
        return UserError(
            f"{problem} Check that this user may create and write tables there, and that nobody "
            "has altered the published ones."
        )


def _password(target: str, stores: Sequence[str]) -> str | None:
    """None leaves it to libpq. An empty one makes libpq pass over PGPASSWORD, for its file."""
    if password := os.environ.get(PASSWORD_VARIABLE):
        return password
    logins = {make_url(one)._replace(database=None) for one in (target, *stores) if "://" in one}
    return "" if len(logins) > 1 and "PGPASSWORD" in os.environ else None
