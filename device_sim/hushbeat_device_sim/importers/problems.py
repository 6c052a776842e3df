"""The ways in which a file fails. Messages continue a sentence that starts with its name."""

from hushbeat_privacy.errors import UserError


class FileError(UserError):
    """Stops the reading. The loader puts the file's name before the message."""


class NotReadingsError(FileError):
    """The file is about something else. In a folder or an archive it is passed over."""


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
