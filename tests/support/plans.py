"""Plans and locks for tests: a small base, changed by `table__key=value` arguments."""

import json
from functools import cache

from hushbeat_privacy.derive import derive
from hushbeat_privacy.plan import Plan
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.plans import plan_of

DAY_ONE = 1_772_323_200  # 2026-03-01T00:00:00Z
EXACT = {"device__epsilon_per_period": 10_000, "release__epsilon_per_period": 10_000}
RESTING = {"name": "resting", "kind": "number", "signal": "resting_bpm", "range": [40, 100]}
STEPS = {"name": "steps", "kind": "number", "signal": "steps", "range": [0, 30_000]}
ELEVATED = {
    "name": "elevated",
    "kind": "yes-no",
    "signal": "resting_bpm",
    "baseline": "28d",
    "above": 5,
}
REGIONS_BY_AGE = {"region": {"north": 60, "south": 39, "islands": 1}, "age": ["young", "old"]}
# A plan of version 2 with daily signals and no heart rate: `make_lock(**DAILY)`.
DAILY = {
    "version": 2,
    "cohorts": REGIONS_BY_AGE,
    "heart_rate": None,
    "time__window": "1d",
    "question": [{**RESTING, "statistics": ["mean", "sd"]}, STEPS, ELEVATED],
}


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
    return {key: value for key, value in document.items() if value is not None}


def make_plan(**changes):
    return _plan(plan_document(**changes))


def _plan(document):
    return Plan.model_validate(document) if document["version"] == 1 else plan_of(document, "plan")


@cache
def _lock(text):
    return Lock.of(derive(_plan(json.loads(text))))


def make_lock(**changes):
    return _lock(json.dumps(plan_document(**changes)))


def write_plan(path, **changes):
    """Save the plan as TOML, and return the path."""

    def spelt(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{spelt(k)} = {spelt(v)}" for k, v in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(spelt, value)) + "]"
        return json.dumps(value, ensure_ascii=False)

    def pairs(table):
        return [
            f"{key if key.isidentifier() else spelt(key)} = {spelt(value)}"
            for key, value in table.items()
        ]

    document = plan_document(**changes)
    questions = document.pop("question", [])
    tables = {key: document.pop(key) for key in list(document) if isinstance(document[key], dict)}
    lines = pairs(document)
    for name, table in tables.items():
        lines += [f"[{name}]", *pairs(table)]
    for question in questions:
        lines += ["[[question]]", *pairs(question)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
