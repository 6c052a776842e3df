"""A folder as a log: its kind, its claims and its dead letters."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from hushbeat_core.errors import UserError
from hushbeat_core.files import sync_folder
from hushbeat_schemas.v1.log_records import CLAIM_MAGIC
from hushbeat_transport.claims import Claims
from hushbeat_transport.dead_letters import distinct_rejections, rejection_record
from hushbeat_transport.folder.containers import encode_container, open_container
from hushbeat_transport.folder.disk import (
    explained,
    file_numbers,
    locked,
    numbered_path,
    write_whole,
)
from hushbeat_transport.folder.reader import FolderReader
from hushbeat_transport.folder.segments import find_end, read_header
from hushbeat_transport.folder.writer import FolderWriter
from hushbeat_transport.log import (
    END_OF_TIME_MS,
    Claim,
    Cursor,
    LogState,
    Reader,
    Rejection,
    Writer,
)
from hushbeat_transport.refusals import ended_log, missing_log, other_kind

REJECTIONS_PER_FILE = 1000
REJECTION_FILES = 100


class FolderLog:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()  # a worker may have another working directory
        with explained(folder):
            if folder.exists() and not folder.is_dir():
                raise UserError(
                    f"{folder} is a file, but a log is a folder or a kafka:// address. "
                    "Give a folder, which need not exist yet."
                )

    @property
    def address(self) -> str:
        return str(self._folder)

    def state(self) -> LogState | None:
        replay = self._is_replay()
        if replay is None:
            return None
        with explained(self._folder):
            headers = (read_header(self._folder, offset) for offset in file_numbers(self._folder))
            oldest = next(filter(None, headers), None)
            oldest_ms = oldest.first_ms if oldest and oldest.first_ms < END_OF_TIME_MS else None
            return LogState(replay, 1, oldest_ms, find_end(self._folder).sealed_until)

    def prepare(self, *, replay: bool, keep_seconds: int) -> LogState:
        """`keep_seconds` is ignored: a folder keeps every file until its owner removes it."""
        if self._is_replay() is None:
            with explained(self._folder):
                self._folder.mkdir(parents=True, exist_ok=True)
            with locked(self._folder):
                if self._is_replay() is None:
                    kind = {"version": 1, "kind": "replay" if replay else "live"}
                    write_whole(self._folder / "log.json", json.dumps(kind).encode())
        state = self.state()
        if state is None:
            raise missing_log(self.address)
        if state.replay != replay:
            raise other_kind(self.address, replay=state.replay)
        return state

    def writer(self) -> Writer:
        replay = self._require()
        with explained(self._folder):
            end_of_log = find_end(self._folder).sealed_until
        if end_of_log is not None:
            raise ended_log(self.address, end_of_log)
        return FolderWriter(self._folder, replay=replay)

    def reader(self, cursor: Cursor) -> Reader:
        return FolderReader(self._folder, cursor, replay=self._require())

    def claim(self, fingerprint: str, store_id: str) -> Claim:
        claims = self._amend_claims(lambda claims: claims.bid(fingerprint, store_id))
        return claims.winners[fingerprint]

    def note_released(self, fingerprint: str, until: int) -> None:
        self._amend_claims(lambda claims: claims.advance(fingerprint, until))

    def set_aside(self, rejections: Sequence[Rejection]) -> None:
        if not rejections:
            return
        self._require()
        folder = self._folder / "rejected"
        records = list(map(rejection_record, rejections[-REJECTIONS_PER_FILE * REJECTION_FILES :]))
        with locked(self._folder):
            folder.mkdir(exist_ok=True)
            # Fill up the newest file, so that the bound is on letters and not on calls.
            number = max(file_numbers(folder), default=0)
            held = _read_rejections(numbered_path(folder, number))
            if len(held) < REJECTIONS_PER_FILE:
                records = held + records
            else:
                number += 1
            for start in range(0, len(records), REJECTIONS_PER_FILE):
                part = records[start : start + REJECTIONS_PER_FILE]
                path = numbered_path(folder, number + start // REJECTIONS_PER_FILE)
                write_whole(path, encode_container("rejection", part))
            for old in file_numbers(folder)[:-REJECTION_FILES]:
                numbered_path(folder, old).unlink(missing_ok=True)

    def rejections(self) -> list[Rejection]:
        self._require()
        folder = self._folder / "rejected"
        with explained(self._folder):
            paths = [numbered_path(folder, number) for number in file_numbers(folder)]
            return distinct_rejections(row for path in paths for row in _read_rejections(path))

    def _amend_claims(self, amendment: Callable[[Claims], dict[str, Any] | None]) -> Claims:
        self._require()
        path = self._folder / "claims" / "claims.avro"
        remedy = "Restore it from a copy: it keeps a second store from releasing the same reports."
        claims = Claims()
        with locked(self._folder):
            with suppress(FileNotFoundError), open_container(path, remedy) as container:
                for record in chain.from_iterable(container):
                    if record["magic"] != CLAIM_MAGIC:
                        raise ValueError
                    claims.take(record)
                if not claims.winners:
                    raise ValueError
            if record := amendment(claims):
                claims.take(record)
                if not path.parent.exists():
                    path.parent.mkdir()
                    sync_folder(self._folder)
                write_whole(path, encode_container("claim", claims.records()))
        return claims

    def _require(self) -> bool:
        replay = self._is_replay()
        if replay is None:
            raise missing_log(self.address)
        return replay

    def _is_replay(self) -> bool | None:
        """None if there is no log here yet."""
        path = self._folder / "log.json"
        with explained(self._folder):
            if not path.exists():
                names = {entry.name for entry in self._folder.glob("[!.]*")} - {"lost+found"}
                if not names:
                    return None
                if not path.exists():  # another process may have just made it
                    raise UserError(
                        f"{self._folder} holds other files but no log. Give a new or empty folder."
                    )
            content = path.read_bytes()
        with suppress(ValueError, KeyError, TypeError):
            fields = json.loads(content)
            if fields["version"] == 1:
                return {"live": False, "replay": True}[fields["kind"]]
        raise UserError(
            f"{path} is damaged, or from a newer version of Hushbeat. Restore it, or upgrade."
        )


def _read_rejections(path: Path) -> list[dict[str, Any]]:
    with suppress(FileNotFoundError), open_container(path, "Remove it.") as container:
        return list(chain.from_iterable(container))
    return []
