"""Format 1 of the lock file, as a `LockFormat`. Its readers refuse any key that is not here."""

from typing import Annotated, Any, Literal

from pydantic import Field

from hushbeat_privacy.design import Design
from hushbeat_privacy.fields import Section
from hushbeat_privacy.plan import Plan
from hushbeat_privacy.release.square_root import SquareRoot
from hushbeat_privacy.release.tree import Tree
from hushbeat_schemas.v1.plan import PlanV1
from hushbeat_schemas.v1.questions import LockedQuestion, write_question

_MAX_SYMBOLS = 63  # so that Avro writes their length in one byte
_Positive = Annotated[float, Field(gt=0)]


class TreeV1(Section):
    kind: Literal["tree"] = "tree"
    sizes: tuple[int, ...]

    def read(self) -> Tree:
        return Tree(sizes=self.sizes)


class SquareRootV1(Section):
    kind: Literal["sqrt"] = "sqrt"
    weights: tuple[int, ...]

    def read(self) -> SquareRoot:
        return SquareRoot(weights=self.weights)


StrategyV1 = Annotated[TreeV1 | SquareRootV1, Field(discriminator="kind")]


def write_strategy(strategy: Tree | SquareRoot) -> TreeV1 | SquareRootV1:
    if isinstance(strategy, Tree):
        return TreeV1(sizes=strategy.sizes)
    return SquareRootV1(weights=strategy.weights)


class LockV1(Section):
    plan: PlanV1
    rho: _Positive
    strategy: StrategyV1
    questions: tuple[LockedQuestion, ...]
    noise_scales: tuple[tuple[_Positive, ...], ...]


def read(document: dict[str, Any]) -> Design:
    lock = LockV1.model_validate(document)
    design = Design(
        plan=Plan.model_validate(lock.plan.as_plan_document()),
        rho=lock.rho,
        strategy=lock.strategy.read(),
        questions=tuple(question.read() for question in lock.questions),
        noise_scales=lock.noise_scales,
    )
    if design.payload_bytes > _MAX_SYMBOLS:
        raise ValueError("a report would have too many symbols")
    return design


def write(design: Design) -> dict[str, Any] | None:
    plan = PlanV1.of(design.plan)
    if plan is None or design.payload_bytes > _MAX_SYMBOLS:
        return None
    try:
        specs = (plan.heart_rate, *plan.question)
        questions = tuple(map(write_question, design.questions, specs))
    except ValueError:
        return None
    return LockV1(
        plan=plan,
        rho=design.rho,
        strategy=write_strategy(design.strategy),
        questions=questions,
        noise_scales=design.noise_scales,
    ).model_dump(mode="json")
