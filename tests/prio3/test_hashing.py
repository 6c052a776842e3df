"""Rejection sampling, and a device that lacks the hash library."""

import sys

import numpy as np
import pytest
from Crypto.Hash import TurboSHAKE128

from hushbeat_core.errors import UserError
from hushbeat_privacy.prio3 import Field, xof
from support.prio_reports import random_bytes


@pytest.mark.parametrize("modulus", [2**63 + 29, 2**127 + 29])
@pytest.mark.parametrize(("count", "length"), [(20, 1), (20, 30), (200, 3)])
def test_draws_past_the_modulus_are_skipped(modulus, count, length):
    """With these moduli, half of all draws are."""
    field, seeds = Field(modulus), random_bytes(np.random.default_rng(2), count, 32)
    skipped = 0
    for seed, row in zip(seeds, xof.expand(field, length, b"tag", seeds, b"binder"), strict=True):
        stream = TurboSHAKE128.new(data=b"\3\0tag\x20" + bytes(seed) + b"binder", domain=1)
        expected = []
        while len(expected) < length:
            draw = stream.read(field.size)
            if int.from_bytes(draw, "little") < modulus:
                expected.append(draw)
            else:
                skipped += 1
        assert bytes(row) == b"".join(expected)
    assert skipped


def test_a_device_without_the_extra_is_told_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "Crypto.Hash", None)
    with pytest.raises(UserError, match=r"hushbeat-device\[secure\]"):
        xof.derive_seeds(b"", np.zeros((1, 32), np.uint8))
