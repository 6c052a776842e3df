"""`hushbeat publish` on real PostgreSQL and Kafka, SQLite and a folder.

    python benchmarks/publishing.py [kills] [latency] [age] [cells] [--kills 50] [--days 90]

Exits with 1 if a target differs from `export` after the kills, a release takes over 2 s to reach
a target, or a round on the old store costs over 1.5 times one on the young.
"""

import argparse
import multiprocessing
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path

import psycopg
from kafka import KafkaAdminClient, OffsetSpec, TopicPartition

import hushbeat
from hushbeat.broker import Broker
from hushbeat_releases.chain import Chain
from hushbeat_releases.publishing.address import open_target
from hushbeat_releases.publishing.publisher import Publisher

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import publishing as read
from support.chains import DAY, HOUR
from support.kafka import fresh_topic, running
from support.plans import DAY_ONE, make_lock
from support.postgres import running_postgres
from support.publishing import HOSTILE, Feed

MOST_SECONDS, MOST_GROWTH = 2, 1.5
KINDS = ("PostgreSQL", "SQLite", "Kafka", "Parquet")
# With the grace of 2 minutes, each hour has one deadline, which all three revisions share.
PLAN = {"cohorts": HOSTILE, "time__window": "1h", "time__revisions": ["2h2m", "6h2m"]}
FLAG_HISTORY_DAYS = 9
# Publishers are forked with their libraries loaded, since importing takes longer than they live.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["psycopg", "pytest", "hushbeat.broker", "hushbeat.publishing"]
    + [f"hushbeat_releases.publishing.{name}" for name in ("folder", "sql", "topic")]
)


class Bench:
    def __init__(self, folder: Path, servers: ExitStack) -> None:
        self.folder = folder
        self.postgres = servers.enter_context(running_postgres())
        self.broker = servers.enter_context(running(Broker(folder / "broker")))

    def feed(self, **plan: object) -> Feed:
        return Feed.create(self.folder / f"{fresh_topic()}.db", make_lock(**plan))

    def targets(self) -> dict[str, str]:
        name = fresh_topic()
        addresses = (
            self.postgres.create_database(),
            f"sqlite:///{self.folder / name}.db",
            f"{self.broker.address}/{name}",
            str(self.folder / name),
        )
        return dict(zip(KINDS, addresses, strict=True))

    @contextmanager
    def watching(self, target: str) -> Iterator[Callable[[], object]]:
        """A cheap look at a target, which differs once it has been given more rows."""
        if target.startswith("kafka://"):
            asked = {TopicPartition(target.rpartition("/")[2], 0): OffsetSpec.LATEST}
            with closing(KafkaAdminClient(bootstrap_servers=self.broker.server)) as admin:
                yield lambda: [x.offset for x in admin.list_partition_offsets(asked).values()]
        elif "://" in target:
            file = target.removeprefix("sqlite:///")
            connect = (
                sqlite3.connect if file != target else partial(psycopg.connect, autocommit=True)
            )
            with closing(connect(file)) as connection:
                yield lambda: connection.execute("SELECT place FROM publisher_place").fetchall()
        else:
            yield lambda: [p.stat().st_mtime for p in Path(target).glob("date=*/*.parquet")]


@contextmanager
def follower(feed: Feed, target: str) -> Iterator[BaseProcess]:
    """A process that follows the store, until the block ends with SIGKILL."""
    process = FORKS.Process(target=partial(hushbeat.publish, feed.address, target, follow=True))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def until_changed(look: Callable[[], object], before: object, publisher: BaseProcess) -> None:
    while look() == before:
        if not publisher.is_alive():
            sys.exit("The publisher ended by itself.")
        time.sleep(0.02)


def kills(bench: Bench, options: argparse.Namespace) -> bool:
    """Each publisher is killed soon after its first write, with half a day more arriving."""

    def trial(kind: str, target: str) -> bool:
        feed, clock = bench.feed(**PLAN), DAY_ONE
        hushbeat.publish(feed.address, target)
        with bench.watching(target) as look:
            for number in range(options.kills):
                before = look()
                if number % 10 == 2:
                    feed.store.skip(clock, "lost")
                    clock += DAY
                feed.until(clock := clock + 12 * HOUR)
                with follower(feed, target) as publisher:
                    until_changed(look, before, publisher)
                    feed.until(clock := clock + HOUR)
                    time.sleep(random.expovariate(1 / 0.03))
        hushbeat.publish(feed.end_log(clock).address, target)
        rows = read.published(target)
        equal, doubled, lacking = rows == read.exported(feed.address), 0, 0
        if kind != "Parquet":
            kept, due = set(read.history(target)), set(read.every_revision(feed.address, 2))
            equal, lacking = equal and kept <= due, len(due - kept)
        if kind.startswith("Kafka"):
            values = [record.value for record in read.kafka_records(target)]
            doubled = len(values) - len(set(values))
        cells = kind, options.kills, f"{len(rows):,}", "yes" if equal else "NO", doubled, lacking
        print("|", " | ".join(map(str, cells)), "|")
        return equal and not doubled and (kind == "Kafka" or not lacking)

    targets = bench.targets() | {"Kafka, never compacted": read.uncompacted_topic(bench.broker)}
    print("| target | kills | rows | equals `export` | doubled | older revisions gone |")
    print("|---|--:|--:|---|--:|--:|")
    with ThreadPoolExecutor() as pool:
        return all(list(pool.map(trial, targets, targets.values())))


