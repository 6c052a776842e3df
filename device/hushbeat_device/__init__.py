"""The device: readings in, perturbed reports out. It installs alone, without the job."""

from hushbeat_core.errors import UserError
from hushbeat_device.device import Device, Status
from hushbeat_device.sending.sender import Sender
from hushbeat_schemas.files import load_lock
from hushbeat_schemas.locks import Lock

__all__ = ["Device", "Lock", "Sender", "Status", "UserError", "load_lock"]
