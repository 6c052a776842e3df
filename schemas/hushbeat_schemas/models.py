"""A round's model, as the JSON document that the API serves and a device takes."""

import json
from typing import Annotated, Literal, Self

from pydantic import Field

from hushbeat_core.errors import UserError
from hushbeat_privacy.design import Design
from hushbeat_privacy.fields import Section
from hushbeat_privacy.learning.descent import MAX_WEIGHT
from hushbeat_privacy.question import QuestionName
from hushbeat_privacy.roles import Learner

MAX_MODEL_BYTES = 1_000_000
_FORMAT = 1


class Model(Section):
    """Round 0 is the initial model, and round n follows the store's first n spans."""

    format: Literal[1] = 1
    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]  # the lock's
    question: QuestionName
    round: Annotated[int, Field(ge=0, le=2**32, strict=True)]
    weights: tuple[Annotated[float, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT, strict=True)], ...]

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """The message of its `UserError` repeats nothing of the text, which came from a network."""
        if not isinstance(text, str | bytes | bytearray):
            raise UserError(f"Give the model's JSON as text or bytes, not a {type(text).__name__}.")
        try:
            if len(text) > MAX_MODEL_BYTES:
                raise ValueError("too long")
            document = json.loads(text)
            if document["format"] > _FORMAT:
                raise UserError("The model has a newer format. Upgrade Hushbeat.")
            return cls.model_validate(document)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise UserError(
                "That is no model, or a damaged one. Give what `GET /api/models/NAME` returns."
            ) from None

    @property
    def text(self) -> str:
        return json.dumps(self.model_dump(), separators=(",", ":"))


def model_names(design: Design) -> tuple[str, ...]:
    """Those of the questions that train a model."""
    return tuple(one.name for one in design.questions if one.collector.learner)


def find_model(design: Design, name: str | None) -> tuple[int, Learner]:
    """The number and the learner of the question of that name, or of the first with a model."""
    for number, question in enumerate(design.questions):
        if (learner := question.collector.learner) and name in (None, question.name):
            return number, learner
    if names := model_names(design):
        raise UserError(
            f"The plan {design.plan.name} has no model {name!r:.60}. Name {' or '.join(names)}."
        )
    raise UserError(
        f'The plan {design.plan.name} has no model. Add a `[[question]]` with `kind = "model"`, '
        "as in examples/plans/learning.toml."
    )


def initial_model(design: Design, name: str | None) -> Model:
    """Round 0 of the question that `find_model` gives."""
    number, learner = find_model(design, name)
    return Model(
        fingerprint=design.fingerprint,
        question=design.questions[number].name,
        round=0,
        weights=learner.initial.tolist(),
    )
