"""Events are priced as Google's `dp_accounting` prices the same mechanisms."""

import dp_accounting
import numpy as np
import pytest

from hushbeat_privacy.accountants import PureAccountant, ZcdpAccountant
from hushbeat_privacy.events import (
    Composed,
    GaussianEvent,
    Group,
    LocalEvent,
    Neighbours,
    Repeated,
)
from hushbeat_privacy.guarantee import guarantee
from support.plans import make_lock

DELTA = 1e-8


def gaussian(rho, distance=1):
    """The noise that costs ρ, on a sum that moves by `distance` sensitivities."""
    return dp_accounting.GaussianDpEvent((2 * rho) ** -0.5 / distance)


def renyi_epsilon(event):
    accountant = dp_accounting.rdp.RdpAccountant(orders=1 + np.geomspace(0.011, 2000, 3000))
    return pytest.approx(accountant.compose(event).get_epsilon(DELTA), rel=1e-4)


@pytest.mark.parametrize("devices", [1, 3])
@pytest.mark.parametrize(
    ("neighbours", "distance"), [(Neighbours.ADD_OR_REMOVE, 1), (Neighbours.REPLACE, 2)]
)
def test_a_history_of_two_plans_agrees(neighbours, distance, devices):
    ours = Group(Composed((Repeated(GaussianEvent(0.02), 30), GaussianEvent(0.5))), devices)
    first, second = (gaussian(rho, distance * devices) for rho in (0.02, 0.5))
    theirs = dp_accounting.ComposedDpEvent([dp_accounting.SelfComposedDpEvent(first, 30), second])
    assert ZcdpAccountant(neighbours).epsilon(ours, DELTA) == renyi_epsilon(theirs)


def test_pure_epsilon_agrees():
    accountant = dp_accounting.pld.PLDAccountant(dp_accounting.NeighboringRelation.REPLACE_ONE)
    for epsilon in (0.5, 0.5, 0.5, 2.0):
        accountant.compose(dp_accounting.RandomizedResponseDpEvent(2 / (1 + np.exp(epsilon)), 2))
    ours, pure = Composed((Repeated(LocalEvent(0.5), 3), LocalEvent(2.0))), Neighbours.REPLACE
    theirs = pytest.approx(accountant.get_epsilon(1e-12), rel=1e-3)
    assert PureAccountant(pure).epsilon(ours) == theirs
    assert PureAccountant(pure).epsilon(Group(ours, 4)) / 4 == theirs


def test_every_release_figure_of_the_written_guarantee_agrees():
    lock = make_lock()
    facts = guarantee(lock)
    assert facts["release"]["epsilon"] == renyi_epsilon(gaussian(lock.rho))
    assert facts["release"]["epsilon_if_changed"] == renyi_epsilon(gaussian(lock.rho, 2))
    for row in facts["totals"]:
        days = dp_accounting.SelfComposedDpEvent(gaussian(lock.rho), row["days"])
        assert row["release_epsilon"] == renyi_epsilon(days)
    for row in facts["households"]:
        assert row["release_epsilon"] == renyi_epsilon(gaussian(lock.rho, row["devices"]))


@pytest.mark.parametrize(
    ("price", "event"),
    [
        (PureAccountant(Neighbours.REPLACE).epsilon, GaussianEvent(0.1)),
        (PureAccountant(Neighbours.ADD_OR_REMOVE).epsilon, LocalEvent(1.0)),
        (ZcdpAccountant(Neighbours.ADD_OR_REMOVE).rho, LocalEvent(1.0)),
    ],
)
def test_an_event_that_an_accountant_cannot_price_is_not_free(price, event):
    assert price(Composed()) == 0
    with pytest.raises(ValueError, match="Event"):
        price(Composed((Repeated(event, 2),)))
