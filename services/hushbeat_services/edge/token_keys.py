"""What the issuer tells its gateways at `GET /keys`, and how long both keep a period's records."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from hushbeat_core.errors import UserError
from hushbeat_privacy.admission.periods import served_periods
from hushbeat_privacy.admission.tokens import ISSUER_NAME
from hushbeat_schemas.locks import Lock

KEPT_SECONDS = 600  # after a period has closed, for a replica whose clock is behind
_MOST_PERIODS = 1000


class KeyList(BaseModel):
    """Public keys in base64url, by the lock's whole digest in hex and by the period's start."""

    version: Literal[1] = 1
    issuer: Annotated[str, Field(pattern=f"^{ISSUER_NAME}$")]
    plans: dict[str, dict[int, str]]


def keyed_periods(lock: Lock, now: int) -> range:
    """Those served and one more, so that every gateway has a key before it is to be announced."""
    served = served_periods(lock.plan.time, now)
    return range(served.start, served.stop + served.step, served.step)


def check_periods(lock: Lock) -> None:
    time = lock.plan.time
    if (time.delays[-1] + time.offsets[1]) // time.period > _MOST_PERIODS:
        raise UserError(
            f"The plan {lock.plan.name} keeps over {_MOST_PERIODS:,} periods open, and each needs "
            "a token key. Use longer periods, or an earlier last revision."
        )


def upkeep_seconds(locks: Iterable[Lock]) -> float:
    return min(30.0, *(lock.plan.time.period / 4 for lock in locks))
