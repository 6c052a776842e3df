"""No integer in a lock can make 64-bit arithmetic wrap around, whatever its fingerprint."""

import json
from functools import reduce
from operator import getitem

import pytest

from hushbeat import Lock, UserError
from hushbeat_schemas.locks import _digest
from support.plans import make_lock

QUESTIONS = [
    {"name": "a", "kind": "salient-points"},
    {"name": "b", "kind": "yes-no", "above_bpm": 120},
    {"name": "c", "kind": "regression", "attribute": "age", "attribute_range": [18, 90]},
    {"name": "d", "kind": "category", "attribute": "x", "candidates": ["y"], "method": "sketch"},
    {"name": "e", "kind": "category", "attribute": "x", "candidates": ["y"], "method": "rappor"},
]


def content(lock):
    document = json.loads(lock.text)
    del document["fingerprint"]
    return document


def checked(document):
    lock = Lock(json.dumps({"fingerprint": _digest(document)[:8].hex(), **document}))
    lock.check_release()
    return lock


def integers(part, path=()):
    """The path of every integer, taking the last entry of a list of numbers or rows."""
    if isinstance(part, dict):
        for key, value in part.items():
            yield from integers(value, (*path, key))
    elif isinstance(part, list) and part:
        tables = isinstance(part[0], dict)
        for index in range(len(part)) if tables else [-1]:
            yield from integers(part[index], (*path, index))
    elif type(part) is int:
        yield path


@pytest.mark.parametrize("weights", [[2**32] * 96, [2**63] * 96, [-4096] * 96, [1], [1] * 95])
def test_sqrt_weights_cannot_hide_the_sensitivity(weights):
    document = content(make_lock(release__mechanism="sqrt"))
    document["strategy"]["weights"] = weights
    document["noise_scales"] = [[1.0 if len(weights) == 96 else 1e12]]
    with pytest.raises(UserError):
        checked(document)


@pytest.mark.parametrize("huge", [2**40, -(2**63)])
@pytest.mark.slow
def test_every_integer_is_bounded_even_under_ample_noise(huge):
    honest = content(make_lock(time__window="6h", question=QUESTIONS))
    honest["noise_scales"] = [[2.0**56] * len(scales) for scales in honest["noise_scales"]]
    checked(honest)
    passed = []
    for *path, last in integers(honest):
        holder = reduce(getitem, path, honest)
        before, holder[last] = holder[last], huge
        try:
            checked(honest)
            passed.append((*path, last))
        except UserError:
            pass
        holder[last] = before
    assert passed == []


def test_noise_that_would_fill_64_bits_is_refused():
    document = content(make_lock(release__mechanism="independent"))
    document["noise_scales"] = [[1e19]]
    with pytest.raises(UserError, match="does not fit"):
        checked(document)


def test_a_fleet_whose_sums_could_overflow_is_refused():
    vast = {"expected_devices": 10**10, "time__window": "1h", "device__reports_per_period": 24}
    release = {"epsilon_per_period": 0.001, "delta": 1e-30}
    make_lock(**vast, release=release).check_release()
    with pytest.raises(UserError, match="could overflow 64 bits"):
        make_lock(**vast, release={**release, "mechanism": "sqrt"})