def latency(bench: Bench, _: argparse.Namespace) -> bool:
    """From the store's commit until a reader sees it. Each release completes a flagged block."""
    print("| target | median seconds | slowest |\n|---|--:|--:|")
    slowest = 0.0
    for kind, target in bench.targets().items():
        clock, seconds = DAY_ONE + FLAG_HISTORY_DAYS * DAY + HOUR // 2, []
        feed = bench.feed(**PLAN).until(clock)
        hushbeat.publish(feed.address, target)
        with follower(feed, target) as publisher, bench.watching(target) as look:
            for _ in range(21):
                before = look()
                feed.until(clock := clock + HOUR)
                began = time.monotonic()
                until_changed(look, before, publisher)
                seconds.append(time.monotonic() - began)
                time.sleep(0.8 + random.random() / 4)
        del seconds[0]  # it waited for the process to start
        print(f"| {kind} | {statistics.median(seconds):.2f} | {max(seconds):.2f} |")
        slowest = max(slowest, *seconds)
    return slowest <= MOST_SECONDS


def catch_up(publisher: Publisher) -> tuple[float, int]:
    """The CPU seconds that it takes, and the rows."""
    began, rows = time.process_time(), 0
    while steps := publisher.round():
        rows += sum(len(step.rows) for step in steps)
    return time.process_time() - began, rows


@contextmanager
def publishing(feed: Feed, target: str) -> Iterator[Publisher]:
    with Chain.open(feed.address) as chain, closing(open_target(target, chain)) as opened:
        yield Publisher(chain, opened)


def age(bench: Bench, options: argparse.Namespace) -> bool:
    """Rounds on a young and an old store take turns, so that both meet the same load."""
    ages, growths = (FLAG_HISTORY_DAYS, options.days), []
    print(
        f"| target | CPU ms a round at {ages[0]} days | at {ages[1]} days | ratio | idle round "
        "| backlog, rows a CPU second |\n|---|--:|--:|--:|--:|--:|"
    )
    for kind in KINDS:
        with ExitStack() as stack:
            clocks = [DAY_ONE + days * DAY + HOUR // 2 for days in ages]
            feeds = [bench.feed(**PLAN).until(clock) for clock in clocks]
            both = [stack.enter_context(publishing(x, bench.targets()[kind])) for x in feeds]
            seconds, rows = [catch_up(publisher) for publisher in both][-1]
            costs = [
                [
                    feed.until(clock + hour * HOUR) and catch_up(publisher)[0]
                    for feed, clock, publisher in zip(feeds, clocks, both, strict=True)
                ]
                for hour in range(1, 25)
            ]
            idle = statistics.median(catch_up(both[-1])[0] for _ in range(50))
        young, old = (1000 * statistics.median(each) for each in zip(*costs, strict=True))
        growths.append(old / young)
        print(
            f"| {kind} | {young:.0f} | {old:.0f} | {old / young:.2f} | {1000 * idle:.1f} "
            f"| {rows / seconds:,.0f} |"
        )
    return max(growths) <= MOST_GROWTH


def cells(bench: Bench, _: argparse.Namespace) -> bool:
    """One day's release of a daily plan with 10,000 cells."""
    dimensions = {name: [f"{name}{n}" for n in range(100)] for name in ("x", "y")}
    print("| target | rows a release | CPU seconds |\n|---|--:|--:|")
    for kind, target in bench.targets().items():
        feed = bench.feed(version=2, cohorts=dimensions, time__window="1d")
        with publishing(feed.end_log(DAY_ONE + DAY), target) as publisher:
            catch_up(publisher)
            feed.end_log(DAY_ONE + 2 * DAY)
            seconds, rows = catch_up(publisher)
        print(f"| {kind} | {rows:,} | {seconds:.1f} |")
    return True


def main() -> None:
    parts = {part.__name__: part for part in (kills, latency, age, cells)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="|".join(parts))
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--days", type=int, default=90)
    options, met = parser.parse_args(), []
    chosen = [parts.get(name) or parser.error(f"no part {name}") for name in options.parts]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as servers:
        bench = Bench(Path(folder), servers)
        for part in chosen:
            met.append(part(bench, options))
            print(flush=True)
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
