"""`hushbeat publish`."""

import sys
from typing import Annotated

import typer

from hushbeat.commands.job_options import MetricsHost, MetricsPort
from hushbeat.commands.options import KafkaConfig, StoresArgument
from hushbeat.commands.terminal import stop_on_signal


def publish(
    stores: StoresArgument,
    to: Annotated[
        str,
        typer.Option(
            metavar="TARGET",
            help="postgresql://…, sqlite:///FILE, kafka://host:port/topic, or a folder of Parquet.",
        ),
    ],
    follow: Annotated[
        bool, typer.Option("--follow", help="Go on publishing each release, until stopped.")
    ] = False,
    roll_ups: Annotated[
        bool, typer.Option("--roll-ups", help="Add every roll-up, such as `north/*`.")
    ] = False,
    schema_id: Annotated[
        int | None,
        typer.Option(metavar="ID", help="Frame Kafka's values for this id in a Schema Registry."),
    ] = None,
    kafka_config: KafkaConfig = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
) -> None:
    """Copy the released rows to a database, a topic or a folder. It costs no privacy."""
    with stop_on_signal() as stop:
        from hushbeat import publishing

        if follow:
            print("Publishing each release as it comes. Ctrl-C stops it.", file=sys.stderr)
        rows = publishing.publish(
            stores,
            to,
            follow=follow,
            roll_ups=roll_ups,
            schema_id=schema_id,
            kafka_config=kafka_config,
            metrics_host=metrics_host,
            metrics_port=metrics_port,
            stop=stop,
        )
    early = " Stopped early: run it again for the rest." if stop.is_set() and not follow else ""
    print(f"Published {rows:,} new or revised rows.{early}", file=sys.stderr)
