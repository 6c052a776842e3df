"""Files of version 1 keep working. Their folder is never rewritten."""

import pytest

import hushbeat
from hushbeat_transport.address import open_log
from support import commands

EXPORT = ("export", "store.db", "--cohort", "all", "--view", "to-date")


@pytest.fixture
def folder(restored):
    return restored("format-1")


@pytest.mark.slow
def test_a_store_gives_the_same_rows(folder):
    assert commands.hushbeat(*EXPORT, cwd=folder).stdout == (folder / "export.csv").read_text()


@pytest.mark.slow
def test_the_job_goes_on_with_the_plan_lock_log_and_store(folder):
    before = hushbeat.read_releases(folder / "store.db", revision=0).to_pylist()
    assert open_log(str(folder / "log")).rejections()
    hushbeat.run(folder / "plan.toml", log=folder / "log", store=folder / "store.db")
    after = hushbeat.read_releases(folder / "store.db", revision=0).to_pylist()
    assert all(row in after for row in before)
    day = hushbeat.read_releases(folder / "store.db", "trailing:16h", cohort="all").to_pylist()
    counts = [row["value"] for row in day if row["statistic"].endswith("reports")]
    assert sum(counts) == pytest.approx(600, abs=100)  # over ten deviations of the noise


def test_a_ledger_keeps_its_spending_and_its_unsent_report(folder):
    device = hushbeat.Device(hushbeat.load_lock(folder / "plan.toml"), "all", folder / "ledger.db")
    unsent, fresh = device.reports("2026-03-01T16:00")
    assert unsent.hex() == (folder / "unsent.hex").read_text().strip()
    assert len(fresh) == len(unsent)
    assert device.epsilon_spent == 9
