"""The types that plans, locks and scenarios are made of."""

import unicodedata
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
)

from hushbeat_core.errors import UserError
from hushbeat_core.times import format_duration, parse_duration


class Section(BaseModel):
    """A frozen table of a document, in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _seconds(value: object) -> int:
    if not isinstance(value, str):
        raise ValueError('write a duration in quotes, with its unit, such as "15m"')
    try:
        return parse_duration(value)
    except UserError as error:
        raise ValueError(str(error).removesuffix(".")) from None


def _label(text: str) -> str:
    if not text.strip() or len(text) > 100:
        raise ValueError("a name has 1 to 100 characters, and not only spaces")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise ValueError("a name cannot hold line breaks or other control characters")
    return text


Bound = Annotated[float, Field(ge=-1e12, le=1e12)]
Label = Annotated[str, AfterValidator(_label)]
Duration = Annotated[int, BeforeValidator(_seconds), PlainSerializer(format_duration)]
