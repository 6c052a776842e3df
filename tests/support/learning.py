"""A small plan with a model: `make_lock(**LEARNING)` or `write_plan(path, **LEARNING)`."""

from hushbeat_schemas.models import Model, find_model

LAST_HOUR = {"signal": "heart_rate", "last": "1h", "every": "15m", "range": [40, 160]}
HIGH = {"name": "high", "kind": "model", "model": "logistic", "above": 80, "features": [LAST_HOUR]}
LEARNING = {"version": 2, "heart_rate": None, "question": [{**HIGH, "time_of_day": True}]}
HIGH_WITH_LOSS = {
    "name": "high",
    "kind": "model",
    "model": "logistic",
    "above": 100,
    "features": [{"last": "15m", "every": "5m", "range": [40, 160]}],
    "loss_share": 0.1,
}
WITH_LOSS = {**LEARNING, "expected_devices": 200_000, "question": [HIGH_WITH_LOSS]}


def some_model(lock, number=1, scale=0.3):
    size = len(find_model(lock, None)[1].initial)
    weights = [scale * (-1) ** place * (place + 1) / size for place in range(size)]
    return Model(fingerprint=lock.fingerprint, question="high", round=number, weights=weights)
