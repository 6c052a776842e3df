"""A user's mistake gives exit status 2 and one message with the cause and the remedy."""

import logging
import shlex
import socket
import sys

import pytest

import hushbeat
from hushbeat import cli
from support.plans import write_plan

SPAN = "--since 2026-03-01 --until 2026-03-01T01:00"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    for name in ("plan", "other", "edited"):
        hushbeat.init(write_plan(folder / f"{name}.toml", name=name), folder / f"{name}.db")
    write_plan(folder / "edited.toml", name="edited", device__epsilon_per_period=5)
    write_plan(folder / "unlocked.toml")
    write_plan(folder / "bad.toml", device__epsilon_per_perod=1)
    span = {"since": "2026-03-01", "until": "2026-03-01T01:00"}
    hushbeat.simulate(folder / "plan.toml", log=folder / "sealed", devices=10, **span)
    return folder


@pytest.mark.parametrize(
    ("command", "cause", "remedy"),
    [
        ("init bad.toml --store new.db", "epsilon_per_perod", "`device.epsilon_per_period`"),
        ("init absent.toml --store new.db", "absent.toml", "Check the path"),
        ("init . --store new.db", "Is a directory", "Check the path"),
        ("init plan.toml --store other.db", "made for another plan", "hushbeat init"),
        ("init plan.toml --store plan.toml", "not a database", "Check"),
        ("init plan.toml --store new.db --after other.db", "--at", "Give both"),
        ("init edited.toml --store new.db", "has changed", "new file name"),
        ("plan plan.toml --target-bpm 0", "--target-bpm", "above 0"),
        ("simulate unlocked.toml --log new --devices 5", "not locked", "hushbeat init"),
        ("simulate plan.toml --log new", "--devices", "Give"),
        ("simulate plan.toml --log new --devices 999999999999", "--devices", "100,000,000"),
        ("simulate plan.toml --log new --devices 5 --since 2026-03-01", "needs an end", "--until"),
        ("simulate plan.toml --log new --devices 5 --until 2020-01-01", "No window", "--since"),
        ("simulate plan.toml --log new --devices 5 --since May --until 2026-03-01", "May", "ISO"),
        ("simulate plan.toml --log new --devices 5 --late 10", "--late", "0 to 1"),
        ("simulate plan.toml --log new --devices 5 --pack 0", "--pack", "1 to 10,000"),
        ("simulate plan.toml --log new --devices 5 --readings absent.csv", "absent.csv", ""),
        (f"simulate plan.toml --log new --devices 5 {SPAN} --truth no/t.csv", "no/t.csv", "Choose"),
        (f"simulate plan.toml --log sealed --devices 5 {SPAN}", "sealed", "new folder"),
        ("simulate plan.toml --log sealed --devices 5", "replay", ""),
        ("simulate plan.toml --log kafka://CLOSED --devices 5", "127.0.0.1", "broker"),
        ("run plan.toml --log kafka://CLOSED --store plan.db", "127.0.0.1", "broker"),
        ("run plan.toml --log sealed --store other.db", "made for another plan", "hushbeat init"),
        ("run plan.toml --log sealed --store new.db", "no store", "hushbeat init"),
        (
            "run plan.toml --log sealed --store postgresql://CLOSED/db",
            "refused",
            "Check the server",
        ),
        ("run plan.toml --log new --store plan.db --until 2026-03-02", "no log", "simulate"),
        (
            "run plan.toml --log sealed --store plan.db --since 1999-01-01",
            "outside the log",
            "--since",
        ),
        (
            "run plan.toml --log sealed --store plan.db --until 2026-02-01",
            "Nothing can be due",
            "later",
        ),
        (
            "run plan.toml --log sealed --store plan.db -- --streaming",
            "needs a runner",
            "PrismRunner",
        ),
        ("export new.db", "no store", "hushbeat init"),
        ("export plan.db --view weekly", "not a view", "to-date"),
        ("export plan.db --cohort aa", "no cohort", "'a'"),
        ("export plan.db --out plan.db", "the store itself", "another file"),
        ("status new.db", "no store", "hushbeat init"),
    ],
)
@pytest.mark.slow
def test_a_mistake_is_explained_and_leaves_nothing_behind(
    folder, command, cause, remedy, capsys, monkeypatch
):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(logging.root, "handlers", [])  # the command replaces them with its own
    with socket.socket() as closed, pytest.raises(SystemExit) as ended:
        closed.bind(("127.0.0.1", 0))
        arguments = shlex.split(command.replace("CLOSED", "{}:{}".format(*closed.getsockname())))
        monkeypatch.setattr(sys, "argv", ["hushbeat", *arguments])
        cli.main()
    output = capsys.readouterr()
    (message,) = output.err.splitlines()
    assert (ended.value.code, output.out) == (2, "")
    assert cause in message
    assert remedy in message
    assert not list(folder.glob("new*"))
    assert hushbeat.status("plan.db")["since"] is None


def test_init_again_changes_nothing_and_recovers_a_lost_lock(tmp_path):
    plan, store = write_plan(tmp_path / "plan.toml"), tmp_path / "s.db"
    hushbeat.init(plan, store)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    hushbeat.init(plan, store)
    (tmp_path / "plan.lock.json").unlink()
    hushbeat.init(plan, store)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
