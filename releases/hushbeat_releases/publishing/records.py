"""Released rows as Kafka records: a key for compaction, and a value under release.v1.avsc."""

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from hushbeat_core.errors import UserError
from hushbeat_releases.export import rows_of
from hushbeat_releases.groups import fixed_values
from hushbeat_releases.publishing.target import Step
from hushbeat_releases.rows import SCHEMA
from hushbeat_schemas.avro_codec import decode, encode

_REGISTRY_PREFIX = struct.Struct(">xi")
_ROWS_A_SLICE = 20_000


class Version(NamedTuple):
    """Of two records with one key, the greater replaces the lesser."""

    revision: int
    final: bool


@dataclass(frozen=True)
class Codec:
    schema_id: int | None  # in a Schema Registry, whose framing then goes ahead of each value

    def __post_init__(self) -> None:
        if self.schema_id is not None and not 0 < self.schema_id < 2**31:
            raise UserError("A schema id is between 1 and 2147483647. Give the registry's own.")

    def records(self, step: Step) -> Iterator[tuple[bytes, Version, bytes]]:
        """The key, version and value of each row."""
        prefix = b"" if self.schema_id is None else _REGISTRY_PREFIX.pack(self.schema_id)
        cells, fingerprint = step.lock.plan.cells, step.lock.fingerprint
        for first in range(0, len(step.rows), _ROWS_A_SLICE):
            some = step.rows.slice(first, _ROWS_A_SLICE)
            spans = (some[x].cast(pa.int64()).to_pylist() for x in ("window_start", "window_end"))
            for row, start, end in zip(rows_of(some), *spans, strict=True):
                fields = dict(zip(SCHEMA.names, row, strict=True))
                key = _key(fields["cohort"], fields["statistic"], fields["window_start"])
                fields.update(
                    window_start=1000 * start,
                    window_end=1000 * end,
                    dimensions=fixed_values(cells, fields["cohort"]) or {},
                    fingerprint=fingerprint,
                )
                version = Version(fields["revision"], fields["final"])
                yield key, version, prefix + encode("release", fields)

    def identify(self, value: bytes) -> tuple[bytes, Version, str] | None:
        """The key, version and plan's fingerprint, or None if the value is no release."""
        bare = value if self.schema_id is None else value[_REGISTRY_PREFIX.size :]
        if (row := decode("release", b"", bare)) is None:
            return None
        key = _key(row["cohort"], row["statistic"], f"{row['window_start']:%Y-%m-%dT%H:%M:%SZ}")
        return key, Version(row["revision"], row["final"]), row["fingerprint"]


def _key(cohort: str, statistic: str, window_start: str) -> bytes:
    return json.dumps([cohort, statistic, window_start], separators=(",", ":")).encode()
