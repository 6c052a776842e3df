"""One file, read once from start to end, wherever it came from."""

import codecs
import re
from collections.abc import Callable, Iterator
from functools import cached_property

from hushbeat_device_sim.importers.limits import HEAD_BYTES, MIB, PIECE_CHARACTERS
from hushbeat_device_sim.importers.problems import LimitError

Read = Callable[[int], bytes]

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# A code page has no mark, but a header gives it away by how it spells "heart rate".
_CODE_PAGES = {
    "cp1251": ("Пульс", "пульс", "ЧСС"),
    "cp932": ("心拍", "脈拍"),
    "gb18030": ("心率", "脉搏"),
    "cp949": ("심박",),
    "cp1250": ("Tętno", "tętno"),
}
_STRAY_BYTES = "hushbeat-windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    stray = error.object[error.start : error.end]
    return "".join(bytes([b]).decode("cp1252", "ignore") or chr(b) for b in stray), error.end


codecs.register_error(_STRAY_BYTES, _as_windows_1252)


class Source:
    """A stream whose start can be looked at before it is read."""

    def __init__(self, name: str, read: Read, *, chosen: bool) -> None:
        self.name = name
        self.chosen = chosen
        """Whether the user named this very file, and not a folder or archive that holds it."""
        self.head = read(HEAD_BYTES)
        self._read = read
        self._position = 0

    @property
    def stem(self) -> str:
        """The file's own name in lower case, without folders or extensions."""
        return re.sub(r"(\.\w{2,4})+$", "", re.split(r"[/\\]", self.name)[-1]).lower()

    def read(self, size: int) -> bytes:
        start = self.head[self._position : self._position + size]
        self._position += len(start)
        return start if len(start) == size else start + self._read(size - len(start))

    @cached_property
    def head_text(self) -> str:
        return self._decoder().decode(self.head)

    def text(self) -> Iterator[str]:
        """The whole file, decoded, in pieces of any size."""
        decoder = self._decoder()
        while block := self.read(MIB // 4):
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)

    def _decoder(self) -> codecs.IncrementalDecoder:
        encoding = _encoding(self.head)
        errors = _STRAY_BYTES if encoding == "utf-8-sig" else "replace"
        return codecs.getincrementaldecoder(encoding)(errors)


def whole_pieces(text: Iterator[str], boundary: Callable[[str], int]) -> Iterator[str]:
    """The text cut again, only where `boundary` says that the last whole piece ends."""
    rest = ""
    for block in text:
        rest += block
        end = boundary(rest)
        if end > 0:
            yield rest[:end]
            rest = rest[end:]
        if len(rest) > PIECE_CHARACTERS:
            raise LimitError(f"has a line or tag of more than {PIECE_CHARACTERS // MIB} MiB")
    yield rest


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:400:2], head[1:400:2]
    if odd.count(0) > len(odd) / 2 > even.count(0):
        return "utf-16-le"
    if even.count(0) > len(even) / 2 > odd.count(0):
        return "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        for encoding, words in _CODE_PAGES.items():
            if any(word.encode(encoding) in head for word in words):
                return encoding
    return "utf-8-sig"
