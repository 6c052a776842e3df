"""From what a user types as TARGET to an open target."""

import logging
import re
from pathlib import Path

from sqlalchemy import make_url

from hushbeat_core.errors import UserError
from hushbeat_releases.chain import Chain
from hushbeat_releases.publishing.target import Target

_FORMS = "Give postgresql://…, sqlite:///FILE, kafka://host:port/topic or a folder."
# A file, an address that lacks its scheme, or libpq's keywords. `C:` is a drive.
_NO_FOLDER = re.compile(
    r".*\.(db|sqlite3?|parquet|csv)|[\w.-]{2,}:.*|[\w.:-]+@.*|.*\b(host|dbname|password) *=.*"
)
_LOGGER = logging.getLogger(__name__)


def open_target(
    address: str, chain: Chain, kafka_config: Path | None = None, schema_id: int | None = None
) -> Target:
    """Creates the target if need be. No message repeats the address, which may hold a password."""
    scheme, separator, rest = address.partition("://")
    scheme = scheme.lower() if separator else ""
    if "\0" in address or not address.strip():
        raise UserError(f"The target's address is empty or not a path. {_FORMS}")
    if scheme == "kafka":
        from hushbeat_releases.publishing.topic import TopicTarget

        return TopicTarget.open(address, kafka_config, schema_id)
    if kafka_config is not None or schema_id is not None:
        raise UserError("--kafka-config and --schema-id are for a kafka:// target. Leave them out.")
    if not separator:
        from hushbeat_releases.publishing.folder import FolderTarget

        if _NO_FOLDER.fullmatch(address) and not Path(address).is_dir():
            raise UserError(f"The target does not look like a folder, and has no scheme. {_FORMS}")
        return FolderTarget(Path(address).expanduser().absolute())

    from hushbeat_releases.publishing.sql import SqlTarget

    if scheme == "sqlite" and re.fullmatch(r"/.*[^/]", rest) and "://" not in rest:
        file = Path(rest[1:]).expanduser()
        stores = (Path(store.address) for store in chain.stores if "://" not in store.address)
        if file.exists() and any(map(file.samefile, stores)):
            raise UserError("The target is the store itself. Choose another file.")
        return SqlTarget(str(file))
    if scheme not in ("postgresql", "postgres"):
        raise UserError(f"The target's address is not understood. {_FORMS}")
    target = SqlTarget(f"{scheme}://{rest}", [store.address for store in chain.stores])
    if _server(target.address) in (_server(store.address) for store in chain.stores):
        _LOGGER.warning(
            "The target is on the store's own server, whose transaction ids and statistics show "
            "how the job cut its work. Its logins are outside the release guarantee: give "
            "analysts another server."
        )
    return target


def _server(address: str) -> tuple[str | None, int] | None:
    if "://" not in address:
        return None
    url = make_url(address)
    return "127.0.0.1" if url.host in (None, "localhost") else url.host, url.port or 5432
