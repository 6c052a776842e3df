"""Format 2 of the lock file, as a `LockFormat`. Its readers refuse any key that is not here."""

from typing import Annotated, Any

from pydantic import Field

from hushbeat_privacy.design import Design
from hushbeat_privacy.fields import Section
from hushbeat_privacy.secure.shares import SharedQuestion, shares_a_vector, symbols_of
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
    shares: bool  # true in the lock of an aggregator's share log and share store


def read(document: dict[str, Any]) -> Design:
    lock = LockV2.model_validate(document)
    design = Design(
        plan=lock.plan.read(),
        rho=lock.rho,
        strategy=lock.strategy.read(),
        questions=tuple(question.read() for question in lock.questions),
        noise_scales=lock.noise_scales,
    )
    for question in design.questions if design.plan.secure else ():
        symbols_of(question)
    has_local_epsilon = design.plan.device.epsilon_per_period is not None
    if has_local_epsilon and any(map(shares_a_vector, design.questions)):
        raise ValueError("a vector goes through no table, so it cannot keep a local ε")
    if lock.shares and not design.plan.secure:
        raise ValueError("the local model has no shares")
    return design.of_shares() if lock.shares else design


def write(design: Design) -> dict[str, Any] | None:
    plain = [one.plain if isinstance(one, SharedQuestion) else one for one in design.questions]
    try:
        plan, questions = LockedPlanV2.of(design.plan), tuple(map(write_question, plain))
    except ValueError:
        return None
    return LockV2(
        plan=plan,
        rho=design.rho,
        strategy=write_strategy(design.strategy),
        questions=questions,
        noise_scales=design.noise_scales,
        shares=design.holds_shares,
    ).model_dump(mode="json")
