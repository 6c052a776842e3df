"""Everything that devices send in one period, from the real `Fleet` and the real `Device`."""

import math
import os
from dataclasses import dataclass, fields
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hushbeat.audit.populations import (
    AuditPopulation,
    SparsePopulation,
    audited_cell,
    window_stride,
)
from hushbeat.audit.wearers import TestWearer, audited_start
from hushbeat_core.arrays import Bytes, Ints
from hushbeat_device.device import Device
from hushbeat_device_sim.fleet import Fleet
from hushbeat_privacy.design import Design
from hushbeat_privacy.plan import MAX_EPSILON, Plan
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.models import initial_model
from hushbeat_schemas.reports import ReportCodec, Reports

_MEMORY_DISK = "/dev/shm"


class _UncheckedLock(Lock):
    """A copy of a lock, under the given plan, that devices accept even if it exceeds its ε.

    The audit has to measure what such a lock would give away.
    """

    def __init__(self, lock: Lock, plan: Plan) -> None:
        design = {field.name: getattr(lock, field.name) for field in fields(Design)}
        Design.__init__(self, **{**design, "plan": plan})
        self.text = lock.text

    def check_local(self) -> None:
        return

    def check_release(self) -> None:
        return


@dataclass(frozen=True)
class Sent:
    """Reports in order of device. Device d is worn by wearer d // `each`."""

    each: int
    devices: Ints
    reports: Reports
    windows: Ints  # counted from the start of the period
    misshapen: int  # reports of another size, which are left out

    @property
    def questions(self) -> Ints:
        return self.reports.questions.astype(np.int64)


def run_fleet(lock: Lock, wearers: list[TestWearer], each: int) -> Sent:
    """Under a secure plan, the symbols are sent as they are."""
    time, unshared = lock.plan.time, _UncheckedLock(lock, _without_sharing(lock.plan))
    fleet = Fleet(unshared, AuditPopulation(lock, wearers, each))
    start = audited_start(lock)
    watched = sorted({*range(0, time.windows, window_stride(lock)), time.windows - 1})
    made = [
        (answers.devices, answers.reports)
        for window in watched
        for answers in fleet.close_window(start + window * time.window)
    ]
    devices, reports = map(np.concatenate, zip(*made, strict=True))
    return _sent(unshared, each, devices, reports, 0)


def _without_sharing(plan: Plan) -> Plan:
    epsilon = plan.device.epsilon_per_period or float(MAX_EPSILON)
    device = plan.device.model_copy(update={"epsilon_per_period": epsilon})
    return plan.model_copy(update={"secure": None, "device": device})


def _without_deadline(plan: Plan) -> Plan:
    """Devices drop late reports, and the audit collects a whole period's reports at its end."""
    revisions = (plan.time.period + plan.time.allowances[-1],)
    return plan.model_copy(update={"time": plan.time.model_copy(update={"revisions": revisions})})


def run_devices(lock: Lock, population: SparsePopulation, each: int) -> Sent:
    """Each device is new, and holds all the period's readings before it draws its schedule."""
    unchecked, start = _UncheckedLock(lock, _without_deadline(lock.plan)), audited_start(lock)
    keys, made = lock.plan.secure, []
    # A ledger waits for the disk at every step, and these are thrown away.
    place = _MEMORY_DISK if os.access(_MEMORY_DISK, os.W_OK) else None
    for index in range(len(population.wearers) * each):
        wearer = population.wearers[index // each]
        with TemporaryDirectory(dir=place) as folder:
            device = Device(
                unchecked,
                lock.plan.cohorts[audited_cell(lock)],
                Path(folder) / "ledger",
                max_epsilon_per_day=math.inf,
                aggregators=(keys.leader_key, keys.helper_key) if keys else None,
                max_release_epsilon_per_day=math.inf,
                since=start,
                zone=timedelta(seconds=wearer.offset),
            )
            for name in device.model_names:
                device.set_model(initial_model(lock, name).text)
            for name, value in wearer.attributes.items():
                device.set_attribute(name, value)
            for name, (times, values) in population.recorded.items():
                unix_times, own = (times - wearer.offset).tolist(), values[index // each].tolist()
                for reading in zip(unix_times, own, strict=True):
                    device.record_signal(name, *reading)
            if lock.plan.device.trait:
                # This dates the attribute, which else would count only in the period's last span.
                device.reports(start - wearer.offset)
            end = start + lock.plan.time.period - wearer.offset
            made += [(index, report) for report in device.reports(end)]
    size = ReportCodec.of(lock).size
    kept = [(index, report) for index, report in made if len(report) == size]
    devices = np.array([index for index, _ in kept], np.int64)
    reports = np.frombuffer(b"".join(report for _, report in kept), np.uint8).reshape(-1, size)
    return _sent(lock, each, devices, reports, len(made) - len(kept))


def _sent(lock: Lock, each: int, devices: Ints, reports: Bytes, misshapen: int) -> Sent:
    time, order = lock.plan.time, np.argsort(devices, kind="stable")
    ordered = ReportCodec.of(lock).fields(reports[order])
    first = audited_start(lock) // time.window
    return Sent(each, devices[order], ordered, ordered.windows - first, misshapen)
