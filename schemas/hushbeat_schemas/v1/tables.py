"""How a format-1 lock file spells tables, grids, encodings and frequency oracles."""

from typing import Annotated, Literal, Self

from pydantic import Field

from hushbeat_privacy.fields import Section
from hushbeat_privacy.local.encoding import Encoding
from hushbeat_privacy.local.grid import Grid
from hushbeat_privacy.local.oracles import Direct, FrequencyOracle
from hushbeat_privacy.local.rappor import Rappor
from hushbeat_privacy.local.sketch import Sketch
from hushbeat_privacy.local.table import Table
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.signals import Signal
from hushbeat_schemas.v1.fields import BloomBits, SketchColumns

# Format 1 does not write its signal down. Its decoders count in units of this spread, and its
# intervals and forecasts go by this prior, whatever prior the tables were derived under.
HEART_RATE_V1 = Signal(
    "heart_rate",
    "heart rate",
    "bpm",
    typical=78.0,
    spread=15.0,
    highest=400.0,
    limits=(0.0, 300.0),
    zero_counts=False,
)
MEAN_HEART_RATE_V1 = Measurement(signal=HEART_RATE_V1)


class TableV1(Section):
    weights: tuple[tuple[int, ...], ...]  # each row sums to 2**48

    @classmethod
    def of(cls, table: Table) -> Self:
        return cls(weights=table.weights)

    def read(self) -> Table:
        return Table(weights=self.weights)


class GridV1(Section):
    knots: tuple[float, ...]
    mean: bool
    centre_bpm: float

    @classmethod
    def of(cls, grid: Grid) -> Self:
        return cls(knots=grid.knots, mean=grid.mean, centre_bpm=grid.centre)

    def read(self) -> Grid:
        return Grid(signal=HEART_RATE_V1, knots=self.knots, mean=self.mean, centre=self.centre_bpm)


class EncodingV1(Section):
    table: TableV1
    features: tuple[tuple[int, ...], ...]
    decoder: tuple[tuple[float, ...], ...]
    prior: tuple[float, ...]
    expected_reports: float

    @classmethod
    def of(cls, encoding: Encoding, grid: Grid) -> Self:
        decoder = encoding.decoder_matrix.copy()
        if grid.mean:
            decoder[:, -1] *= grid.signal.spread / HEART_RATE_V1.spread
        return cls(
            table=TableV1.of(encoding.table),
            features=encoding.features,
            decoder=decoder.tolist(),
            prior=encoding.prior,
            expected_reports=encoding.expected_reports,
        )

    def read(self) -> Encoding:
        return Encoding(
            table=self.table.read(),
            features=self.features,
            decoder=self.decoder,
            prior=self.prior,
            expected_reports=self.expected_reports,
        )


class DirectV1(Section):
    method: Literal["direct"] = "direct"
    table: TableV1

    def read(self) -> Direct:
        return Direct(table=self.table.read())


class _HashedV1(Section):
    names: tuple[str, ...]
    rows: int
    table: TableV1


class SketchV1(_HashedV1):
    method: Literal["sketch"] = "sketch"
    columns: SketchColumns

    def read(self) -> Sketch:
        table = self.table.read()
        return Sketch(names=self.names, rows=self.rows, table=table, columns=self.columns)


class RapporV1(_HashedV1):
    method: Literal["rappor"] = "rappor"
    bits: BloomBits
    bits_set: int

    def read(self) -> Rappor:
        table, bits = self.table.read(), self.bits
        return Rappor(
            names=self.names, rows=self.rows, table=table, bits=bits, bits_set=self.bits_set
        )


OracleV1 = Annotated[DirectV1 | SketchV1 | RapporV1, Field(discriminator="method")]


def write_oracle(oracle: FrequencyOracle) -> DirectV1 | SketchV1 | RapporV1:
    match oracle:
        case Direct(table=table):
            return DirectV1(table=TableV1.of(table))
        case Sketch(names=names, rows=rows, table=table, columns=columns):
            return SketchV1(names=names, rows=rows, table=TableV1.of(table), columns=columns)
        case Rappor(names=names, rows=rows, table=table, bits=bits, bits_set=bits_set):
            return RapporV1(
                names=names, rows=rows, table=TableV1.of(table), bits=bits, bits_set=bits_set
            )
    raise ValueError("format 1 has no such frequency oracle")
