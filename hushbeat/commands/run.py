"""`hushbeat run`."""

import gc
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hushbeat.commands.options import KafkaConfig, LogOption, PlanFile, StoreOption
from hushbeat.commands.terminal import log_what_workers_print, show_notices, stop_on_signal

if TYPE_CHECKING:
    from hushbeat_releases.progress import Progress

_METRICS = "Metrics, for the operator only"


def run(
    plan: PlanFile,
    log: LogOption,
    store: StoreOption,
    beam_options: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- BEAM OPTIONS]", help="Such as --streaming --runner=PrismRunner."
        ),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="The store's first period. Kept once set.")
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Release all that is due by then on the plan's clock, and exit."
        ),
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Trust the arrival times of a replay topic.")
    ] = False,
    accept_gap: Annotated[
        bool, typer.Option("--accept-gap", help="Give up periods that cannot be released whole.")
    ] = False,
    restored_at: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="For a restored store: give up all released until then (UTC)."
        ),
    ] = None,
    shards: Annotated[
        int | None,
        typer.Option(metavar="N", help="Parts to de-duplicate a window in: 8 if streaming."),
    ] = None,
    kafka_config: KafkaConfig = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show Beam's own log.")] = False,
    metrics_port: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=65535,
            metavar="P",
            help="Serve them for Prometheus.",
            rich_help_panel=_METRICS,
        ),
    ] = None,
    metrics_host: Annotated[
        str, typer.Option(metavar="H", help="Where to listen.", rich_help_panel=_METRICS)
    ] = "127.0.0.1",
    metrics_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write them here on exit.", rich_help_panel=_METRICS),
    ] = None,
) -> None:
    """Run the job: live until stopped, or up to --until or the end of a past span."""
    show_notices(verbose=verbose)
    if beam_options:
        log_what_workers_print()
    with stop_on_signal() as stop, ExitStack() as starting:
        # Imports make no garbage, yet looking through them for some is a quarter of a short run.
        gc.disable()
        starting.callback(gc.enable)
        starting.callback(gc.freeze)

        from hushbeat import running
        from hushbeat_pipelines import metrics
        from hushbeat_releases.status import format_plan_time, newest_window_end

        told = ""

        def watch(progress: "Progress") -> None:
            nonlocal told
            starting.close()
            news = "Reading the log."
            if newest := newest_window_end(progress):
                news = f"Released up to {format_plan_time(progress.lock.plan.time, newest)}."
            if news != told:
                print(told := news, file=sys.stderr)

        running.run(
            plan,
            log=log,
            store=store,
            since=since,
            until=until,
            replay=replay,
            accept_gap=accept_gap,
            restored_at=restored_at,
            beam_options=beam_options or (),
            shards=shards,
            kafka_config=kafka_config,
            metrics_host=metrics_host,
            metrics_port=metrics_port,
            metrics_file=metrics_file,
            stop=stop,
            watch=watch,
        )
    outcomes = metrics.outcomes()
    if outcomes["rejected"]:
        print("Some records were set aside. `hushbeat rejected LOG` lists them.", file=sys.stderr)
    if outcomes["too_late"]:
        print("Some reports came too late for the plan's last revision.", file=sys.stderr)
