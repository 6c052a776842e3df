"""How fast, and in how little memory, a large Apple Health export and a large table are read.

    python benchmarks/importers.py [--megabytes 1000] [--data ../shared/data]

Each pass runs in a process of its own and is timed in CPU seconds. Exits with 1 on a missed target.
"""

import argparse
import csv
import gzip
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from hushbeat_device_sim.importers import read_readings

MOST_MEGABYTES = 300
LEAST_SPEED = 0.5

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

    met = count == written and megabytes < MOST_MEGABYTES and min(speeds) >= LEAST_SPEED
    print("Targets met." if met else "A target was missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
