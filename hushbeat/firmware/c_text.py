"""C source in ASCII, in which no user's text can be anything but text."""

import textwrap
from collections.abc import Iterable, Mapping

_WIDTH = 100
_INDENT = "    "


def _escaped(text: str, special: bytes) -> str:
    """In UTF-8. Octal escapes end after three digits, where hexadecimal ones would run on."""
    return "".join(
        chr(byte) if 32 <= byte < 127 and byte not in special else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )


def string(text: str) -> str:
    """A question mark could begin a trigraph."""
    return '"' + _escaped(text, b'"\\?') + '"'


def comment(*paragraphs: str) -> str:
    """With no asterisk, backslash or trigraph, the text cannot end it or join two lines."""
    wrapped = (
        textwrap.wrap(_escaped(paragraph, b"*\\?"), _WIDTH - 6, break_long_words=False)
        for paragraph in paragraphs
    )
    return "/* " + "\n *\n * ".join("\n * ".join(lines) for lines in wrapped) + " */"


def array(declaration: str, items: Iterable[str]) -> str:
    lines: list[str] = []
    for item in items:
        if not lines or len(lines[-1]) + len(item) + 2 > _WIDTH:
            lines.append(_INDENT[1:])
        lines[-1] += f" {item},"
    return "\n".join([f"static const {declaration}[] = {{", *lines, "};"])


def fields(values: Mapping[str, object], depth: int = 0) -> str:
    """A struct's initializer. Texts are C already, and what is zero or absent is left out."""
    outer = _INDENT * depth
    lines = [
        f"{outer}{_INDENT}.{key} = {'true' if value is True else value},"
        for key, value in values.items()
        if value
    ]
    return "\n".join(["{", *lines, outer + "}"])
