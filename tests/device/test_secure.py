"""A real device under secure aggregation: whom it trusts, what it pays, and what it sends."""

import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest

from hushbeat import Device, UserError
from hushbeat_core.times import DAY
from hushbeat_privacy.accounting import epsilon_of_rho
from hushbeat_privacy.prio3 import FIELD128, Role, totals, vdaf
from hushbeat_privacy.secure.keys import SecretKey
from hushbeat_privacy.secure.layout import SealedReports
from hushbeat_privacy.secure.shares import vdaf_of
from hushbeat_privacy.secure.verification import Verdict, Verifier
from hushbeat_schemas.reports import ReportCodec
from support.audit_faults import claiming_less, forged, with_noise_times
from support.devices import HOUR, drain, hours, make_lock, start_of
from support.plans import DAY_ONE
from support.secure import HELPER_KEY, KEYS, LEADER_KEY

PAIR = (LEADER_KEY.public, HELPER_KEY.public)
OTHER = SecretKey.generate().public
TABLE = {"reports_per_period": 3, "epsilon_per_period": 6.0, "mechanism": "randomized-response"}


def secure_lock(**changes):
    """Release ε = 1 a day, with a report in each of three windows."""
    base = {"version": 2, "secure": KEYS, "device": {"reports_per_period": 3}, "time__window": "8h"}
    return make_lock(**{**base, **changes})


def watch(lock, ledger, **options):
    return Device(lock, "a", ledger, **{"aggregators": PAIR, "since": DAY_ONE, **options})


def after_days(days):
    """The release ε of so many days at ε = 1."""
    return pytest.approx(epsilon_of_rho(days * secure_lock().rho, 1e-8), rel=1e-6)


def symbols_in(lock, reports, question=0):
    """What the two aggregators would find if they colluded. Each report must pass verification."""
    fields = ReportCodec.of(lock).unpack(reports).reports
    sizes = vdaf_of(lock.questions[question]).sizes
    sealed = SealedReports.parse(
        sizes, fields.cohorts, fields.windows, fields.nonces, fields.payloads
    )
    helped = []

    def ask(rows, request):
        helper = Verifier(lock, Role.HELPER, HELPER_KEY)
        response, own = helper.help(question, request, lambda rows, *_: np.zeros(len(rows)))
        helped.append(own.shares)
        return response

    led = Verifier(lock, Role.LEADER, LEADER_KEY).lead(question, sealed, ask)
    assert (led.verdicts == Verdict.ACCEPTED).all()
    return totals.unshard(FIELD128, led.shares, helped[0])[0].argmax(axis=1).tolist()


def test_its_shares_verify_and_add_up_to_its_readings(ledger, monkeypatch):
    monkeypatch.setattr(vdaf, "Limbs", None)  # one report is quickest in plain integers
    lock = secure_lock()
    device = watch(lock, ledger)
    device.record(DAY_ONE, 70), device.record(DAY_ONE + 9 * HOUR, 250)
    knots = (*lock.questions[0].grid.knots, None)
    assert [knots[s] for s in symbols_in(lock, drain(device, hours(0, 24)))] == [70, 200, None]


def test_reports_have_one_size_and_a_retry_sends_the_same_bytes(ledger):
    question = {"name": "active", "kind": "yes-no", "above_bpm": 100, "span": "window"}
    lock = secure_lock(time__window="30m", device={"reports_per_period": 48}, question=[question])
    sent = watch(lock, ledger).reports(DAY_ONE + DAY)
    assert {len(report) for report in sent} == {ReportCodec.of(lock).size}
    for number in (0, 1):  # 48 draws miss a question once in 1e14 runs
        assert symbols_in(lock, [report for report in sent if report[4] == number], number)
    restarted = watch(lock, ledger)
    restarted.record(DAY_ONE, 99)
    assert restarted.reports(DAY_ONE + DAY) == sent


