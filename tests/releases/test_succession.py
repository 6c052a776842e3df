"""Handing over between plans with other origins and clocks."""

import pytest

from hushbeat import UserError
from hushbeat_core.times import DAY, format_time
from hushbeat_releases.store import Store
from hushbeat_releases.succession import create_successor
from support.plans import DAILY, DAY_ONE, RESTING, make_lock

HOUR, AT = 3600, DAY_ONE + 2 * DAY
UTC, LOCAL = {}, {"time__clock": "local"}


def zones(west, east):
    return {**LOCAL, "time__utc_offsets": [west, east]}


def lock(name, origin=0, **changes):
    plan = {**DAILY, "question": [RESTING], "time__origin": format_time(origin), **changes}
    return make_lock(**plan, name=name)


def old_store(folder, origin=0, **changes):
    store = Store.create(folder / "old.db", lock("old", origin, **changes))
    store.begin(DAY_ONE)
    return store


@pytest.mark.parametrize(
    ("before", "after", "hours"),
    [
        (UTC, LOCAL, 14),
        (LOCAL, UTC, 12),
        (zones(-8, 2), zones(-8, 9), 7),
        (LOCAL, LOCAL, 0),
        (UTC, zones(-8, -5), 0),
        (zones(1, 3), UTC, 0),
    ],
)
def test_a_clock_that_jumps_forward_needs_a_pause_as_long(tmp_path, before, after, hours):
    old, safe = old_store(tmp_path, **before), AT + hours * HOUR
    for early in (0, safe - 60) if hours else ():
        with pytest.raises(UserError, match=f"{hours}h ahead.*under both.*time.origin"):
            create_successor(old, tmp_path / "new.db", lock("new", early, **after), AT)
        assert old.progress().stop is None
        assert not Store.exists(tmp_path / "new.db")
    for _ in range(2):  # repeating it changes nothing
        new = create_successor(old, tmp_path / "new.db", lock("new", safe, **after), AT).progress()
        assert (old.progress().stop, new.since) == (AT, safe)
        assert (new.spent.local_epsilon, new.spent.rho) == (8, 2 * old.lock.rho)


def test_boundaries_count_from_each_plans_origin(tmp_path):
    monday = DAY_ONE + DAY
    old = old_store(tmp_path, monday, time__window="7d", time__period="7d")
    assert old.progress().since == monday
    for at, origin, message in [
        (monday + 3 * DAY, 0, "nearest are 2026-03-02T00:00:00Z and 2026-03-09"),  # as from 1970
        (monday - 7 * DAY, 0, "old store starts at 2026-03-02"),
        (monday + 7 * DAY, 6 * HOUR, "not a period boundary of both plans.*time.origin"),
    ]:
        with pytest.raises(UserError, match=message):
            create_successor(old, tmp_path / "new.db", lock("new", origin), at)
    new = create_successor(old, tmp_path / "new.db", lock("new"), monday + 7 * DAY).progress()
    assert (new.since, new.inherited.rho) == (monday + 7 * DAY, old.lock.rho)
