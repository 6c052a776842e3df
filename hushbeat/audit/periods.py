"""Everything that devices send in one period, from the real `Fleet` and the real `Device`."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hushbeat.audit.lives import Life, Troupe
from hushbeat_core.arrays import Bytes, Ints
from hushbeat_device.device import Device
from hushbeat_device_sim.fleet import Fleet
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import QUESTION, WINDOW, ReportCodec, number

_MOST_WINDOWS = 1440
_START_NEAR = 1_772_323_200  # any time would do
_MEMORY_DISK = "/dev/shm"


class _Unchecked(Lock):
    """Devices refuse a table that exceeds its ε. The audit has to see what it would give away."""

    def check_local(self) -> None:
        return


@dataclass(frozen=True)
class Sent:
    """Reports in order of device. Device d lived the life d // `each`."""

    each: int
    devices: Ints
    reports: Bytes
    windows: Ints  # counted from the start of the period
    misshapen: int  # reports of another size, which are left out

    @property
    def questions(self) -> Ints:
        return self.reports[:, QUESTION].astype(np.int64)


def window_stride(lock: Lock) -> int:
    """In a period of very many windows, only each so-manyth is watched."""
    return math.ceil(lock.plan.time.windows / _MOST_WINDOWS)


def run_fleet(lock: Lock, lives: list[Life], each: int) -> Sent:
    time = lock.plan.time
    fleet = Fleet(_Unchecked(lock.text), Troupe(lives, each, time.period))
    start = time.period_start(_START_NEAR)
    watched = sorted({*range(0, time.windows, window_stride(lock)), time.windows - 1})
    made = [
        (answers.devices, answers.reports)
        for window in watched
        for answers in fleet.close_window(start + window * time.window)
    ]
    devices, reports = map(np.concatenate, zip(*made, strict=True))
    return _sent(lock, each, devices, reports, 0)


def _without_deadline(lock: Lock) -> Lock:
    """Devices drop late reports. The audit collects a whole period's at its end."""
    unchecked, time = _Unchecked(lock.text), lock.plan.time
    patient = time.model_copy(update={"revisions": (time.period + time.delays[-1],)})
    unchecked.plan = lock.plan.model_copy(update={"time": patient})
    return unchecked


def run_devices(lock: Lock, lives: list[Life], each: int) -> Sent:
    """Each device is new, and holds all the period's readings before it draws its schedule."""
    time, unchecked = lock.plan.time, _without_deadline(lock)
    start = time.period_start(_START_NEAR)
    step = time.window * window_stride(lock)
    seconds = start + np.union1d(np.arange(0, time.period, step), np.arange(8) * time.period // 8)
    readings = [
        list(zip(seconds.tolist(), life.at(seconds, time.period).tolist(), strict=True))
        for life in lives
    ]
    made = []
    # A ledger waits for the disk at every step, and these are thrown away.
    place = _MEMORY_DISK if os.access(_MEMORY_DISK, os.W_OK) else None
    with TemporaryDirectory(dir=place) as folder:
        ledger = Path(folder) / "ledger"
        for index in range(len(lives) * each):
            device = Device(
                unchecked, lock.plan.cohorts[0], ledger, max_epsilon_per_day=math.inf, since=start
            )
            for name, value in lives[index // each].attributes.items():
                device.set_attribute(name, value)
            for reading in readings[index // each]:
                device.record(*reading)
            made += [(index, report) for report in device.reports(start + time.period)]
            ledger.unlink()
    size = ReportCodec.of(lock).size
    kept = [(index, report) for index, report in made if len(report) == size]
    devices = np.array([index for index, _ in kept], np.int64)
    reports = np.frombuffer(b"".join(report for _, report in kept), np.uint8).reshape(-1, size)
    return _sent(lock, each, devices, reports, len(made) - len(kept))


def _sent(lock: Lock, each: int, devices: Ints, reports: Bytes, misshapen: int) -> Sent:
    time, order = lock.plan.time, np.argsort(devices, kind="stable")
    reports = reports[order]
    first = time.period_start(_START_NEAR) // time.window
    windows = number(reports[:, WINDOW]).astype(np.int64) - first
    return Sent(each, devices[order], reports, windows, misshapen)
