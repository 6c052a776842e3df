"""The plan's `[heart_rate]` table: a `Number` question about each window's mean heart rate."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.question import DesignInputs, QuestionSpec, Span
from hushbeat_privacy.questions.number import MAX_CELLS, Number, NumberOptions, Output
from hushbeat_privacy.signals import HEART_RATE

Wanted = Literal["mean_bpm", "reports", "share_worn", "zones", "histogram", "quantiles"]
Bpm = Annotated[float, Field(ge=0, le=400)]
_OUTPUTS: dict[Wanted, Output] = {
    "mean_bpm": "mean",
    "share_worn": "coverage",
    "zones": "zones",
    "histogram": "histogram",
    "quantiles": "quantiles",
}


class HeartRateSpec(QuestionSpec):
    range_bpm: tuple[Bpm, Bpm]
    zone_edges_bpm: tuple[Bpm, ...] = ()
    statistics: tuple[Wanted, ...] | None = None
    histogram_bins: Annotated[int, Field(ge=2, le=32)] = 16
    quantiles: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.05, 0.25, 0.5, 0.75, 0.95)

    @model_validator(mode="after")
    def _edges_lie_in_order(self) -> Self:
        low, high = self.range_bpm
        if high - low < 1:
            raise ValueError("`range_bpm` must rise by 1 or more, as in [40, 200]")
        if any(a >= b for a, b in pairwise(self.options.zone_bounds)):
            raise ValueError("`zone_edges_bpm` must rise, and lie strictly inside `range_bpm`")
        if "zones" in self.wanted and not self.zone_edges_bpm:
            raise ValueError("the statistic `zones` needs `zone_edges_bpm`. Add them")
        if len(self.options.cell_bounds) > MAX_CELLS + 1:
            raise ValueError(f"zones and bins make more than {MAX_CELLS} cells. Use fewer")
        return self

    @property
    def wanted(self) -> frozenset[Wanted]:
        if self.statistics is not None:
            return frozenset(self.statistics)
        return frozenset(("mean_bpm", "zones") if self.zone_edges_bpm else ("mean_bpm",))

    @property
    def options(self) -> NumberOptions:
        return NumberOptions(
            range=self.range_bpm,
            outputs=frozenset(output for key, output in _OUTPUTS.items() if key in self.wanted),
            zone_edges=self.zone_edges_bpm,
            histogram_bins=self.histogram_bins,
            quantiles=self.quantiles,
            suffix="_bpm",
        )

    @property
    def covers(self) -> Span:
        return "window"

    def derive(self, inputs: DesignInputs) -> Number:
        measurement = Measurement(signal=inputs.signals[HEART_RATE.name])
        return Number.design(measurement, self.options, inputs, weight=self.weight)
