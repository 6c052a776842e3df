"""A learned plan through the commands, the real device, the fleet, the job and the audit."""

import csv
import json
import logging
import shutil
from functools import partial

import numpy as np
import pytest
from typer.testing import CliRunner

import hushbeat
from hushbeat.audit import findings, leakage, local, senders
from hushbeat.audit.periods import run_devices
from hushbeat.audit.populations import SparsePopulation
from hushbeat.audit.wearers import contrasting_wearers
from hushbeat.cli import app
from hushbeat.simulating import read_readings
from hushbeat.trait_people import sample_of
from hushbeat_core.errors import UserError
from hushbeat_device.answers import make_reports
from hushbeat_privacy.derive import derive
from hushbeat_privacy.traits.people import Sample
from hushbeat_releases.store import Store
from hushbeat_schemas.files import lock_path
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.v1 import report as wire
from support.deployments import DRIVERS, GRACE, Deployment
from support.devices import drain, hours
from support.plans import DAY_ONE, STEPS, make_plan, write_plan
from support.statistics import has_variance
from support.traits import LEARNED, STORED, some_sample, stored_lock

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("short_training")]
PREGNANT = {"attribute": "Pregnant", "values": ["yes"], "leakage_bits": 0.01}
STEPS_HIDING_AGE = LEARNED | {
    "heart_rate": None,
    "time__window": "1d",
    "question": [STEPS],
    "device__trait": {"attribute": "age", "above": 65, "leakage_bits": 0.01},
}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def locked(tmp_path):
    return shutil.copytree(STORED, tmp_path / "plan") / "plan.toml"


def write_readings(path, extra=0):
    """Of 13 people, three are pregnant and one does not say."""
    rows = [
        f"p{n},2026-03-01T{hour:02}:00Z,{60 + n + 15 * (n < 3) + extra},{said}"
        for n, said in enumerate(["yes"] * 3 + ["no"] * 9 + [""])
        for hour in range(24)
    ]
    path.write_text("\n".join(["person,time,bpm,pregnant", *rows]))
    return path


def test_init_trains_on_a_column_of_the_readings_once(tmp_path, caplog):
    plan = write_plan(tmp_path / "plan.toml", **LEARNED | {"device__trait": PREGNANT})
    init, readings = (
        ("init", plan, "--store", tmp_path / "s.db"),
        write_readings(tmp_path / "r.csv"),
    )
    with pytest.raises(UserError, match="give --readings with a column"):
        command(*init)
    said = command(*init, "--readings", readings).stdout
    assert "12 recorded days of 12 people" in said
    assert "must be public" in said
    assert "too few" in caplog.text
    trait = hushbeat.status(tmp_path / "s.db")["guarantee"]["trait"]
    assert (trait["share"], trait["effect"]) == pytest.approx((0.25, 9))

    text = lock_path(plan).read_text()
    lock_path(plan).unlink()
    assert command(*init).stdout == command(*init, "--readings", readings).stdout == said
    with pytest.raises(UserError, match="trained on other people"):
        command(*init, "--readings", write_readings(tmp_path / "other.csv", 5))
    assert lock_path(plan).read_text() == text
    attacks = findings.run_attacks(hushbeat.load_lock(plan))
    assert "--readings" in attacks.left_out["leakage"]


def test_many_days_of_two_people_are_too_few_people(tmp_path, caplog):
    days = np.arange("2025-01-01", "2025-09-01", dtype="datetime64[D]")
    rows = [f"p{n},{day},{4000 + 3000 * n},{30 + 40 * n}" for n in (0, 1) for day in days]
    (tmp_path / "days.csv").write_text("\n".join(["person,date,steps,age", *rows]))
    sample_of(make_plan(**STEPS_HIDING_AGE), read_readings(tmp_path / "days.csv"))
    assert "days of 2 people, 243 have" in caplog.text


@pytest.mark.parametrize(
    ("trait", "message"),
    [
        ({"attribute": "workout", "above": 1}, "workout is a text. Give `values`"),
        ({"attribute": "resting_bpm", "values": ["high"]}, "is a number. Give `above`"),
    ],
)
def test_a_trait_of_the_wrong_type_is_named(trait, message):
    with pytest.raises(UserError, match=message):
        sample_of(make_plan(**LEARNED | {"device__trait": {**trait, "leakage_bits": 0.1}}))


