"""How version 2 spells a hidden trait, and the data that its table was trained on."""

from typing import Annotated

from pydantic import Field

from hushbeat_privacy.fields import Section
from hushbeat_schemas.v1.fields import Label

_Limit = Annotated[float, Field(ge=-1e12, le=1e12, strict=True)]


class TraitV2(Section):
    attribute: Label
    above: _Limit | None = None
    below: _Limit | None = None
    values: Annotated[tuple[Label, ...], Field(max_length=100)] = ()
    leakage_bits: Annotated[float, Field(ge=1e-4, le=1, strict=True)]


class HistogramV2(Section):
    source: Label
    people: int
    # By span, trait and input, in thousandths of a person.
    counts: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]
