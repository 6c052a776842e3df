"""The people whom a rehearsal trains on, and those whom it leaves out."""

import secrets

from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import Readings
from hushbeat_device_sim.people import populate
from hushbeat_device_sim.population import Population
from hushbeat_schemas.locks import Lock

FOLDS = 5
# Enough for a population to have all the profiles that it can.
_DEVICES_LEFT_OUT = 200_000


def two_populations(
    lock: Lock, devices: int, start: int, readings: Readings | None, fold: int, seed: int | None
) -> tuple[Population, Population]:
    """The fleet's wearers, and people who are not among them: a fold, or a separate draw."""
    seed = secrets.randbits(64) if seed is None else seed
    trained, left_out = (None, None) if readings is None else split(readings, fold)

    def drawn(size: int, own: Readings | None, own_seed: int) -> Population:
        return populate(
            lock.plan.cells,
            size,
            start=start,
            seed=own_seed,
            readings=own,
            local_clock=lock.plan.time.clock == "local",
            signals={one.name: one for question in lock.questions for one in question.signals},
            share_with_value=lock.plan.expected_share_worn,
        )

    return drawn(devices, trained, 2 * seed), drawn(_DEVICES_LEFT_OUT, left_out, 2 * seed + 1)


def split(readings: Readings, fold: int) -> tuple[Readings, Readings]:
    """Those of the people trained on, and those of the people left out."""
    left_out = names_left_out(readings, fold)
    everyone = set(readings.persons).union(*(own.persons for own in readings.signals.values()))
    return readings.only(everyone - left_out), readings.only(left_out)


def names_left_out(readings: Readings, fold: int) -> set[str]:
    """Every fifth person in order of name, from the `fold`th on, counting from 1."""
    names = sorted(readings.persons)
    if len(names) < max(2, fold):
        raise UserError(
            f"The readings are of {len(names)} {'person' if len(names) == 1 else 'people'}, and "
            f"this takes {max(2, fold)} or more, so that some can be left out to score the model "
            "on. Add more --readings, or check --person-column."
        )
    return set(names[fold - 1 :: FOLDS])
