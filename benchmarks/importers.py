"""How fast, and in how little memory, a large Apple Health export and large tables are read.

    python benchmarks/importers.py [--megabytes 1000] [--rows 200000] [--data ../shared/data]

Each pass runs in a process of its own and is timed in CPU seconds. Exits with 1 on a missed target.
"""

import argparse
import csv
import gzip
import json
import multiprocessing
import random
import resource
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import read_readings

MOST_MEGABYTES = 300
LEAST_SPEED = 0.5
MOST_TIME_FOR_TEN_TIMES_THE_ROWS = 11
# The result takes 24 bytes a reading, and as much again while it is sorted. A row has 130 or more.
MOST_BYTES_A_READING = 64
MOST_SECONDS_TO_REFUSE = 1
WARM_UP = "warm-up"
"""A small file beside the one that is timed, read first so that imports do not count."""
COLUMNS = ("person", "time", "bpm", "comment")

_RECORD = (
    ' <Record type="HKQuantityTypeIdentifier{kind}" sourceName="Sam’s Apple Watch" '
    'sourceVersion="10.2" device="&lt;&lt;HKDevice: 0x{address:09x}&gt;, name:Apple Watch, '
    'manufacturer:Apple Inc., model:Watch, hardware:Watch6,7, software:10.2&gt;" unit="{unit}" '
    'creationDate="{when}" startDate="{when}" endDate="{when}" value="{value}"{end}\n'
)
_METADATA = '>\n  <MetadataEntry key="HKMetadataKeyHeartRateMotionContext" value="0"/>\n </Record>'


def write_export(path: Path, megabytes: int, heart_rate_share: float) -> int:
    """An export laid out as an iPhone's, with one kind after another. Gives its readings."""
    chance = random.Random(1)
    kinds = [
        ("HeartRate", "count/min", _METADATA, heart_rate_share),
        ("ActiveEnergyBurned", "kcal", "/>", 1.0),
    ]
    readings = 0
    with path.open("wb") as file:
        file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n<HealthData locale="en_GB">\n')
        for kind, unit, end, up_to in kinds:
            second = 1_450_000_000
            while file.tell() < up_to * megabytes * 1e6:
                second += chance.randrange(1, 240)
                record = _RECORD.format(
                    kind=kind,
                    address=chance.getrandbits(34),
                    unit=unit,
                    when=f"{datetime.fromtimestamp(second, UTC).isoformat(' ')[:19]} +0100",
                    value=chance.randrange(45, 180),
                    end=end,
                )
                file.write(record.encode())
                readings += kind == "HeartRate"
        file.write(b"</HealthData>\n")
    return readings


def table_rows(count: int) -> Iterator[dict[str, object]]:
    chance = random.Random(2)
    for row in range(count):
        time, bpm = 1_750_000_000 + row // 20 * 5, chance.randrange(45, 180)
        cells = f"P{row % 20:03}", time, bpm, chance.randbytes(50).hex()
        yield dict(zip(COLUMNS, cells, strict=True))


def write_parquet(path: Path, rows: Iterator[dict[str, object]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = pa.string(), pa.timestamp("s", "UTC"), pa.int16(), pa.string()
    schema = pa.schema(zip(COLUMNS, types, strict=True))
    with pq.ParquetWriter(path, schema) as writer:
        while group := list(islice(rows, 100_000)):
            writer.write_table(pa.Table.from_pylist(group, schema))


def write_avro(path: Path, rows: Iterator[dict[str, object]]) -> None:
    import fastavro

    types = "string", "long", "int", "string"
    fields = [{"name": name, "type": kind} for name, kind in zip(COLUMNS, types, strict=True)]
    with path.open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "Row", "fields": fields}, rows, "deflate")


def write_json(path: Path, rows: Iterator[dict[str, object]]) -> None:
    with path.open("w") as file:
        file.write(f'{{"data": [{json.dumps(next(rows))}')
        file.writelines(f",{json.dumps(row)}" for row in rows)
        file.write("]}")


def write_json_lines(path: Path, rows: Iterator[dict[str, object]]) -> None:
    with path.open("w") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in rows)


