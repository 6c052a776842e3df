"""Binary HTTP (RFC 9292): the messages inside Oblivious HTTP.

Both framings are read, padded or truncated. Messages are written with known lengths. Trailers and
informational responses are checked and dropped.
"""

import re
from dataclasses import dataclass, field
from typing import Self

from hushbeat_privacy.admission.reader import Reader

Fields = tuple[tuple[str, str], ...]  # names in lower case

MAX_FIELDS = 100  # in one section
_MAX_INFORMATIONAL = 10
_KNOWN_REQUEST, _KNOWN_RESPONSE, _INDETERMINATE = 0, 1, 2  # the last is added to either
_TOKEN = re.compile(rb"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_VISIBLE = re.compile(rb"[!-~]*")
_VALUE = re.compile(rb"(?![ \t])[^\0\r\n]*(?<![ \t])")


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Fields = field(default=(), repr=False)
    content: bytes = field(default=b"", repr=False)
    scheme: str = "https"
    authority: str = ""

    def header(self, name: str) -> str | None:
        """The first value under a name in lower case."""
        return next((value for key, value in self.headers if key == name), None)

    def encode(self) -> bytes:
        control = (self.method, self.scheme, self.authority, self.path)
        head = b"".join(_sized(part.encode("ascii")) for part in control)
        return _varint(_KNOWN_REQUEST) + head + _write_sections(self.headers, self.content)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        reader = Reader(data)
        known = _read_framing(reader, _KNOWN_REQUEST)
        method, scheme, authority, path = [
            _checked(pattern, reader.take(reader.varint()))
            for pattern in (_TOKEN, _VISIBLE, _VISIBLE, _VISIBLE)
        ]
        return cls(method, path, *_read_sections(reader, known), scheme, authority)


@dataclass(frozen=True)
class Response:
    status: int
    headers: Fields = field(default=(), repr=False)
    content: bytes = field(default=b"", repr=False)

    def header(self, name: str) -> str | None:
        """The first value under a name in lower case."""
        return next((value for key, value in self.headers if key == name), None)

    def encode(self) -> bytes:
        head = _varint(_KNOWN_RESPONSE) + _varint(self.status)
        return head + _write_sections(self.headers, self.content)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        reader = Reader(data)
        known = _read_framing(reader, _KNOWN_RESPONSE)
        for _ in range(_MAX_INFORMATIONAL + 1):
            status = reader.varint()
            if not 100 <= status < 600:
                raise ValueError("the status is not one of HTTP")
            if status >= 200:
                return cls(status, *_read_sections(reader, known))
            _read_fields(reader, known)
        raise ValueError("there are too many informational responses")


def padded(message: bytes, multiple: int) -> bytes:
    """An encoded message with zeros added, so that its length tells less of what it says."""
    return message + bytes(-len(message) % multiple)


def _varint(number: int) -> bytes:
    power = next(power for power in range(4) if number < 1 << (8 << power) - 2)
    return (power << (8 << power) - 2 | number).to_bytes(1 << power)


def _sized(data: bytes) -> bytes:
    return _varint(len(data)) + data


def _write_sections(headers: Fields, content: bytes) -> bytes:
    lines = (
        _sized(name.lower().encode()) + _sized(value.encode("latin-1")) for name, value in headers
    )
    return _sized(b"".join(lines)) + _sized(content) + _sized(b"")


def _checked(pattern: re.Pattern[bytes], data: bytes) -> str:
    if not pattern.fullmatch(data):
        raise ValueError("a field holds characters that HTTP forbids there")
    return data.decode("latin-1")


def _read_framing(reader: Reader, known: int) -> bool:
    """Whether the message has known lengths."""
    framing = reader.varint()
    if framing not in (known, known + _INDETERMINATE):
        raise ValueError("this is another kind of message")
    return framing == known


def _read_sections(reader: Reader, known: bool) -> tuple[Fields, bytes]:
    """The headers and the content. A message may end before any section, which is then empty."""
    headers = () if reader.at_end else _read_fields(reader, known)
    content = b"" if reader.at_end else _read_content(reader, known)
    if not reader.at_end:
        _read_fields(reader, known)
    if reader.rest().strip(b"\0"):
        raise ValueError("the padding is not all zeros")
    return headers, content


def _read_fields(reader: Reader, known: bool) -> Fields:
    if known:
        reader = Reader(reader.take(reader.varint()))
    fields: list[tuple[str, str]] = []
    while not (known and reader.at_end):
        name = reader.take(reader.varint())
        if not name and not known:
            break
        if len(fields) == MAX_FIELDS:
            raise ValueError("there are too many fields")
        value = reader.take(reader.varint())
        fields.append((_checked(_TOKEN, name).lower(), _checked(_VALUE, value)))
    return tuple(fields)


def _read_content(reader: Reader, known: bool) -> bytes:
    if known:
        return reader.take(reader.varint())
    content = bytearray()
    while size := reader.varint():
        content += reader.take(size)
    return bytes(content)
