"""Where `hushbeat export` and `simulate --truth` write, and what the fleet is called."""

import numpy as np
import pandas as pd
import pytest

from hushbeat import init
from hushbeat_releases.store import Store
from support.commands import hushbeat
from support.plans import DAY_ONE, make_lock, write_plan
from support.stores import write_period

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    with Store.create(tmp_path / "store.db", make_lock()) as store:
        store.begin(DAY_ONE)
        write_period(store, DAY_ONE, np.zeros((2, 8), np.int64))
    return tmp_path


def test_a_folder_gets_a_file_inside_it(folder):
    hushbeat("export", "store.db", "--out", "new/lake/", "--format", "parquet", cwd=folder)
    assert set(pd.read_parquet(folder / "new/lake").cohort) == {"a", "b", ""}
    hushbeat("export", "store.db", "--out", "new", "--fleet-name", "all", cwd=folder)
    assert set(pd.read_csv(folder / "new/releases.csv").cohort) == {"a", "b", "all"}


def test_the_truth_goes_into_a_folder_likewise(tmp_path):
    init(write_plan(tmp_path / "plan.toml"), tmp_path / "store.db")
    span = ["--since", "2026-03-01T00:00Z", "--until", "2026-03-01T00:15Z"]
    fleet = ["--devices", "10", "--log", "log", "--truth", "new/"]
    hushbeat("simulate", "plan.toml", *fleet, *span, cwd=tmp_path)
    assert "mean_bpm" in set(pd.read_csv(tmp_path / "new/truth.csv").statistic)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--out", "store.db/"], "Cannot write store.db/"),
        (["--out", "lake/", "--fleet-name", "a"], "name of a cohort"),
    ],
)
def test_a_mistake_writes_nothing(folder, options, cause):
    assert cause in hushbeat("export", "store.db", *options, cwd=folder, status=2).stderr
    assert [path.name for path in folder.iterdir()] == ["store.db"]
