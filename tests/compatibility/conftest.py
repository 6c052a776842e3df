import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest


@pytest.fixture
def restored(tmp_path):
    """Copies a folder from beside this file, and makes a database of each dump in it."""

    def restore(name):
        folder = shutil.copytree(Path(__file__).parent / name, tmp_path / "files")
        for dump in folder.glob("*.sql"):
            with closing(sqlite3.connect(dump.with_suffix(".db"))) as database:
                database.executescript(dump.read_text(encoding="utf-8"))
        return folder

    return restore