def test_it_trains_on_a_table_of_days(tmp_path):
    rows = [
        f"p{n},2026-03-0{day},{4000 + 3000 * (n > 1)},{30 + 40 * (n < 2)}"
        for n in range(8)
        for day in (1, 2, 3)
    ]
    (tmp_path / "days.csv").write_text("\n".join(["person,date,steps,age", *rows]))
    plan = write_plan(tmp_path / "plan.toml", **STEPS_HIDING_AGE)
    command("init", plan, "--store", tmp_path / "s.db", "--readings", tmp_path / "days.csv")
    trait = hushbeat.status(tmp_path / "s.db")["guarantee"]["trait"]
    assert (trait["share"], trait["effect"]) == pytest.approx((0.25, -3000), rel=1e-3)


def test_mistakes_leave_no_lock(tmp_path):
    plain, readings = write_plan(tmp_path / "plain.toml"), write_readings(tmp_path / "r.csv")
    with pytest.raises(UserError, match="this plan has none"):
        command("init", plain, "--store", tmp_path / "s.db", "--readings", readings)
    nobody = {"device__trait": {"attribute": "age", "above": 200, "leakage_bits": 0.1}}
    plan = write_plan(tmp_path / "plan.toml", **LEARNED | nobody)
    with pytest.raises(UserError, match="0 have age above 200"):
        hushbeat.init(plan, tmp_path / "s.db")
    with pytest.raises(UserError, match="cannot train a table for each"):
        command("plan", plan, "--duration", "30d")
    assert not [*tmp_path.glob("*.json"), *tmp_path.glob("*.db")]


def test_the_planner_and_the_statement_give_the_bias_before_any_lock(tmp_path):
    plan = write_plan(tmp_path / "plan.toml", **LEARNED)
    facts = json.loads(command("plan", plan, "--json", "--statement", tmp_path / "s.html").stdout)
    figure = f"{facts['guarantee']['trait']['if_share_shifts']['bias']:+.2f} bpm"
    assert figure in facts["guarantee"]["words"]["bias"]
    assert figure in (tmp_path / "s.html").read_text(encoding="utf-8")
    levers = " ".join(lever["change"] for lever in facts["would_help"])
    assert "device.epsilon_per_period = 6" in levers
    assert not lock_path(plan).exists()


def test_a_fleets_mean_comes_through_and_an_edited_bound_is_refused(locked, tmp_path):
    """Seven deviations and 0.3 bpm, for the share among the fleet's 3,000 distinct people."""
    store, log, truth = tmp_path / "s.db", tmp_path / "log", tmp_path / "truth.csv"
    hushbeat.init(locked, store)
    day = {"since": "2026-03-01", "until": "2026-03-02"}
    hushbeat.simulate(locked, devices=200_000, log=log, truth=truth, seed=1, pack=1000, **day)
    hushbeat.run(locked, log=log, store=store, replay=True)
    rows = hushbeat.read_releases(store, cohort="", statistic="mean_bpm").to_pylist()
    truths = csv.DictReader(truth.read_text().splitlines())
    truths = [row for row in truths if (row["cohort"], row["statistic"]) == ("", "mean_bpm")]
    assert len(rows) == 4
    for row, true in zip(rows, truths, strict=True):
        deviation = (row["high"] - row["low"]) / 3.92
        assert abs(row["value"] - float(true["value"])) < 7 * deviation + 0.3 < 1.6

    locked.write_text(locked.read_text().replace("0.005", "0.004"))
    with pytest.raises(UserError, match="has changed since it was locked"):
        hushbeat.run(locked, log=log, store=store, replay=True)


@pytest.mark.parametrize("driver", DRIVERS.values(), ids=DRIVERS)
def test_devices_look_alike_and_the_job_counts_each_once(tmp_path, driver):
    job = Deployment(tmp_path, driver, **LEARNED, release__epsilon_per_period=10_000)
    sent = []
    for number, resting in enumerate([60, 80, "unreadable", None]):
        device = hushbeat.Device(job.lock, "a", tmp_path / f"{number}.db", since=DAY_ONE)
        device.set_attribute("resting_bpm", resting)
        device.record(DAY_ONE + 60, 70)
        (report,) = drain(device, hours(0, 24))
        assert device.epsilon_spent <= 8  # it has paid for the next day too
        sent.append(report)
    assert len(set(map(len, sent))) == 1
    assert not any(b"resting" in report for report in sent)

    reports = [job.report(symbol=symbol) for symbol in (0, 19)]
    job.send(6 * 3600 + 1, *reports, *reports, job.report(symbol=20))
    job.send(6 * 3600 + GRACE, job.report())
    job.seal(24 * 3600)
    assert job.run() == {"counted": 2, "duplicate": 2, "rejected": 1, "too_late": 1}
    assert (job.counts(), job.counts("b")) == (pytest.approx([2, 0, 0, 0]), [0] * 4)


