"""The newest model that a device has been given, for each question that trains one."""

import numpy as np

from hushbeat_core.arrays import Floats
from hushbeat_core.errors import UserError
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.models import Model, find_model


class HeldModels:
    """Models are public, and are kept in memory alone."""

    def __init__(self) -> None:
        self._held: dict[tuple[str, str], Model] = {}  # by fingerprint and question

    def take(self, lock: Lock, model: Model) -> bool:
        """False for a round before the one held. Raises `UserError` unless it fits the lock."""
        if model.fingerprint != lock.fingerprint:
            raise UserError(
                f"The model is for the lock {model.fingerprint}, and this device has "
                f"{lock.fingerprint}. Fetch it from that plan's API, or update the lock."
            )
        size = len(find_model(lock, model.question)[1].initial)
        if len(model.weights) != size:
            raise UserError(
                f"The model has {len(model.weights):,} weights, and the lock asks for {size:,}. "
                "Fetch it again."
            )
        held = self._held.get((model.fingerprint, model.question))
        if held is not None and model.round < held.round:
            return False
        self._held[model.fingerprint, model.question] = model
        return True

    def weights(self, lock: Lock, name: str) -> Floats | None:
        model = self._held.get((lock.fingerprint, name))
        return None if model is None else np.array(model.weights)
