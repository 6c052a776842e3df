"""Plan files, each read under the version that it names."""

import warnings
from collections.abc import Callable

from hushbeat_core.errors import UserError
from hushbeat_privacy.plan import Plan
from hushbeat_schemas.documents import read_toml, validated
from hushbeat_schemas.v1.plan import PlanV1

PLAN_VERSIONS = {1: PlanV1}


def parse_plan(data: bytes, source: str, note: Callable[[str], None] = warnings.warn) -> Plan:
    """`note` is given what the user should hear about the file."""
    document, newest = read_toml(data, source, note), max(PLAN_VERSIONS)
    version = document.get("version")
    if type(version) is int and version > newest:
        raise UserError(
            f"{source}: `version` is {version}, and this Hushbeat reads up to {newest}. "
            "Upgrade Hushbeat, or correct the version."
        )
    model = PLAN_VERSIONS.get(version if type(version) is int else newest, PLAN_VERSIONS[newest])
    return validated(validated(document, model, source).as_plan_document(), Plan, source)
