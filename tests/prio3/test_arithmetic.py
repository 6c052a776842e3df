"""Limbs and totals against Python's integers."""

import itertools
import random

import numpy as np
import pytest

from hushbeat_privacy.prio3 import FIELD64, FIELD128, totals
from hushbeat_privacy.prio3.limbs import LIMB_BOUND, Limbs

INT64 = [-(2**63), -(2**62), -1, 0, 1, 2**62, 2**63 - 1]


@pytest.fixture(params=[FIELD64, FIELD128], ids=["64", "128"])
def field(request):
    return request.param


def encoded(field, values):
    rows = [b"".join(int(value).to_bytes(field.size, "little") for value in row) for row in values]
    return np.array(list(map(list, rows)), np.uint8)


def decoded(field, rows):
    cells = rows.reshape(len(rows), -1, field.size)
    return np.array([[int.from_bytes(cell, "little") for cell in row] for row in cells], object)


def edges(field):
    """Encodable integers beside a power of two, or that far from the modulus."""
    top = 2 ** (8 * field.size)
    near = {2**bit + step for bit in range(8 * field.size + 1) for step in (-1, 0, 1)}
    near |= {field.modulus + sign * value for value in near for sign in (-1, 1)}
    return sorted(value for value in near if 0 <= value < top)


def elements(field, count, length):
    rng, special = random.Random(count), [value % field.modulus for value in edges(field)]
    values = [
        rng.choice([rng.randrange(field.modulus), rng.choice(special)])
        for _ in range(count * length)
    ]
    return np.array(values, object).reshape(count, length)


def value_of(limbs):
    return sum(limb.astype(object) << 22 * place for place, limb in enumerate(limbs))


def test_the_range_ends_exactly_at_the_modulus(field):
    values = edges(field)
    rows = encoded(field, [[0, value, 1] for value in values])
    assert field.in_range(rows).tolist() == [value < field.modulus for value in values]
    math = Limbs(field)
    wrapped = decoded(field, math.encode(math.decode(rows)))[:, 1]
    assert wrapped.tolist() == [value % field.modulus for value in values]


@pytest.mark.parametrize("length", [1, 8, 21])
def test_no_operation_overflows_or_outgrows_the_bound_on_the_largest_limbs(field, length):
    math = Limbs(field)
    count = len(math.lift(np.zeros(1, np.int64)))
    corners = np.array(list(itertools.product([-LIMB_BOUND, LIMB_BOUND], repeat=2 * count))).T
    inner = np.random.default_rng(3).integers(-LIMB_BOUND, LIMB_BOUND, (2 * count, 200))
    a, b = np.split(np.hstack([corners, inner])[:, None].repeat(length, axis=1), 2)
    x, y = value_of(a[:, :1]), value_of(b[:, :1])
    huge = np.where(a[:, :1] < 0, -(2**63), 2**63 - 1)
    for result, expected in [
        (math.add(a, b)[:, :1], x + y),
        (math.subtract(a, b)[:, :1], x - y),
        (math.multiply(a, b)[:, :1], x * y),
        (math.total(a)[:, None], x * length),
        (math.dot(a, b)[:, None], x * y * length),
        (math.reduce(huge.copy()), value_of(huge)),
        (a[:, :1], x),
    ]:
        assert np.abs(result).max() <= LIMB_BOUND
        assert (expected % field.modulus == decoded(field, math.encode(result)).T).all()


def test_sums_by_group_span_blocks_and_leave_empty_groups_zero(field):
    values, rng = elements(field, 50, 7), np.random.default_rng(4)
    picks, groups = rng.integers(0, 50, 30_000), rng.choice([0, 2, 3, 5], 30_000)
    sums = totals.sum_by_group(field, encoded(field, values)[picks], groups, 7)
    for group, row in enumerate(decoded(field, sums)):
        assert (row == values[picks[groups == group]].sum(axis=0) % field.modulus).all()


def test_totals_of_nothing(field):
    rows = np.zeros((0, 2 * field.size), np.uint8)
    assert not totals.sum_by_group(field, rows, np.zeros(0, int), 3).any()
    assert totals.sum_by_group(field, rows, np.zeros(0, int), 0).shape == rows.shape
    assert totals.transform(field, rows, np.ones((2, 3), int)).shape == (0, 3 * field.size)
    assert totals.unshard(field, rows, rows)[0].shape == (0, 2)


def test_transform_is_exact_up_to_its_limit(field):
    values = elements(field, 40, 4)
    matrix = np.array([[2**38] * 4, [-(2**38)] * 4, [0, 0, 2**40, 0], [3, -7, 0, 1]]).T
    result = decoded(field, totals.transform(field, encoded(field, values), matrix))
    assert (result == values @ matrix.astype(object) % field.modulus).all()


def test_any_int64_can_be_added(field):
    values, noise = elements(field, 30, len(INT64)), np.tile(INT64, (30, 1))
    terms = encoded(field, values), totals.from_signed(field, noise)
    result = decoded(field, totals.add(field, *terms))
    assert (result == (values + noise.astype(object)) % field.modulus).all()


def test_two_shares_read_as_a_signed_integer_where_there_is_one(field):
    half = field.modulus // 2
    wanted = [v for v in [*INT64, 2**63, -(2**63) - 1, 2**100, half, -half] if abs(v) <= half]
    leader = elements(field, len(wanted), 1)
    helper = (np.array(wanted, object)[:, None] - leader) % field.modulus
    values, readable = totals.unshard(field, encoded(field, leader), encoded(field, helper))
    assert readable.tolist() == [-(2**63) <= value < 2**63 for value in wanted]
    assert values[:, 0].tolist() == [v if -(2**63) <= v < 2**63 else 0 for v in wanted]


def test_a_total_out_of_the_field_is_unreadable(field):
    leader = encoded(field, [[field.modulus], [1], [2]])
    helper = encoded(field, [[1], [field.modulus], [3]])
    values, readable = totals.unshard(field, leader, helper)
    assert (values.tolist(), readable.tolist()) == ([[0], [0], [5]], [False, False, True])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f, rows: totals.sum_by_group(f, rows, np.array([0, 2]), 2), "outside"),
        (lambda f, rows: totals.sum_by_group(f, rows, np.array([0, -1]), 2), "outside"),
        (lambda f, rows: totals.sum_by_group(f, rows, np.array([0]), 2), "group for each"),
        (lambda f, rows: totals.transform(f, rows, np.array([[2**40], [-1]])), "add up"),
        (lambda f, rows: totals.transform(f, rows, np.array([[-(2**63)], [0]])), "add up"),
        (lambda f, rows: totals.transform(f, rows, np.ones((3, 1), int)), "row for each"),
        (lambda f, rows: totals.from_signed(f, np.ones((2, 2))), "signed integers"),
        (lambda f, rows: totals.add(f, rows, rows[:1]), "same shape"),
        (lambda f, rows: f.in_range(rows[:, 1:]), "rows of bytes"),
    ],
)
def test_what_would_give_a_wrong_total_is_refused(field, call, message):
    with pytest.raises(ValueError, match=message):
        call(field, encoded(field, [[1, 2], [3, 4]]))
