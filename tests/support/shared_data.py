"""Real heart-rate files, which live beside the project and are never copied into it."""

from pathlib import Path

import pytest

_FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared_data(relative: str) -> Path:
    """The path of a real file or folder. Skips the test where the data is not to be had."""
    if not _FOLDER.is_dir():
        pytest.skip("needs the real heart-rate files in ../shared/data")
    return _FOLDER / relative
