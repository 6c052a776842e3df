"""Each kind of question that secure aggregation serves, and all that reads the release store."""

import numpy as np
import pytest

import hushbeat
from hushbeat_core.times import DAY
from hushbeat_privacy.secure.shares import symbols_of
from hushbeat_releases.store import Store
from support.plans import DAILY, DAY_ONE, RESTING, write_plan
from support.questions import HEART_RATE, SIGNAL_TABLES, TABLES, some_people
from support.secure import EXACT_SECURE, KEYS, SecureTrial
from support.trials import HOUR

pytestmark = pytest.mark.slow

SERVED = {**TABLES, **SIGNAL_TABLES}
KINDS = ("number", "yes-no", "direct", "regression")
EVERY_KIND = {
    **EXACT_SECURE,
    "time__period": "1d",
    "time__window": "12h",
    "time__revisions": [],
    "heart_rate__range_bpm": [40, 120],
    **{f"heart_rate__{key}": value for key, value in HEART_RATE.items()},
    "question": [{"name": kind.replace("-", "_"), **SERVED[kind]} for kind in KINDS],
}
LOCAL_TABLE = {
    "device": {"epsilon_per_period": 4.0, "mechanism": "randomized-response"},
    "release__mechanism": "sqrt",
}


@pytest.mark.parametrize("underneath", [{}, LOCAL_TABLE], ids=["as-is", "local-table"])
def test_each_kind_gives_the_sums_of_the_symbols_sent(tmp_path, underneath):
    trial, people = SecureTrial(tmp_path, {**EVERY_KIND, **underneath}), some_people(40)
    lock, wanted, sizes = trial.lock, [], set()
    for number, question in enumerate(lock.questions):
        plain, spans = symbols_of(question), DAY // lock.span_seconds(number)
        leaves = plain.zeros(spans, 2)
        for span, cohort in np.ndindex(spans, 2):
            (symbols,) = question.client.encode(question.client.observe(people)[cohort::2])
            reports = trial.reports(symbols[:, 0], span, cohort, number)
            trial.send((span + 1) * DAY // spans, b"".join(reports))
            leaves[span] += plain.features.tally(symbols, np.full(20, cohort), 2).ravel()
            sizes |= set(map(len, reports))
        wanted.append(leaves)
    trial.seal(DAY)
    with trial.helper():
        assert set(trial.run()) == {"counted"}

    assert len(sizes) == 1, "a report's size does not give its question away"
    with Store(trial.store) as store:
        for number, leaves in enumerate(wanted):
            assert leaves.any()
            for level, _, sums in lock.strategy_of(number).nodes(leaves, 0):
                released = store.nodes((number, 0), level, 0, 2**32).sums
                # Features of thousands keep some noise at any ε: under a fifth of one report's.
                deviation = lock.noise_variances(number)[level] ** 0.5
                assert abs(released - sums).max() <= int(8 * deviation)
    rows = hushbeat.read_releases(trial.store, cohort="").to_pylist()
    shown = {row["statistic"] for row in rows}
    assert shown >= {one.name for q in lock.questions for one in q.collector.statistics}


@pytest.mark.parametrize(
    ("kind", "named"),
    [("salient-points", "kind `salient-points`"), ("sketch", "`sketch`"), ("rappor", "`rappor`")],
)
def test_init_refuses_another_kind_by_name(tmp_path, kind, named):
    changes = {**EVERY_KIND, "secure": KEYS, "question": [{"name": "odd", **TABLES[kind]}]}
    plan = write_plan(tmp_path / "plan.toml", **changes)
    with pytest.raises(hushbeat.UserError, match=f"'odd' is .*{named}, which secure aggregation"):
        hushbeat.init(plan, tmp_path / "store.db")
    assert [path.name for path in tmp_path.iterdir()] == ["plan.toml"]


def test_revisions_views_roll_ups_and_flags_work_on_the_release_store(tmp_path):
    plan = {
        **DAILY,
        "cohorts": {"region": ["north", "south"], "age": ["young", "old"]},
        "question": [RESTING],
        "expected_devices": 160,
        "device": {"reports_per_period": 1},
        "release__epsilon_per_period": 10_000,
        "time__clock": "local",
        "time__revisions": ["1d"],
    }
    trial, days = SecureTrial(tmp_path, plan), 6
    client, in_last_zone = trial.lock.questions[0].client, 12 * HOUR
    for day, cell in np.ndindex(days, 4):
        bpm = 90.0 if day >= days - 2 and cell < 2 else 60.0
        (symbols,) = client.encode(np.full((40, 1), bpm))
        reports = trial.reports(symbols[:, 0], day, cell)
        trial.send((day + 1) * DAY + in_last_zone, b"".join(reports[:30]))
        trial.send((day + 1) * DAY + in_last_zone + HOUR, b"".join(reports[25:]))
    trial.seal(days * DAY)
    with trial.helper():
        assert trial.run() == {"counted": days * 160, "duplicate": days * 20}

    def values(statistic, view="window", **filters):
        table = hushbeat.read_releases(trial.store, view, statistic=statistic, **filters)
        return table["value"].to_pylist()

    def about(numbers):
        return pytest.approx(numbers, rel=0.05)

    assert values("resting.reports", cohort="north/old", revision=0) == about([30] * days)
    assert values("resting.reports", cohort="north/old") == about([40] * days)
    assert values("resting.reports", cohort="*/old") == about([80] * days)
    assert values("resting.mean", cohort="north/*") == about([60] * 4 + [90] * 2)
    assert values("resting.mean", "every:2d", cohort="", since=DAY_ONE + DAY) == about([60, 67.5])
    flags = hushbeat.read_flags(trial.store, statistic="resting.mean", by="region")["flags"]
    assert {flag["cohort"] for flag in flags if flag["change"] > 10} == {"", "north/*"}
    with pytest.raises(hushbeat.UserError, match="one aggregator's shares"):
        hushbeat.read_releases(trial.leader_store)