def write_sqlite(path: Path, rows: Iterator[dict[str, object]]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE samples ({', '.join(COLUMNS)})")
        database.executemany("INSERT INTO samples VALUES (:person, :time, :bpm, :comment)", rows)


WRITERS = {
    "Parquet": write_parquet,
    "Avro": write_avro,
    "JSON": write_json,
    "JSON Lines": write_json_lines,
    "SQLite": write_sqlite,
}


def _write_table(name: str, path: Path, rows: int) -> None:
    WRITERS[name](path, table_rows(rows))


def refusal(path: Path) -> int:
    """1 if the file is refused."""
    try:
        read_readings([path])
    except UserError:
        return 1
    return 0


def containers_stream(rows: int) -> bool:
    """Each container with `rows` rows, with ten times as many, and then cut short."""
    met = True
    for name in WRITERS:
        print(f"{name}, {rows:,} and {10 * rows:,} rows")
        with tempfile.TemporaryDirectory() as folder:
            small, large = Path(folder, "small"), Path(folder, "large")
            # In a process of its own, since a child starts with its parent's peak memory.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                paths = [Path(folder, WARM_UP), small, large]
                list(process.map(_write_table, [name] * 3, paths, [100, rows, 10 * rows]))
            (few, short, low), (many, long, high) = (measure(hushbeat, p) for p in (small, large))
            with large.open("r+b") as file:
                file.truncate(large.stat().st_size - 11)
            refused, to_refuse, _ = measure(refusal, large)
        growth = (high - low) * 1e6 / (many - few)
        print(f"  {long / short:.1f} times the time, {growth:.0f} bytes more for each reading")
        met &= (few, many, refused) == (rows, 10 * rows, 1) and growth <= MOST_BYTES_A_READING
        met &= long / short <= MOST_TIME_FOR_TEN_TIMES_THE_ROWS
        met &= to_refuse <= MOST_SECONDS_TO_REFUSE
    return met


def hushbeat(path: Path) -> int:
    return len(read_readings([path]).bpm)


def bare_expat(path: Path) -> int:
    """No handler at all: nothing reaches Python."""
    parser = expat.ParserCreate()
    with path.open("rb") as file:
        while block := file.read(1 << 16):
            parser.Parse(block)
    return 0


def bare_iterparse(path: Path) -> int:
    events = ElementTree.iterparse(path, ("start",))
    _, root = next(events)
    for _ in events:
        root.clear()
    return 0


def bare_csv(path: Path) -> int:
    with gzip.open(path, "rt") as file:
        return sum(1 for _ in csv.reader(file))


def _timed(read: Callable[[Path], int], path: Path) -> tuple[int, float, float]:
    if (warm_up := path.with_name(WARM_UP)).exists():
        hushbeat(warm_up)
    start = time.process_time()
    count = read(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return count, time.process_time() - start, peak / (1e6 if sys.platform == "darwin" else 976.6)


def measure(read: Callable[[Path], int], path: Path) -> tuple[int, float, float]:
    """What the pass returned, its CPU seconds, and its process's peak memory in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        count, seconds, megabytes = process.submit(_timed, read, path).result()
    print(f"  {read.__name__:<15}{seconds:7.2f} s {megabytes:5.0f} MB", flush=True)
    return count, seconds, megabytes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--heart-rate-share", type=float, default=0.5, help="of the bytes")
    parser.add_argument("--rows", type=int, default=200_000, help="of the smaller containers")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.xml")
        written = write_export(path, options.megabytes, options.heart_rate_share)
        print(f"Apple Health, {options.megabytes:,} MB with {written:,} readings")
        count, seconds, megabytes = measure(hushbeat, path)
        speeds = [measure(bare, path)[1] / seconds for bare in (bare_expat, bare_iterparse)]
    print(f"  speed: {speeds[0]:.2f} of bare expat's, {speeds[1]:.2f} of bare iterparse's")

    table = options.data / "population" / "fitabase_minutes.csv.gz"
    if table.exists():
        print("A gzipped table")
        rows, table_seconds, _ = measure(hushbeat, table)
        speed = measure(bare_csv, table)[1] / table_seconds
        print(f"  {rows / table_seconds:,.0f} rows a second, {speed:.2f} of bare csv's speed")
    else:
        print(f"The table was left out: {table} is absent.")

    met = containers_stream(options.rows)
    met &= count == written and megabytes < MOST_MEGABYTES and min(speeds) >= LEAST_SPEED
    print("Targets met." if met else "A target was missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
