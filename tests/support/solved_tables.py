"""Solving each table once in a test run, rather than once in every worker and forked command."""

import hashlib
import os
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from filelock import FileLock

from hushbeat_privacy.local import optimal

_FOLDER = "HUSHBEAT_TEST_TABLES"
_solve = optimal.refine


@contextmanager
def shared_folder():
    """Lasts for the run, so that no table outlives the code that solved it."""
    with TemporaryDirectory(prefix="hushbeat-tables-") as folder:
        os.environ.setdefault(_FOLDER, folder)  # a worker inherits its controller's
        share_tables()
        yield


def share_tables():
    if folder := os.environ.get(_FOLDER):
        optimal.refine = partial(_solved_once, Path(folder))


def _solved_once(folder, starts, workload, prior, epsilon):
    problem = repr([np.asarray(part).tolist() for part in (*starts, workload, prior, epsilon)])
    file = folder / f"{hashlib.sha256(problem.encode()).hexdigest()}.npy"
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            np.save(
                draft := file.with_suffix(".draft.npy"), _solve(starts, workload, prior, epsilon)
            )
            draft.rename(file)
    return np.load(file)
