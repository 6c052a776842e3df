"""What a table's other columns say about each person, such as a region or an age band."""

from collections import defaultdict
from collections.abc import Iterable


class Labels:
    """Each person's first text in each column. Columns go by `column_key`."""

    def __init__(self) -> None:
        self.texts: dict[str, dict[str, str]] = defaultdict(dict)
        self.changing: set[str] = set()
        """The columns in which someone has more than one text."""

    def offer(self, person: str, cells: Iterable[tuple[str, str]]) -> None:
        for column, text in cells:
            if text and self.texts[column].setdefault(person, text) != text:
                self.changing.add(column)

    def merge(self, other: "Labels", owner: str) -> None:
        """Take in a file's labels. Those that name no person are the owner's."""
        self.changing |= other.changing
        for column, texts in other.texts.items():
            for person, text in texts.items():
                self.offer(person or owner, [(column, text)])
