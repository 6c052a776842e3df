import tracemalloc

import numpy as np
import pytest

from hushbeat_privacy.observations import SignalMinutes


@pytest.mark.parametrize("shape", [(1440,), (7001, 1440), (7001, 1), ()])
def test_a_large_fleets_totals_need_no_copy_of_its_readings(shape):
    means = np.repeat(np.arange(7001, dtype=np.float32)[:, None], 1440, axis=1)
    means[:, ::2] = np.nan
    minutes = SignalMinutes(0, np.arange(1440) * 60, means, np.full(shape, 3, np.int8))
    tracemalloc.start()
    try:
        sums, numbers = minutes.totals()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (numbers == 2160).all() and (sums == 2160 * np.arange(7001)).all()
    assert peak < means.nbytes