def test_a_restarted_device_spends_nothing_more_whatever_its_trait_becomes(tmp_path):
    """Promise 2."""
    sent, ledger = set(), tmp_path / "ledger"
    for hour, resting in zip((0, 6, 12, 18, 24, 24), (80, 60, None, 80, 60, 80), strict=True):
        device = hushbeat.Device(stored_lock(), "everyone", ledger, since=DAY_ONE)
        device.set_attribute("resting_bpm", resting)
        sent.update(device.reports(DAY_ONE + hour * 3600))
    assert len(sent) == 1
    assert device.epsilon_spent == 8  # it has paid for the next day too


def test_empty_cohorts_get_the_stated_noise_once_and_logs_hold_no_report(tmp_path, caplog):
    """Promises 5, 6 and 8. With 1,600 draws, a scale that is 30% off lies 9 deviations out."""
    job = Deployment(tmp_path, **LEARNED, cohorts=[str(number) for number in range(101)])
    reports = [job.report() for _ in range(7919)]
    job.send(6 * 3600 + 1, b"".join(reports))
    job.seal(24 * 3600)
    with caplog.at_level(logging.DEBUG):
        assert job.run() == {"counted": 7919}
    assert "7919" not in " ".join(caplog.messages).replace(",", "").split()
    assert reports[0][wire.NONCE].hex() not in caplog.text

    def stored():
        with Store(job.store) as store:
            return store.nodes((0, 0), 0, 0, 2**40).sums

    first, scale = stored(), job.lock.noise_scales[0][0]
    noise = first[:, job.lock.questions[0].encoding.width :]
    assert noise.size == 1600
    assert [has_variance(noise, (k * scale) ** 2) for k in (0.7, 1, 1.3)] == [False, True, False]
    job.run()
    assert np.array_equal(stored(), first)


def test_the_audit_passes_and_draws_both_curves(locked, tmp_path, monkeypatch):
    monkeypatch.setattr(senders, "_DEVICES_A_WEARER", 20)
    monkeypatch.setattr(leakage, "EPSILONS", (13.0,))
    monkeypatch.setattr(leakage, "BOUNDS", (0.2,))
    for name in ("audit_local", "audit_release"):
        monkeypatch.setattr(findings, name, partial(getattr(findings, name), effort=0.1))
    found = json.loads(command("audit", locked, "--json", "--out", tmp_path).stdout)
    assert found["passed"]
    assert found["local"]["epsilon_lower_bound"] > 3
    shown = found["leakage"]
    (learned,), (best,) = shown["learned"], shown["optimum"]
    assert shown["trait"] == "resting_bpm above 68"
    assert shown["plan"]["leakage_bits"] < 0.01
    assert learned["leakage_bits"] == best["leakage_bits"]
    assert learned["error"] > best["error"] > 0.5 * learned["error"]
    assert "exact optimum" in (tmp_path / "audit.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "changes",
    [{}, {"heart_rate": None, "time__window": "1d", "time__period": "2d", "question": [STEPS]}],
    ids=["heart rate", "daily"],
)
def test_the_audits_devices_hold_their_reading_and_trait_in_every_span(changes, monkeypatch):
    lock, answers = Lock.of(derive(make_plan(**LEARNED | changes), some_sample())), []

    def noting(*arguments):
        answers.append(arguments[-1][0])
        return make_reports(*arguments)

    monkeypatch.setattr("hushbeat_device.device.make_reports", noting)
    wearers = contrasting_wearers(lock, np.array([60.0, 90.0]))[:2]
    run_devices(lock, SparsePopulation(lock, wearers), 10)
    assert np.array(answers) == pytest.approx(np.repeat([[60, 1], [90, 0]], 10, axis=0))


def test_the_audits_error_has_each_windows_bias_though_the_two_cancel(monkeypatch):
    """Those with the trait wear the device in one window, and the others in the other."""
    monkeypatch.setattr(leakage, "EPSILONS", ())
    monkeypatch.setattr(leakage, "BOUNDS", ())
    trait = np.arange(100) < 21
    apart = np.where(trait[:, None] == [True, False], 75.0, np.nan)
    errors = [
        leakage.trade_off_for_own_trait(stored_lock(), Sample(values, trait, "people")).plan.error
        for values in (np.full((100, 2), 75.0), apart)
    ]
    assert errors[0] < 0.5 < 3 < errors[1]


def test_the_audit_finds_a_table_that_leaks_more_than_its_lock_says():
    (question,) = stored_lock().questions
    trait = question.trait.model_copy(update={"leakage_bits": 0.001})
    assert local._check_leakage(question).passed
    assert not local._check_leakage(question.model_copy(update={"trait": trait})).passed
