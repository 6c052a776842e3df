"""The newest model that a device has been given, for each question that trains one."""

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_core.errors import UserError
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.models import Model, find_model


class HeldModels:
    """Models are public, and are kept in memory alone."""

    def __init__(self, lock: Lock) -> None:
        self._lock = lock
        self._by_name: dict[str, Model] = {}

    def take(self, model: Model) -> bool:
        """False for a round before the one held. Raises `UserError` unless it fits the lock."""
        if model.fingerprint != self._lock.fingerprint:
            raise UserError(
                f"The model is for the lock {model.fingerprint}, and this device has "
                f"{self._lock.fingerprint}. Fetch it from that plan's API, or update the lock."
            )
        size = len(find_model(self._lock, model.question)[1].initial)
        if len(model.weights) != size:
            raise UserError(
                f"The model has {len(model.weights):,} weights, and the lock asks for {size:,}. "
                "Fetch it again."
            )
        held = self._by_name.get(model.question)
        if held is not None and model.round < held.round:
            return False
        self._by_name[model.question] = model
        return True

    def weights(self, name: str) -> Floats | None:
        model = self._by_name.get(name)
        return None if model is None else np.array(model.weights)
