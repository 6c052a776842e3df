"""From paths to readings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hushbeat_device_sim.readers.options import ReadOptions
from hushbeat_device_sim.readers.readings import Readings

_NO_OPTIONS = ReadOptions()


def read_readings(paths: Sequence[Path], options: ReadOptions = _NO_OPTIONS) -> Readings:
    """Every reading in these `person,time,bpm` tables."""
    types = {"person": pa.string(), "time": pa.timestamp("s"), "bpm": pa.float64()}
    convert = pyarrow.csv.ConvertOptions(column_types=types)
    table = pa.concat_tables(pyarrow.csv.read_csv(p, convert_options=convert) for p in paths)
    table = table.sort_by([("person", "ascending"), ("time", "ascending")])
    person = table["person"].combine_chunks().dictionary_encode()
    return Readings(
        tuple(person.dictionary.to_pylist()),
        person.indices.to_numpy().astype(np.int64),
        table["time"].to_numpy().astype(np.int64).astype(np.float64),
        table["bpm"].to_numpy(),
        ("population",),
        zone_known=False,
    )
