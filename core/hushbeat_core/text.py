"""Turning a file's bytes into text, with a note for the user when the file is not UTF-8."""

import codecs
import math
from collections.abc import Sequence
from typing import NamedTuple

from hushbeat_core.errors import UserError

UTF_8 = "utf-8-sig"
"""The codec for UTF-8, with or without a byte order mark."""
WESTERN = ("cp1252",)
_UNICODE = ("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32")


class Decoded(NamedTuple):
    text: str
    note: str | None
    """For the caller to show. None for UTF-8."""


def decode(data: bytes, source: str) -> Decoded:
    """The text of a whole file. `source` names it in the note and in the error."""
    encoding = encoding_of(data)
    if encoding is None:
        raise UserError(f"{source} is not text in a known encoding. Save it as UTF-8.")
    return Decoded(data.decode(encoding), encoding_note(source, encoding))


def bare(line: str) -> str:
    """An ASCII line that the caller read from a file, without its end or its byte order mark.

    Python on Windows reads the mark as three letters of its code page.
    """
    return line.removeprefix("\ufeff").removeprefix(codecs.BOM_UTF8.decode(*WESTERN)).strip()


def encoding_of(data: bytes, code_pages: Sequence[str] = WESTERN) -> str | None:
    """The name of the Python codec that reads a whole file, or None if no codec does.

    A few words are too little to tell code pages apart, so offer only those that are likely.
    """
    from charset_normalizer import from_bytes

    matches = from_bytes(
        data, threshold=math.inf, cp_isolation=[*_UNICODE, *code_pages], preemptive_behaviour=False
    )
    # The library ranks by how much like prose each match looks, which settings and tables do not.
    # So no match is too untidy, and of those that give text UTF-8 comes first and UTF-16 last.
    best = min(
        matches,
        key=lambda match: (
            8 * str(match)[:64].count("\0") > len(str(match)[:64]),
            match.encoding != "utf_8",
            match.encoding in _UNICODE,
        ),
        default=None,
    )
    if best is None:
        return None
    return UTF_8 if best.encoding == "utf_8" else codecs.lookup(best.encoding).name


def encoding_of_head(head: bytes, code_pages: Sequence[str] = WESTERN) -> str | None:
    """As `encoding_of`, from the start of a longer file, which may end inside a character."""
    ends = range(len(head) - len(head) % 4, 0, -4)
    whole = next((end for end in ends if head[end - 2 : end].isascii()), len(head))
    return encoding_of(head[:whole], code_pages)


def encoding_note(source: str, encoding: str) -> str | None:
    if encoding == UTF_8:
        return None
    name = encoding.upper().replace("CP125", "Windows-125")
    return f"{source} is not UTF-8, and was read as {name}. If names look wrong, save it as UTF-8."
