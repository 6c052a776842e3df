"""Format 2 of the lock file, as a `LockFormat`. Its readers refuse any key that is not here."""

from typing import Annotated, Any

from pydantic import Field

from hushbeat_privacy.design import Design
from hushbeat_privacy.fields import Section
from hushbeat_schemas.v1.lock import StrategyV1, write_strategy
from hushbeat_schemas.v2.plan import LockedPlanV2
from hushbeat_schemas.v2.questions import LockedQuestion, write_question

_Positive = Annotated[float, Field(gt=0)]


class LockV2(Section):
    plan: LockedPlanV2
    rho: _Positive
    strategy: StrategyV1
    questions: tuple[LockedQuestion, ...]
    noise_scales: tuple[tuple[_Positive, ...], ...]


def read(document: dict[str, Any]) -> Design:
    lock = LockV2.model_validate(document)
    return Design(
        plan=lock.plan.read(),
        rho=lock.rho,
        strategy=lock.strategy.read(),
        questions=tuple(question.read() for question in lock.questions),
        noise_scales=lock.noise_scales,
    )


def write(design: Design) -> dict[str, Any] | None:
    try:
        plan, questions = LockedPlanV2.of(design.plan), tuple(map(write_question, design.questions))
    except ValueError:
        return None
    return LockV2(
        plan=plan,
        rho=design.rho,
        strategy=write_strategy(design.strategy),
        questions=questions,
        noise_scales=design.noise_scales,
    ).model_dump(mode="json")
