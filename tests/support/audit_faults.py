"""Locks that break their own plan, under a fingerprint that fits."""

import json

from hushbeat_schemas.locks import LOCK_FORMATS, Lock


def forged(lock, change):
    document = json.loads(lock.text)
    del document["fingerprint"]
    lock_format = LOCK_FORMATS[document.pop("format")]
    change(document)
    return Lock.of(lock_format.read(document))


def claiming_less(lock, epsilon):
    """The same tables, under a plan that promises a smaller local ε."""
    return forged(lock, lambda d: d["plan"]["device"].update(epsilon_per_period=epsilon))


def with_noise_times(lock, factor):
    scales = [[factor * scale for scale in levels] for levels in lock.noise_scales]
    return forged(lock, lambda d: d.update(noise_scales=scales))


def failed(result):
    return {check.name for check in result.checks if not check.passed}
