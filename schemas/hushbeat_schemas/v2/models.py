"""How a format-2 lock file spells the way that a model's gradients travel, and move its weights."""

from typing import Annotated, Literal

from pydantic import Field

from hushbeat_privacy.fields import Section
from hushbeat_schemas.v1.tables import TableV1

_Percent = Annotated[int, Field(ge=0, le=50)]


class DescentV2(Section):
    initial: tuple[float, ...]
    basis: tuple[tuple[float, ...], ...]
    unit_scale: float
    clip: float
    error_clip: float
    step: float
    round_reports: float
    patience: float
    noise_limit: float


class TableEncodingV2(Section):
    method: Literal["table"]
    size: int
    rows: int
    table: TableV1
    loss_table: TableV1
    loss_percent: _Percent


class VectorEncodingV2(Section):
    method: Literal["vector"]
    size: int
    loss_percent: _Percent


GradientEncodingV2 = Annotated[TableEncodingV2 | VectorEncodingV2, Field(discriminator="method")]
