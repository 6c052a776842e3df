"""Checks on all of a report but its answer: how many are sent, when, and on which question.

The tables spend the whole of ε, so the rest must not depend on the wearer at all.
"""

from collections.abc import Iterator

import numpy as np

from hushbeat.audit.bounds import chance_of_gap
from hushbeat.audit.checks import FAMILY_ALARM, Check
from hushbeat.audit.periods import Sent
from hushbeat.audit.populations import audited_cell
from hushbeat.audit.wearers import TestWearer
from hushbeat_core.arrays import Ints
from hushbeat_schemas.locks import Lock

_PARTS = (2, 4, 8, 24, 96)
_SCHEDULE_CELLS = 20_000_000


def check_independence(lock: Lock, wearers: list[TestWearer], sent: Sent, sender: str) -> Check:
    """Compare each wearer with all the others, on the share of devices that show each trait."""
    labels, columns = zip(*_traits(lock, sent, len(wearers)), strict=True)
    hits = np.column_stack(columns)
    others, other_hits = sent.each * (len(wearers) - 1), hits.sum(axis=0) - hits
    chances = chance_of_gap(hits, sent.each, other_hits, others)
    wearer, trait = divmod(int(chances.argmin()), len(labels))
    passed = bool(chances.min() > FAMILY_ALARM / chances.size)
    evidence = (
        f"No difference in {len(labels):,} traits among {len(wearers)} very different wearers, "
        f"over {sent.each:,} periods each."
        if passed
        else f"The wearer “{wearers[wearer].name}” {labels[trait]} in "
        f"{hits[wearer, trait] / sent.each:.1%} of periods, and the others in "
        f"{other_hits[wearer, trait] / others:.1%}."
    )
    claim = f"When and on what the {sender} reports does not depend on the readings"
    return Check(f"{sender}_schedule", claim, passed, evidence)


def check_conformance(lock: Lock, runs: list[Sent]) -> Check:
    """Check that devices keep to the plan's schedules, for which the release noise is sized."""
    allowed = lock.plan.device.reports_per_period
    faults = {
        "A report had another size than the plan's.": any(sent.misshapen for sent in runs),
        f"A device sent more than {allowed} in a period.": any(
            np.bincount(sent.devices).max(initial=0) > allowed for sent in runs
        ),
        "A device reported in windows that no permitted schedule holds.": not all(
            _on_schedule(lock, sent) for sent in runs
        ),
        "A report named another cohort than its device's.": any(
            (sent.reports.cohorts != audited_cell(lock)).any() for sent in runs
        ),
        "A report named a time outside the period.": any(
            ((sent.windows < 0) | (sent.windows >= lock.plan.time.windows)).any() for sent in runs
        ),
        "A nonce was used twice.": any(
            len(set(sent.reports.nonces.copy().view("S16")[:, 0].tolist())) < len(sent.reports)
            for sent in runs
        ),
    }
    found = [fault for fault, happened in faults.items() if happened]
    reports = sum(len(sent.reports) for sent in runs)
    evidence = " ".join(found) or f"No exception among {reports:,} reports."
    claim = "Reports keep to the plan's number, spacing and size, with fresh nonces"
    return Check("conformance", claim, not found, evidence)


def _traits(lock: Lock, sent: Sent, wearers: int) -> Iterator[tuple[str, Ints]]:
    """What a device may have done, and how many devices of each wearer did it."""
    windows, allowed = lock.plan.time.windows, lock.plan.device.reports_per_period
    firsts = np.flatnonzero(np.diff(sent.devices, prepend=-1))

    def tallied(devices: Ints, values: Ints, size: int) -> Ints:
        """For each value and wearer, how many devices showed that value at least once."""
        distinct = _distinct(devices * size + np.clip(values, 0, size - 1))
        cells = distinct % size * wearers + distinct // size // sent.each
        return np.bincount(cells, minlength=size * wearers).reshape(size, wearers)

    counts = np.bincount(sent.devices, minlength=wearers * sent.each)
    for count, hits in enumerate(tallied(np.arange(len(counts)), counts, allowed + 2)):
        if hits.any():
            yield f"sent {count} report{'s' * (count != 1)}", hits
    asked = tallied(sent.devices, sent.questions, len(lock.questions))
    for question, hits in zip(lock.questions, asked, strict=True):
        yield f"answered the question on {question.title}", hits
    # With several reports, the first one's place within its own stretch fixes the schedule.
    stretch = -(-windows // allowed)
    for parts in _PARTS:
        places = tallied(sent.devices, sent.windows * parts // windows, parts)
        for part, hits in enumerate(places, start=1):
            yield f"reported in part {part} of {parts} of the period", hits
        if allowed > 1:
            phases = sent.windows[firsts] % stretch * parts // stretch
            for part, hits in enumerate(tallied(sent.devices[firsts], phases, parts), start=1):
                yield f"began at offset {part} of {parts}", hits
    edges = np.searchsorted(sent.devices[firsts], np.arange(wearers + 1) * sent.each)
    envelopes = sent.reports.take(firsts)
    envelopes.payloads[:] = 0
    by_wearer = np.split(envelopes.rows, edges[1:-1])
    ones = [np.unpackbits(rows, axis=1).sum(axis=0) for rows in by_wearer]
    for bit, hits in enumerate(np.array(ones, np.int64).T):
        if hits.any():
            yield f"set bit {bit % 8} of byte {bit // 8} of its first report", hits


def _on_schedule(lock: Lock, sent: Sent) -> bool:
    """Whether each device's windows are distinct, and all belong to one phase."""
    windows, allowed = lock.plan.time.windows, lock.plan.device.reports_per_period
    timed = [n for n, question in enumerate(lock.questions) if question.span == "window"]
    rows = np.isin(sent.questions, timed)
    rows &= sent.devices % (1 + len(rows) * allowed // _SCHEDULE_CELLS) == 0
    devices, chosen = sent.devices[rows], sent.windows[rows]
    if ((chosen < 0) | (chosen >= windows)).any():
        return False
    _, firsts, owner = np.unique(devices, return_index=True, return_inverse=True)
    fits = np.zeros(len(firsts), np.bool_)
    for offset in range(allowed):
        phases = chosen[firsts] * allowed + offset
        strays = (phases[owner] - chosen * allowed) % windows >= allowed
        fits |= np.bincount(owner[strays], minlength=len(firsts)) == 0
    return bool(fits.all()) and len(_distinct(devices * windows + chosen)) == len(chosen)


def _distinct(numbers: Ints) -> Ints:
    """Several times as fast as `np.unique` on numbers that are nearly in order."""
    ordered = np.sort(numbers)
    return ordered[np.diff(ordered, prepend=-1) > 0]
