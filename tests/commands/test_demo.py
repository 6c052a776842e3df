"""`hushbeat demo`, from the terminal to the moving chart."""

import csv
import re
from threading import Event

import httpx
import numpy as np
import pytest

import hushbeat
from hushbeat.demo import live
from hushbeat.demo.city import running_city
from hushbeat.demo.folder import fresh_folder
from hushbeat.demo.plan import plan_text
from hushbeat.demo.session import run_demo
from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import read_readings
from support.browser import chromium, traces, visit
from support.crashing import Forked
from support.plans import DAY_ONE

pytestmark = pytest.mark.slow

DAY = 86_400


def means(path):
    with path.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["statistic"] == "mean_bpm"]
    return {(row["cohort"], row["window_start"]): row for row in rows}


def url_of(command):
    return command.wait_for(lambda: re.search(r"http://\S+/", command.output), "its URL", 240)[0]


@pytest.mark.service
def test_the_default_demo_goes_on_to_a_moving_chart_and_leaves_a_store_that_is_not_live(tmp_path):
    scratch, out = tmp_path / "scratch", tmp_path / "out"
    scratch.mkdir()
    with (
        chromium() as browser,
        Forked("demo", "--out", out, "--port", 0, environment={"TMPDIR": str(scratch)}) as demo,
    ):
        with visit(browser, url_of(demo)) as page:
            first = page.wait_for_selector("#board[data-version]").get_attribute("data-version")
            assert traces(page, "#means", "truth") == []
            page.check("#truth")
            page.wait_for_selector("#means-legend :text('simulation’s truth')")
            before = traces(page, "#means", "truth", cohort="65+")[0]
            page.wait_for_function(
                "end => document.querySelector('#means .plot').layout.xaxis.range[1] > end",
                arg=max(before["x"]) + 900,
            )
            assert page.get_attribute("#board", "data-version") != first
            page.wait_for_selector("#pulse.live :text('Live simulation')")
            page.wait_for_selector("#notices:empty", state="attached")
        assert demo.stop() == 0
        said = " ".join(demo.output.split())
        with (
            Forked("dashboard", out / "store.db", "--port", 0) as server,
            visit(browser, url_of(server)) as page,
        ):
            page.wait_for_selector("#notices :text('A demo made this store')")
            page.wait_for_selector("#pulse:not(.live) :text('Not live')")
            assert page.is_hidden("#truth")
    assert list(scratch.glob("hushbeat-demo-*")) == []
    assert "On the device: ε = 4 per device per day" in said
    assert "In the releases: ε = 1, δ = 1e-08 per device per day" in said
    assert not re.search("warning|Traceback|drowns|too small", said)

    released, truth = means(out / "releases.csv"), means(out / "truth.csv")
    assert len(released) > 4 * 48
    assert round(before["y"][-1], 4) in {float(row["value"]) for row in truth.values()}
    day = sorted(key for key in released if key[0] == "65+")[:48]
    errors = [float(released[key]["value"]) - float(truth[key]["value"]) for key in day]
    shown = float(re.search(r"65\+ 48 of 48 ([\d.]+) bpm", said)[1])
    # It is about 0.3 bpm, give or take 0.03. The newest rows were revised after it was shown.
    assert shown < 0.7
    assert shown == pytest.approx(np.sqrt(np.mean(np.square(errors))), abs=0.1)


def test_a_tiny_fleet_and_a_short_file_say_why_there_is_little_to_see(tmp_path, capsys):
    out, file = tmp_path / "out", tmp_path / "run.csv"
    run_demo(20, None, out, False, None, Event())
    assert "The noise drowns" in capsys.readouterr().out

    (out / "notes.txt").write_text("mine")
    file.write_text("time,bpm\n2026-03-01T13:00:00Z,170\n")
    run_demo(10_000, read_readings([file]), out, False, None, Event())
    said = " ".join(capsys.readouterr().out.split())
    assert "too little for a whole day" in said
    assert re.search(r"12:00 1[67]\d\.\d bpm .* 170\.0", said)
    assert (out / "notes.txt").read_text() == "mine"
    assert hushbeat.load_lock(out / "plan.toml").plan.expected_devices == 10_000
    assert {row["final"] for row in means(out / "releases.csv").values()} == {"true"}


def test_it_never_replaces_what_a_demo_did_not_write(tmp_path):
    (tmp_path / "truth.csv").write_text("mine")
    with pytest.raises(UserError, match="which no demo made"), fresh_folder(tmp_path, "new"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["truth.csv"]
    with pytest.raises(UserError, match="Cannot write"), fresh_folder(tmp_path / "truth.csv", ""):
        pass

    with fresh_folder(tmp_path / "demo", "first") as folder:
        with pytest.raises(UserError, match="Another demo"), fresh_folder(folder.path, "second"):
            pass
        folder.plan.write_text("edited")
    with pytest.raises(UserError, match="has changed"), fresh_folder(folder.path, "second"):
        pass
    assert folder.plan.read_text() == "edited"


def test_a_small_fleet_warns_of_its_fever_keeps_its_log_short_and_stops(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "LIVE_DAYS", 3)
    monkeypatch.setattr(live, "SECONDS_A_WINDOW", 0)
    stop, seen, said = Event(), {}, []
    with fresh_folder(tmp_path, plan_text(9000, None)) as folder, live.listen(0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api/v1/status"

        def say(text):
            said.append(text)
            if "stops here" in text:
                seen.update(httpx.get(url, trust_env=False, timeout=60).json())
                stop.set()

        lock = hushbeat.init(folder.plan, folder.store)
        with running_city(folder, lock, 9000, DAY_ONE, None, stop) as city:
            city.simulate(DAY_ONE + DAY)
            city.await_releases()
            live.go_live(city, listener, say, stop)
            assert city.log.state().oldest_ms > 1000 * (DAY_ONE + DAY)
    assert "too small to be sure of a flag" in " ".join(said)
    assert seen["ended"]
    assert hushbeat.status(folder.store)["newest_window_end"] == "2026-03-04T00:00:00Z"
