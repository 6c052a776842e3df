"""Holding reports for a moment, then writing them to the log together and in random order."""

import asyncio
import logging
import secrets
from dataclasses import dataclass, field

from hushbeat import UserError
from hushbeat_schemas.log import Writer
from hushbeat_schemas.reports import MAX_RECORD_BYTES

REPORTS_A_RECORD = 1000
_LOGGER = logging.getLogger(__name__)


@dataclass
class _Pack:
    reports: list[bytes] = field(default_factory=list, repr=False)
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    stored: bool = False


class Packer:
    def __init__(self, writer: Writer, hold_seconds: float, capacity: int) -> None:
        self._writer, self._hold_seconds, self._capacity = writer, hold_seconds, capacity
        self._open = _Pack()

    async def store(self, report: bytes) -> bool:
        """True once the log has acknowledged the report. After False it may be there or not."""
        pack = self._open
        if len(pack.reports) >= self._capacity:
            return False
        pack.reports.append(report)
        await pack.settled.wait()
        return pack.stored

    async def run(self) -> None:
        """Write on a timer of its own, so that a record's stamp is no report's time of arrival."""
        while True:
            await asyncio.sleep(self._hold_seconds)
            pack, self._open = self._open, _Pack()
            if pack.reports:
                pack.stored = await asyncio.to_thread(self._write, pack.reports)
                pack.settled.set()

    def _write(self, reports: list[bytes]) -> bool:
        # In order of arrival, they could be matched to a record of the network's traffic.
        secrets.SystemRandom().shuffle(reports)
        # Sealed reports take a kilobyte or more, and the job sets an oversized record aside whole.
        most = min(REPORTS_A_RECORD, MAX_RECORD_BYTES // len(reports[0]))
        starts = range(0, len(reports), most)
        try:
            self._writer.append([b"".join(reports[i : i + most]) for i in starts])
        except UserError as error:
            _LOGGER.warning("%s Devices are told to try again.", error)
            return False
        return True
