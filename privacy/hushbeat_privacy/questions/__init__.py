"""The kinds of question. A new kind is one module, added to the two unions here."""

from typing import Annotated

from pydantic import Field

from hushbeat_privacy.questions.heart_rate import HeartRate
from hushbeat_privacy.questions.yes_no import YesNo, YesNoAsk

AnyAsk = Annotated[YesNoAsk, Field(discriminator="kind")]
AnyQuestion = Annotated[HeartRate | YesNo, Field(discriminator="kind")]
