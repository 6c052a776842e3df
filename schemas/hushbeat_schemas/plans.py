"""Plan files, each read under the version that it names."""

import warnings
from collections.abc import Callable
from typing import Any

from hushbeat_core.errors import UserError
from hushbeat_privacy.plan import Plan
from hushbeat_schemas.documents import read_toml, validated
from hushbeat_schemas.v1.plan import PlanV1
from hushbeat_schemas.v2 import plan as v2

# By version, the model that reads a document.
PLAN_VERSIONS: dict[int, Callable[[dict[str, Any]], Any]] = {1: lambda _: PlanV1, 2: v2.file_model}


def parse_plan(data: bytes, source: str, note: Callable[[str], None] = warnings.warn) -> Plan:
    """`note` is given what the user should hear about the file."""
    return plan_of(read_toml(data, source, note), source)


def plan_of(document: dict[str, Any], source: str) -> Plan:
    """The plan that a file's keys mean. It is of version 1 if that can say all of it."""
    version, newest = document.get("version"), max(PLAN_VERSIONS)
    if type(version) is int and version > newest:
        raise UserError(
            f"{source}: `version` is {version}, and this Hushbeat reads up to {newest}. "
            "Upgrade Hushbeat, or correct the version."
        )
    if type(version) is not int or version not in PLAN_VERSIONS:
        version = newest
    try:
        frozen = validated(document, PLAN_VERSIONS[version](document), source)
    except UserError as error:
        if version < newest and _reads({**document, "version": newest}):
            raise UserError(f"{source} uses keys of version 2. Set `version = 2`.") from error
        raise
    plan = validated(frozen.as_plan_document(), Plan, source)
    first = plan.model_copy(update={"version": 1})
    return plan if version == 1 or PlanV1.of(first) is None else first


def _reads(document: dict[str, Any]) -> bool:
    try:
        plan_of(document, "")
    except UserError:
        return False
    return True
