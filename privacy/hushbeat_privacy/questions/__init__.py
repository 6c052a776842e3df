"""The kinds of question. Each module has a kind's table in the plan, its question and its roles."""

from typing import Annotated

from pydantic import Field

from hushbeat_privacy.questions.category import CategorySpec
from hushbeat_privacy.questions.model import ModelSpec
from hushbeat_privacy.questions.number import NumberSpec
from hushbeat_privacy.questions.regression import RegressionSpec
from hushbeat_privacy.questions.salient_points import SalientPointsSpec
from hushbeat_privacy.questions.yes_no import YesNoSpec

# What a `[[question]]` table can be.
AnySpec = Annotated[
    NumberSpec | SalientPointsSpec | YesNoSpec | CategorySpec | RegressionSpec | ModelSpec,
    Field(discriminator="kind"),
]
