"""The demo's plan, fitted to the size of its fleet and to the readings that it replays."""

from collections.abc import Mapping

import numpy as np

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, parse_duration
from hushbeat_device_sim.importers import Readings

# The release noise is the same in every window, so a smaller fleet needs longer ones.
_WINDOW_FROM_DEVICES = ((300_000, "30m"), (100_000, "1h"), (40_000, "2h"), (15_000, "4h"))
_SECURE_WINDOW_FROM_DEVICES = ((10_000, "1h"), (5_000, "2h"), (3_000, "4h"))
_LONGEST_WINDOW = "6h"
_HISTOGRAM_FROM_DEVICES = 15_000


def plan_text(devices: int, readings: Readings | None) -> str:
    window = _window(devices, _WINDOW_FROM_DEVICES)
    # Zone edges fall on bin edges, so that the zones cost no further accuracy.
    if _needs_wide_range(readings):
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


def secure_plan_text(devices: int, readings: Readings | None, keys: Mapping[str, str]) -> str:
    """One cohort, means alone and no revision: more of any would add to a small fleet's noise."""
    window = _window(devices, _SECURE_WINDOW_FROM_DEVICES)
    return f"""\
# Written by `hushbeat demo --secure`, which deletes both secret keys as it ends. To start a plan of
# your own, copy it and put in the public keys of your two aggregators.
version = 2
name = "demo-secure"
cohorts = ["all"]
expected_devices = {devices:_}

[time]
window = "{window}"
period = "1d"
grace = "2m"

[heart_rate]
range_bpm = [40, {200 if _needs_wide_range(readings) else 140}]
statistics = ["mean_bpm"]

[device]
reports_per_period = {DAY // parse_duration(window)}

[release]
epsilon_per_period = 1.0
delta = 1e-8

[secure]
leader_key = "{keys["leader_key"]}"
helper_key = "{keys["helper_key"]}"
"""


def _window(devices: int, window_from_devices: tuple[tuple[int, str], ...]) -> str:
    return next((w for least, w in window_from_devices if devices >= least), _LONGEST_WINDOW)


def _needs_wide_range(readings: Readings | None) -> bool:
    if readings is not None and not len(readings.bpm):
        raise UserError(
            "The demo shows heart rate through a day, and these readings have none. For daily "
            "signals, use `hushbeat simulate` with a plan such as examples/plans/fever-watch.toml."
        )
    return readings is not None and bool(np.quantile(readings.bpm, 0.99) > 140)