@pytest.mark.parametrize("device", [{"reports_per_period": 3}, TABLE], ids=["plain", "table"])
@pytest.mark.parametrize(
    ("named", "message"),
    [
        (None, "names no aggregators"),
        ([], "names no aggregators"),
        (PAIR[::-1], "not a pair"),
        ((PAIR[0], OTHER), "not a pair"),
        ([(PAIR[0], OTHER), (OTHER, PAIR[1])], "not a pair"),
        (PAIR[0], "takes"),
        (PAIR[:1], "takes"),
        (set(PAIR), "takes"),
        (True, "takes"),
        ((PAIR[0], PAIR[0]), "two different"),
        ((PAIR[0], HELPER_KEY.reveal()), "holds a secret key"),
        ((PAIR[0], None), "takes"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_lock_alone_cannot_choose_the_aggregators(ledger, device, named, message):
    with pytest.raises(UserError, match=message) as refusal:
        watch(secure_lock(device=device), ledger, aggregators=named)
    assert "SECRET" not in str(refusal.value) and not ledger.exists()


def test_keys_read_from_saved_output_may_keep_their_line_ends(ledger):
    named = [f"{key}\n" for key in PAIR]
    assert watch(secure_lock(), ledger, aggregators=named).reports(DAY_ONE + DAY)


def test_a_lock_cannot_drop_its_local_noise_in_any_other_way(ledger):
    with pytest.raises(ValueError, match="epsilon_per_period"):
        forged(secure_lock(), lambda document: document["plan"].update(secure=None))
    with pytest.raises(UserError, match="share store"):
        watch(secure_lock().shares, ledger)


def test_an_app_can_keep_a_lock_from_dropping_the_table_underneath(ledger):
    with pytest.raises(UserError, match="adds no noise on the device"):
        watch(secure_lock(), ledger, require_local_noise=True)
    assert not ledger.exists()
    assert watch(secure_lock(device=TABLE), ledger, require_local_noise=True).reports(DAY_ONE + DAY)


def test_an_app_can_keep_a_lock_from_going_back_to_one_operator(ledger):
    with pytest.raises(UserError, match="max_epsilon_per_day"):
        watch(make_lock(time__window="8h"), ledger, max_epsilon_per_day=0)
    device = watch(secure_lock(time__clock="local"), ledger, zone="UTC", max_epsilon_per_day=0)
    assert len(drain(device, [DAY_ONE + DAY, DAY_ONE + 2 * DAY])) == 6


def test_keys_that_the_app_no_longer_names_get_nothing_more(ledger):
    old = secure_lock()
    new = secure_lock(secure={**KEYS, "helper_key": OTHER})
    (unsent,) = watch(old, ledger).reports(DAY_ONE + 8 * HOUR)
    wary = watch(new, ledger, aggregators=(PAIR[0], OTHER))
    assert wary.reports(DAY_ONE + 16 * HOUR) == wary.outbox(DAY_ONE + 16 * HOUR) == []
    both = watch(new, ledger, aggregators=[PAIR, (PAIR[0], OTHER)])
    assert both.outbox(DAY_ONE + 16 * HOUR) == [unsent]
    plans = [report[-8:].hex() for report in drain(both, hours(16, 32))]
    assert plans == [old.fingerprint] * 3 + [new.fingerprint]


@pytest.mark.parametrize("factor", [0.999, 1e-300])
def test_it_works_out_the_release_cost_itself(ledger, factor):
    with pytest.raises(UserError, match="noise is too slight"):
        watch(with_noise_times(secure_lock(), factor), ledger, max_release_epsilon_per_day=1e9)
    noisier = watch(with_noise_times(secure_lock(), 2), ledger, max_release_epsilon_per_day=0.5)
    noisier.reports(DAY_ONE)
    assert noisier.release_epsilon_spent == after_days(1 / 4)


@pytest.mark.parametrize(
    ("changes", "caps"),
    [
        ({"release__epsilon_per_period": 2.01}, {}),
        ({}, {"max_release_epsilon_per_day": 0.999}),
        ({}, {"max_release_epsilon_per_day": 0}),
        ({}, {"max_release_epsilon_per_day": 1, "release_delta": 1e-9}),
        ({"release__delta": 1e-3}, {"max_release_epsilon_per_day": 1}),
        ({"time__period": "3h", "time__window": "1h"}, {}),
    ],
)
def test_it_refuses_a_release_epsilon_above_its_cap(ledger, changes, caps):
    with pytest.raises(UserError, match=r"releases cost .* above this device's cap"):
        watch(secure_lock(**changes), ledger, **caps)
    assert watch(secure_lock(), ledger, max_release_epsilon_per_day=1).reports(DAY_ONE + DAY)


@pytest.mark.parametrize(
    "caps",
    [
        {"lifetime_release_epsilon": float("nan")},
        {"max_release_epsilon_per_day": "1"},
        {"release_delta": 1},
        {"release_delta": None},
        {"lifetime_epsilon": 100},
    ],
    ids=str,
)
def test_a_cap_that_would_bound_nothing_is_refused(ledger, caps):
    with pytest.raises(UserError, match=next(iter(caps))):
        watch(secure_lock(), ledger, **caps)


def test_rho_adds_up_across_restarts_plans_and_trust_models(ledger):
    local = make_lock(time__window="8h", device__reports_per_period=3)
    locks = [secure_lock(), local, secure_lock(name="next"), secure_lock(), secure_lock(), local]
    cap, sent = epsilon_of_rho(4.5 * local.rho, 1e-8), []
    for day, lock in enumerate(locks):
        for hour in (0, 12):
            device = watch(lock, ledger, lifetime_release_epsilon=cap)
            sent += drain(device, [DAY_ONE + day * DAY + hour * HOUR])
        assert device.release_epsilon_spent == after_days(min(day + 1, 4))
    assert [(start_of(report, 8 * HOUR) - DAY_ONE) // DAY for report in sent] == sorted(
        [0, 1, 2, 3] * 3
    )
    assert (device.epsilon_spent, device.status(DAY_ONE + 5 * DAY).state) == (4, "lifetime-cap")


def test_travel_cannot_crowd_more_rho_into_a_day(ledger):
    lock = secure_lock(time__clock="local")
    device = watch(lock, ledger, zone="-10:00", max_release_epsilon_per_day=1)
    device.reports(DAY_ONE + 10 * HOUR)
    device.set_zone("+12:00", DAY_ONE + 11 * HOUR)
    device.reports(DAY_ONE + 34 * HOUR - 1)
    assert device.release_epsilon_spent == after_days(1)
    device.reports(DAY_ONE + 34 * HOUR)
    assert device.release_epsilon_spent == after_days(2)


def test_a_table_underneath_is_checked_and_charged(ledger):
    lock = secure_lock(device=TABLE)
    with pytest.raises(UserError, match="exceeds the plan's ε"):
        watch(claiming_less(lock, 5.9), ledger)
    with pytest.raises(UserError, match="max_epsilon_per_day"):
        watch(lock, ledger, max_epsilon_per_day=5)
    device = watch(lock, ledger, lifetime_epsilon=13)
    assert len(symbols_in(lock, drain(device, range(DAY_ONE, DAY_ONE + 4 * DAY, DAY)))) == 6
    assert (device.epsilon_spent, device.release_epsilon_spent) == (12, after_days(2))


def test_a_lock_cannot_take_over_the_slots_of_another_with_its_fingerprint(ledger):
    cheap, dear = secure_lock(), secure_lock(release__epsilon_per_period=2.0)
    watch(cheap, ledger).reports(DAY_ONE)
    with closing(sqlite3.connect(ledger)) as database, database:
        database.execute("UPDATE plans SET fingerprint = ?", [dear.fingerprint])
    with pytest.raises(UserError, match="another lock with this one's fingerprint"):
        watch(dear, ledger)


def test_missing_cryptography_is_explained_before_anything_is_paid(ledger, monkeypatch):
    monkeypatch.setitem(sys.modules, "Crypto.Hash.TurboSHAKE128", None)
    with pytest.raises(UserError, match=r"device\[secure\]"):
        watch(secure_lock(), ledger)
    assert not ledger.exists()
