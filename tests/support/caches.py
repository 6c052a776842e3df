"""Where tests keep what they fetch or build, from one run to the next."""

import hashlib
import os
import tempfile
from pathlib import Path

from filelock import FileLock


def cached_folder(name, version, fill):
    """The folder that `fill(folder)` has filled, once for each `version`, which is any text.

    It appears only when it is whole. A process that comes meanwhile waits for it.
    """
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "hushbeat"
    folder = home / f"{name}-{hashlib.sha256(version.encode()).hexdigest()[:12]}"
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.is_dir():
            with tempfile.TemporaryDirectory(dir=home) as scratch:
                (draft := Path(scratch, "draft")).mkdir()
                fill(draft)
                draft.rename(folder)
    return folder
