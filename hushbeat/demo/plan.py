"""The demo's plan, fitted to the size of its fleet and to the readings that it replays."""

import numpy as np

from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import Readings

# The release noise is the same in every window, so a smaller fleet needs longer ones.
_WINDOW_FROM_DEVICES = ((300_000, "30m"), (100_000, "1h"), (40_000, "2h"), (15_000, "4h"))
_LONGEST_WINDOW = "6h"
_HISTOGRAM_FROM_DEVICES = 15_000


def plan_text(devices: int, readings: Readings | None) -> str:
    if readings is not None and not len(readings.bpm):
        raise UserError(
            "The demo shows heart rate through a day, and these readings have none. For daily "
            "signals, use `hushbeat simulate` with a plan such as examples/plans/fever-watch.toml."
        )
    window = next((w for least, w in _WINDOW_FROM_DEVICES if devices >= least), _LONGEST_WINDOW)
    # Zone edges fall on bin edges, so that the zones cost no further accuracy.
    if readings is not None and np.quantile(readings.bpm, 0.99) > 140:
        shape = "range_bpm = [40, 200]\nzone_edges_bpm = [60, 100, 140]\nhistogram_bins = 8"
    else:
        shape = "range_bpm = [40, 140]\nzone_edges_bpm = [60, 80, 100]\nhistogram_bins = 10"
    statistics = '"mean_bpm", "reports", "share_worn"'
    if devices >= _HISTOGRAM_FROM_DEVICES:
        statistics += ', "zones", "histogram", "quantiles"'
    return f"""\
# Written by `hushbeat demo`. Copy it to start a plan of your own.
version = 1
name = "demo-city"
cohorts = ["18-39", "40-64", "65+"]
expected_devices = {devices:_}

[time]
window = "{window}"
period = "1d"
grace = "2m"
revisions = ["6h"]

[heart_rate]
{shape}
statistics = [{statistics}]

[device]
epsilon_per_period = 4.0
reports_per_period = 1

[release]
epsilon_per_period = 1.0
delta = 1e-8
"""
