"""Live statistics for a fleet of wearables, while nobody holds a raw reading.

This is the only public Python API. Each name is imported on first use, so that a device does not
load Beam and `hushbeat --help` loads neither.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hushbeat.comparing import compare
    from hushbeat.deployments import init, read_releases, status
    from hushbeat.flagging import read_flags
    from hushbeat.planning import assess_plan
    from hushbeat.publishing import publish
    from hushbeat.running import open_job, run
    from hushbeat.secure import Leader, keygen, run_helper
    from hushbeat.simulating import read_readings, simulate
    from hushbeat.statement.writing import write_statement
    from hushbeat.study.designing import design_study
    from hushbeat.training.rehearsal import train
    from hushbeat_core.errors import UserError
    from hushbeat_device.device import Device
    from hushbeat_device.device import Status as DeviceStatus
    from hushbeat_device.sending.sender import Sender
    from hushbeat_pipelines.pipeline import PublishReleases
    from hushbeat_pipelines.source import ReadLog
    from hushbeat_privacy.plan import Plan
    from hushbeat_schemas.files import load_lock, load_plan
    from hushbeat_schemas.locks import Lock

__all__ = [
    "Device",
    "DeviceStatus",
    "Leader",
    "Lock",
    "Plan",
    "PublishReleases",
    "ReadLog",
    "Sender",
    "UserError",
    "assess_plan",
    "compare",
    "design_study",
    "init",
    "keygen",
    "load_lock",
    "load_plan",
    "open_job",
    "publish",
    "read_flags",
    "read_readings",
    "read_releases",
    "run",
    "run_helper",
    "simulate",
    "status",
    "train",
    "write_statement",
]

_HOMES = {
    "hushbeat.comparing": ("compare",),
    "hushbeat.deployments": ("init", "read_releases", "status"),
    "hushbeat.flagging": ("read_flags",),
    "hushbeat.planning": ("assess_plan",),
    "hushbeat_schemas.files": ("load_lock", "load_plan"),
    "hushbeat.publishing": ("publish",),
    "hushbeat.running": ("open_job", "run"),
    "hushbeat.secure": ("Leader", "keygen", "run_helper"),
    "hushbeat.simulating": ("read_readings", "simulate"),
    "hushbeat.statement.writing": ("write_statement",),
    "hushbeat.study.designing": ("design_study",),
    "hushbeat.training.rehearsal": ("train",),
    "hushbeat_device.device": ("Device", "DeviceStatus"),
    "hushbeat_device.sending.sender": ("Sender",),
    "hushbeat_pipelines.pipeline": ("PublishReleases",),
    "hushbeat_pipelines.source": ("ReadLog",),
    "hushbeat_core.errors": ("UserError",),
    "hushbeat_schemas.locks": ("Lock",),
    "hushbeat_privacy.plan": ("Plan",),
}
_NAMES_AT_HOME = {"DeviceStatus": "Status"}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(module), _NAMES_AT_HOME.get(name, name))
    raise AttributeError(f"module 'hushbeat' has no attribute {name!r}")
