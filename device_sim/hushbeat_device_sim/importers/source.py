"""One file, read once from start to end, wherever it came from."""

import codecs
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from hushbeat_core.text import UTF_8, WESTERN, encoding_note, encoding_of, encoding_of_head
from hushbeat_device_sim.importers.limits import HEAD_BYTES, MIB, PIECE_CHARACTERS
from hushbeat_device_sim.importers.problems import LimitError

Read = Callable[[int], bytes]

# The code pages that tables come in besides the Western one, by their languages' words for a pulse.
_CODE_PAGES = {
    "cp1250": "tętno",
    "cp1251": "пульс|чсс",
    "cp932": "心拍|脈拍",
    "cp949": "심박",
    "gb18030": "心率|脉搏",
}
_REPLACED = (
    "Some characters cannot be read, so names that differ only in those count as one. "
    "Save the file as UTF-8."
)


class Source:
    """A stream whose start can be looked at before it is read."""

    def __init__(self, name: str, read: Read, *, chosen: bool, path: Path | None = None) -> None:
        self.name = name
        self.chosen = chosen
        """Whether the user named this very file, and not a folder or archive that holds it."""
        self.path = path
        """Where the file is on disk, unless it comes from an archive or a pipe."""
        self.head = read(HEAD_BYTES)
        self.remarks: list[str] = []
        """Notes on how its bytes were turned into text."""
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

    def tail(self, size: int) -> bytes | None:
        """The last bytes of a file on disk, by which a cut shows before all of it is read."""
        if self.path is None:
            return None
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - size))
            return file.read()

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """The file's path, or that of a temporary copy, for libraries that need to seek."""
        if self.path:
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "copy").open("wb") as copy:
                copy.writelines(iter(lambda: self.read(MIB), b""))
            yield Path(copy.name)

    @cached_property
    def encoding(self) -> str | None:
        """The name of the file's codec, or None if the file is not text."""
        of = encoding_of_head if len(self.head) == HEAD_BYTES else encoding_of
        likely = [
            page
            for page, words in _CODE_PAGES.items()
            if re.search(words, self.head.decode(page, "replace"), re.IGNORECASE)
        ]
        return of(self.head, likely or WESTERN)

    @property
    def encoding_remark(self) -> str | None:
        return encoding_note("The file", self.encoding or UTF_8)

    @cached_property
    def head_text(self) -> str:
        return self._decoder().decode(self.head)

    def text(self) -> Iterator[str]:
        """The whole file, decoded, in pieces of any size."""
        self.remarks += filter(None, [self.encoding_remark])
        decoder = self._decoder()
        while block := self.read(MIB // 4):
            text = decoder.decode(block)
            if "\ufffd" in text and _REPLACED not in self.remarks:
                self.remarks.append(_REPLACED)
            yield text
        yield decoder.decode(b"", final=True)

    def _decoder(self) -> codecs.IncrementalDecoder:
        return codecs.getincrementaldecoder(self.encoding or UTF_8)("replace")


def whole_pieces(text: Iterator[str], boundary: Callable[[str], int]) -> Iterator[str]:
    """The text in blocks that never split a line or tag. `boundary` finds the last safe cut."""
    rest = ""
    for block in text:
        rest += block
        end = boundary(rest)
        if end > 0:
            yield rest[:end]
            rest = rest[end:]
        if len(rest) > PIECE_CHARACTERS:
            raise LimitError(f"has a line, tag or value of more than {PIECE_CHARACTERS // MIB} MiB")
    yield rest
