"""Exact discrete Gaussian noise, from OpenDP's sampler and its cryptographic generator."""

from functools import lru_cache
from typing import Any

import numpy as np

from hushbeat_core.arrays import Ints


def add_noise(sums: Ints, scale: float) -> Ints:
    """The sums, each with fresh and independent noise of standard deviation about `scale`."""
    if not sums.size:
        return sums
    noisy = _measurement(scale)(sums.ravel().tolist())
    return np.array(noisy, np.int64).reshape(sums.shape)


@lru_cache(maxsize=256)
def _measurement(scale: float) -> Any:
    import opendp.domains
    import opendp.measurements
    import opendp.metrics
    import opendp.mod

    opendp.mod.enable_features("contrib")
    integers = opendp.domains.vector_domain(opendp.domains.atom_domain(T="i64"))
    return opendp.measurements.make_gaussian(integers, opendp.metrics.l2_distance(T="i64"), scale)
