"""The prefixes with which Avro serializers name a schema, ahead of the encoded report.

The id in a prefix is never looked up: a report carries its own version and its plan's fingerprint.
"""

from collections.abc import Iterator

_PREFIXES = (  # first bytes and whole length, longest first
    (b"\x03\x00", 18),  # AWS Glue, uncompressed
    (b"\xc3\x01", 10),  # Avro's single-object encoding
    (b"\x00", 9),  # Apicurio, with an 8-byte id
    (b"\x00", 5),  # Confluent
)


def without_prefixes(value: bytes, start: int, stop: int, tag: bytes) -> Iterator[tuple[int, int]]:
    """The bounds of what `value[start:stop]` holds besides prefixes.

    Bytes are a prefix only if `tag`, the start of a report, follows them.
    """
    while start < stop:
        for magic, size in _PREFIXES:
            end = start + size
            if end <= stop and value.startswith(magic, start) and value.startswith(tag, end):
                break
        else:
            yield start, stop
            return
        following = value.find(value[start:end] + tag, end, stop + len(tag))
        start = stop if following < 0 else following
        if end < start:
            yield end, start
