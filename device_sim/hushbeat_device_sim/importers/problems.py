"""The ways in which a file fails. Messages continue a sentence that starts with its name."""

from hushbeat_core.errors import UserError


class FileError(UserError):
    """Stops the reading. The loader puts the file's name before the message."""


class NotReadingsError(FileError):
    """The file gives no readings. In a folder or an archive it is passed over, with a note."""


class OtherDataError(NotReadingsError):
    """The layout is known, and holds no readings: it is another measure, or has no rows."""


class UnknownLayoutError(NotReadingsError):
    """The file may hold readings, but not in a layout that the importers know."""


class NoHeartRateColumnError(NotReadingsError):
    """The file is a table, and none of its columns is named as heart rate."""


class LimitError(FileError):
    def __init__(self, cause: str, remedy: str = "Export it again from its source.") -> None:
        super().__init__(f"{cause}, which is past the limit. {remedy}")


class DamagedError(FileError):
    def __init__(self, detail: str) -> None:
        super().__init__(f"is cut short or damaged: {detail}. Export or download it again.")


def printable(text: str, longest: int = 200) -> str:
    """A file's own text made safe for a terminal."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:longest])
    return shown + ("..." if len(text) > longest else "")
