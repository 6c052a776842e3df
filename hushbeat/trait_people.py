"""The people on whom a learned table is trained or tested: built-in or recorded."""

import logging
from dataclasses import replace

import numpy as np

from hushbeat_core.arrays import Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY
from hushbeat_device_sim.importers import Readings
from hushbeat_device_sim.importers.labels import Labels
from hushbeat_device_sim.importers.readings import SignalValues
from hushbeat_device_sim.importers.tables.signal_columns import column_key
from hushbeat_device_sim.observing import DailyValues, observe
from hushbeat_device_sim.people import populate
from hushbeat_device_sim.population import Population
from hushbeat_privacy.derive import learned_question
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.observations import Observations
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.signals import HEART_RATE, RESTING_BPM
from hushbeat_privacy.traits.people import MAX_SPANS, Sample
from hushbeat_privacy.traits.trait import Trait

BUILT_IN_PEOPLE = 20_000
SOME_DAY = 20_514
MOST_MINUTES = 50_000_000  # of readings, over all people
_PEOPLE_A_DRAW = 2500  # beyond a few thousand, a simulated fleet's people repeat
_FEW_PEOPLE = 200
_BUILT_IN_NUMBERS, _BUILT_IN_TEXTS = ("age", RESTING_BPM.name), ("workout",)
_LOGGER = logging.getLogger(__name__)


def sample_of(plan: Plan, readings: Readings | None = None, draw: int = 0) -> Sample:
    """For a plan with a learned table. Each `draw` has other built-in people.

    Those who lack the attribute are left out. Each recorded day counts as a person.
    """
    spec, asked, trait = learned_question(plan)
    length, first = plan.time.length(spec.covers), plan.time.period_start(SOME_DAY * DAY + DAY // 2)
    count = max(plan.time.period, DAY) // length
    starts = first + length * np.arange(0, count, -(-count // MAX_SPANS))
    most = max(1, MOST_MINUTES // minutes_of(asked, len(starts) * length))

    def drawn(people: int, seed: int, own: Readings | None) -> tuple[Floats, Floats]:
        signals = {asked.signal.name: asked.signal}
        crowd = populate(
            ["everyone"], people, start=first, seed=seed, readings=own, signals=signals
        )
        values = measured(crowd, asked, starts, length)
        return values, trait.observe(Observations(len(values), {}, crowd.attributes(first)))

    if readings is None:
        _check_built_in(trait)
        people, source = min(most, BUILT_IN_PEOPLE), "built-in people"
        firsts = range(0, people, _PEOPLE_A_DRAW)
        parts = [drawn(min(_PEOPLE_A_DRAW, people - n), draw * 10**6 + n, None) for n in firsts]
    else:
        days = _days(readings, asked)
        unlabelled = replace(readings, labels=Labels())
        scale = min(1, min(most, _PEOPLE_A_DRAW) / days)
        if trait.attribute == RESTING_BPM.name:
            people, parts = _people(readings, asked), [drawn(round(scale * days), 0, unlabelled)]
        else:
            labels = readings.labels.texts.get(column_key(trait.attribute), {})
            column = {trait.attribute: np.array(list(labels.values()), object)}
            has = dict(
                zip(labels, trait.observe(Observations(len(labels), {}, column)), strict=True)
            )
            people, parts = 0, [(np.empty((0, len(starts))), np.empty(0))]
            for side in (0.0, 1.0):
                own = unlabelled.only({person for person in has if has[person] == side})
                if days := _days(own, asked, 0):
                    values, _ = drawn(max(1, round(scale * days)), 0, own)
                    parts.append((values, np.full(len(values), side)))
                    people += _people(own, asked)
        source = f"recorded days of {people:,} {'person' if people == 1 else 'people'}"
    values, traits = (np.concatenate(part) for part in zip(*parts, strict=True))
    known = ~np.isnan(traits)
    if not known.any():
        raise UserError(
            f"Nobody in the readings has both a value and a {trait.attribute!r} that fits "
            "`[device.trait]`. Add a column of that name, with one value for each person."
        )
    sample = Sample(values[known], traits[known] == 1, source)
    worn = np.isfinite(sample.values).any(axis=1)
    without, within = np.bincount(sample.trait[worn], minlength=2)
    if not (without and within):
        raise UserError(
            f"Of {without + within:,} {source} with a value, {within:,} have {trait.phrase}. "
            "Training needs some with the trait and some without. Change `[device.trait]`."
        )
    if min(without, within) * min(1, people / len(sample.trait)) < _FEW_PEOPLE:
        _LOGGER.warning(
            "%s",
            f"Of the {source}, {within:,} have {trait.phrase} and {without:,} do not. That is too "
            "few people to fix the trait's share and effect, so expect more bias and leakage.",
        )
    return sample


def minutes_of(asked: Measurement, seconds: int) -> int:
    """How many readings of one person it takes to measure spans of this total length."""
    return 1 if asked.signal.daily else (seconds + asked.baseline_days * DAY) // 60 + 1


def measured(crowd: Population, asked: Measurement, starts: Ints, length: int) -> Floats:
    """People by spans. NaN is no value."""
    days, columns = DailyValues(crowd, [asked]), []
    for first in starts.tolist():
        held = observe(crowd, [asked.signal], first, first + length)
        columns.append(asked.observe(replace(held, earlier_days=days.before([asked], first))))
    return np.column_stack(columns)


def _with_signal(readings: Readings, asked: Measurement) -> Readings | SignalValues | None:
    name = asked.signal.name
    return readings if name == HEART_RATE.name else readings.signals.get(name)


def _people(readings: Readings, asked: Measurement) -> int:
    own = _with_signal(readings, asked)
    return len(np.unique(own.person)) if own else 0


def _days(readings: Readings, asked: Measurement, least: int = 1) -> int:
    """The person-days that have the signal."""
    own = _with_signal(readings, asked)
    return max(least, len(np.unique(own.person + 1j * (own.time // DAY))) if own else 0)


def _check_built_in(trait: Trait) -> None:
    if trait.attribute not in (*_BUILT_IN_NUMBERS, *_BUILT_IN_TEXTS):
        raise UserError(
            f"The built-in people have no {trait.attribute!r}. They have age, resting_bpm and "
            "workout. For another attribute, give --readings with a column of that name, to "
            "`hushbeat init` first."
        )
    if trait.attribute in _BUILT_IN_NUMBERS and trait.values:
        raise UserError(f"{trait.attribute} is a number. Give `above` or `below`, not `values`.")
    if trait.attribute in _BUILT_IN_TEXTS and not trait.values:
        raise UserError(f"{trait.attribute} is a text. Give `values`, not `above` or `below`.")
