"""XML as exports write it. No DTD is ever parsed, so nothing expands and nothing is fetched."""

import re
from collections.abc import Iterator
from itertools import chain
from xml.parsers import expat

from hushbeat_device_sim.importers.batch import NO_VALUE, Batch
from hushbeat_device_sim.importers.limits import MIB, NESTING_DEPTH, PIECE_CHARACTERS
from hushbeat_device_sim.importers.problems import DamagedError, FileError, LimitError
from hushbeat_device_sim.importers.source import Source, whole_pieces

_START_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<(?:[\w.-]{1,50}:)?([A-Za-z][\w.-]*)[\s/>]", re.DOTALL)
# Characters that XML forbids, ampersands (no value that we read needs one) and declarations.
_UNWANTED = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&(?!#x?[2-7]\w;)|<\?xml[^<>]*>")


def root_name(source: Source) -> str:
    """The first element's name without its prefix, or nothing."""
    root = _root(source)
    return root[1] if root else ""


def refuse_entities(text: str) -> None:
    if "<!ENTITY" in text:
        raise FileError(
            "declares XML entities, which can expand without limit or load other files. "
            "No real export has any: export it again, or remove its DOCTYPE."
        )


def body(source: Source) -> Iterator[str]:
    """The text from the root element on, in pieces that never split a tag."""
    to_drop = _root_offset(source)
    for piece in whole_pieces(source.text(), lambda text: text.rfind("<")):
        if to_drop:
            refuse_entities(piece[:to_drop])
        yield piece[to_drop:]
        to_drop = max(0, to_drop - len(piece))


def read_points(source: Source, batch: Batch, point: str, bpm_names: set[str]) -> None:
    """One reading from the time and the heart rate inside each `point` element."""
    points = _Points(batch, point, bpm_names)
    parser, fed = points.parser, 0
    try:
        # An outer element lets documents follow each other, and text follow the last.
        for piece in chain(["<file>"], body(source), ["</file>"]):
            data = _UNWANTED.sub(" ", piece).encode()
            parser.Parse(data)
            fed += len(data)
            if fed - parser.CurrentByteIndex > 4 * PIECE_CHARACTERS:
                raise LimitError(f"has a tag of more than {PIECE_CHARACTERS // MIB} MiB")
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        line = error.lineno + source.head_text.count("\n", 0, _root_offset(source))
        raise DamagedError(f"its XML breaks off at line {line}") from None


def _root(source: Source) -> re.Match[str] | None:
    return next((tag for tag in _START_TAG.finditer(source.head_text) if tag[1]), None)


def _root_offset(source: Source) -> int:
    root = _root(source)
    return root.start() if root else 0


class _Points:
    def __init__(self, batch: Batch, point: str, bpm_names: set[str]) -> None:
        self._batch, self._point, self._bpm_names = batch, point, bpm_names
        self._depth = 0
        self._found: dict[str, str] | None = None
        self._wanted: tuple[str, int] | None = None
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > NESTING_DEPTH:
            raise LimitError(f"nests elements more than {NESTING_DEPTH} deep")
        name = tag.rpartition(":")[2].lower()
        if name == self._point:
            self._found = {}
        elif self._found is not None and not self._wanted:
            field = "bpm" if name in self._bpm_names else name
            if field in ("time", "bpm") and field not in self._found:
                self._found[field] = ""
                self._wanted = field, self._depth

    def _text(self, text: str) -> None:
        if self._wanted and self._found:
            field = self._wanted[0]
            self._found[field] = (self._found[field] + text.strip())[:200]

    def _end(self, tag: str) -> None:
        if self._wanted and self._wanted[1] == self._depth:
            self._wanted = None
        self._depth -= 1
        if self._found is not None and tag.rpartition(":")[2].lower() == self._point:
            if "bpm" in self._found:
                self._batch.add_text(self._found.get("time", ""), self._found["bpm"])
            else:
                self._batch.skip(NO_VALUE)
            self._found = self._wanted = None
