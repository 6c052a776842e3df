"""`hushbeat simulate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hushbeat.commands import reading_options as files
from hushbeat.commands.options import KafkaConfig, PlanFile
from hushbeat.commands.terminal import stop_on_signal


def _share(meaning: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar="SHARE", help=meaning, rich_help_panel="The network"
    )
    return option


def _to_gateway(metavar: str, meaning: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar=metavar, help=meaning, rich_help_panel="Through a gateway, in place of --log"
    )
    return option


def simulate(
    plan: PlanFile,
    log: Annotated[
        str | None,
        typer.Option("--log", metavar="LOG", help="kafka://host:port[/topic], or a folder."),
    ] = None,
    devices: Annotated[int | None, typer.Option(metavar="N", help="The fleet's size.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Simulate a past span from here, not live.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Stop here, on the plan's clock.")
    ] = None,
    scenario: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Cohorts, habits, outages and events.")
    ] = None,
    truth: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="Write the true statistics to this file, or to truth.csv in this folder/.",
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="Fixes the people, never the privacy noise.")
    ] = None,
    models: Annotated[
        str | None,
        typer.Option(metavar="STORE", help="Live devices hold this store's newest models."),
    ] = None,
    late: Annotated[float, _share("Reports that sync from minutes to a day late.")] = 0.0,
    duplicates: Annotated[float, _share("Reports that are delivered again.")] = 0.0,
    corrupt: Annotated[float, _share("Extra, broken reports.")] = 0.0,
    pack: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Reports a record: by default 1 for Kafka and 1000 for a folder.",
            rich_help_panel="The network",
        ),
    ] = None,
    kafka_config: KafkaConfig = None,
    ohttp_relay: Annotated[
        str | None, _to_gateway("URL", "An Oblivious HTTP relay, or the gateway's own /ohttp.")
    ] = None,
    gateway_key: Annotated[
        str | None, _to_gateway("KEY|FILE", "What `keygen --gateway` printed.")
    ] = None,
    issuer: Annotated[str | None, _to_gateway("URL", "The issuer of its tokens.")] = None,
    identity_key: Annotated[
        Path | None, _to_gateway("FILE", "An Ed25519 key, as PEM, to sign the accounts' JWTs.")
    ] = None,
    ca_file: Annotated[
        Path | None, _to_gateway("FILE", "PEM to trust for the relay and the issuer.")
    ] = None,
    readings: files.ReadingFiles = None,
    timezone: files.Timezone = None,
    date_order: files.DateOrder = None,
    time_column: files.TimeColumn = None,
    bpm_column: files.BpmColumn = None,
    person_column: files.PersonColumn = None,
    recorded: files.Recorded = None,
) -> None:
    """Run a simulated fleet: live, or a past span at full speed."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from hushbeat import simulating
    from hushbeat.files import file_in
    from hushbeat_core.times import format_time, parse_optional_time

    hints = (timezone, date_order, time_column, bpm_column, person_column, recorded)
    real = files.load_readings(readings, *hints) if readings else ()
    start, end = parse_optional_time(since), parse_optional_time(until)
    columns = (TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True))
    task = bar.add_task("", total=end - start if start is not None and end is not None else None)

    def watch(time: int, reports: int) -> None:
        bar.start()
        label = f"{format_time(time)}  {reports:,} reports"
        bar.update(task, completed=time - (start or 0), description=label)

    with stop_on_signal() as stop:
        try:
            simulating.simulate(
                plan,
                log=log,
                devices=devices,
                since=start,
                until=end,
                readings=real,
                scenario=scenario,
                truth=None if truth is None else file_in(truth, "truth.csv"),
                seed=seed,
                late=late,
                duplicates=duplicates,
                corrupt=corrupt,
                pack=pack,
                kafka_config=kafka_config,
                ohttp_relay=ohttp_relay,
                gateway_key=gateway_key,
                issuer=issuer,
                identity_key=identity_key,
                ca_file=ca_file,
                models=models,
                stop=stop,
                watch=watch,
            )
        finally:
            if bar.live.is_started:
                bar.stop()
        if stop.is_set() and start is not None:
            print("Stopped early. The log is sealed at the time shown.", file=sys.stderr)
