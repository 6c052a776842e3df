"""The kinds of question. A new kind is one module, added to the two unions here."""

from typing import Annotated

from pydantic import Field

from hushbeat_privacy.questions.category import Category, CategorySpec
from hushbeat_privacy.questions.heart_rate import HeartRate
from hushbeat_privacy.questions.regression import Regression, RegressionSpec
from hushbeat_privacy.questions.salient_points import SalientPoints, SalientPointsSpec
from hushbeat_privacy.questions.yes_no import YesNo, YesNoSpec

AnySpec = Annotated[
    SalientPointsSpec | YesNoSpec | CategorySpec | RegressionSpec, Field(discriminator="kind")
]
AnyQuestion = Annotated[
    HeartRate | SalientPoints | YesNo | Category | Regression, Field(discriminator="kind")
]
