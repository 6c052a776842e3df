"""A plan as the text of a version-2 file, without the keys that have their defaults."""

from typing import Any

import tomlkit

from hushbeat_privacy.caps import describe_date
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.secure.stand_ins import has_stand_in
from hushbeat_schemas.v2.plan import LockedPlanV2

_FIRST = ("version", "name", "cohorts", "expected_devices", "expected_share_worn", "catch_all")
_ORDER = (*_FIRST, "time", "heart_rate", "question", "signals", "device", "release")
_KEYS_NOTE = (
    "[secure]\n"
    "# Replace both keys before any device gets this plan. Each of the two organisations runs\n"
    "# `hushbeat keygen` and gives you its public line. Nobody can open reports under these two.\n"
)


def plan_text(plan: Plan) -> str:
    frozen = LockedPlanV2.of(plan)
    keys, whole = (frozen.model_dump(mode="json", exclude_defaults=way) for way in (True, False))
    keys["time"] = {
        "origin": describe_date(plan.time.origin),
        **{key: whole["time"][key] for key in ("window", "period")},
        **{key: value for key, value in keys["time"].items() if key != "origin"},
    }
    keys["device"] = {
        **keys.get("device", {}),
        "reports_per_period": plan.device.reports_per_period,
    }
    dimensions = keys.pop("dimensions")
    if dimensions:
        keys["cohorts"] = {one["name"]: _sizes(one) for one in dimensions}
    keys["catch_all"] = {one["name"]: one["catch_all"] for one in dimensions if one["catch_all"]}
    if least_change := keys.pop("least_change"):
        keys["flags"] = {"least_change": least_change}
    ordered = {key: keys[key] for key in (*_ORDER, *keys) if keys.get(key)}
    text = tomlkit.dumps(_whole_numbers(ordered))
    return text.replace("\n[secure]\n", f"\n{_KEYS_NOTE}") if has_stand_in(plan.secure) else text


def _sizes(dimension: dict[str, Any]) -> object:
    if set(dimension["sizes"]) == {1}:
        return dimension["values"]
    table = tomlkit.inline_table()
    table.update(_whole_numbers(dict(zip(dimension["values"], dimension["sizes"], strict=True))))
    return table


def _whole_numbers(value: Any) -> Any:
    """With 50 for 50.0, as people write it."""
    if type(value) is dict:
        return {key: _whole_numbers(inner) for key, inner in value.items()}
    if type(value) is list:
        return [_whole_numbers(inner) for inner in value]
    return int(value) if type(value) is float and value.is_integer() and value < 1e15 else value
