"""Plans and locks for tests: a small base, changed by `table__key=value` arguments."""

import json
from functools import cache

from hushbeat_privacy.derive import derive
from hushbeat_privacy.plan import Plan
from hushbeat_schemas.locks import Lock

DAY_ONE = 1_772_323_200  # 2026-03-01T00:00:00Z
EXACT = {"device__epsilon_per_period": 10_000, "release__epsilon_per_period": 10_000}


def plan_document(**changes):
    document = {
        "version": 1,
        "name": "test",
        "cohorts": ["a", "b"],
        "expected_devices": 1_000_000,
        "time": {"window": "15m", "period": "1d", "grace": "2m"},
        "heart_rate": {"range_bpm": [40, 200]},
        "device": {"epsilon_per_period": 4.0, "mechanism": "randomized-response"},
        "release": {"epsilon_per_period": 1.0, "delta": 1e-8},
    }
    for path, value in changes.items():
        table, _, key = path.rpartition("__")
        (document[table] if table else document)[key] = value
    return document


def make_plan(**changes):
    return Plan.model_validate(plan_document(**changes))


@cache
def _lock(text):
    return Lock.of(derive(Plan.model_validate(json.loads(text))))


def make_lock(**changes):
    return _lock(json.dumps(plan_document(**changes)))


def write_plan(path, **changes):
    """Save the plan as TOML, and return the path."""

    def pairs(table):
        return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()]

    document = plan_document(**changes)
    questions = document.pop("question", [])
    tables = {key: document.pop(key) for key in ("time", "heart_rate", "device", "release")}
    lines = pairs(document)
    for name, table in tables.items():
        lines += [f"[{name}]", *pairs(table)]
    for question in questions:
        lines += ["[[question]]", *pairs(question)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
