"""`hushbeat run`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hushbeat.commands import job_options as job
from hushbeat.commands.options import KafkaConfig, LogOption, PlanFile, StoreOption
from hushbeat.commands.terminal import stop_on_signal
from hushbeat_core.errors import UserError

_LEADER = "As the leader of a plan with secure aggregation"


def run(
    plan: PlanFile,
    log: LogOption,
    store: StoreOption,
    beam_options: job.BeamOptions = None,
    since: job.Since = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Release all that is due by then, and exit."),
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Trust the arrival times of a replay topic.")
    ] = False,
    accept_gap: job.AcceptGap = False,
    restored_at: job.RestoredAt = None,
    shards: job.Shards = None,
    kafka_config: KafkaConfig = None,
    verbose: job.Verbose = False,
    metrics_port: job.MetricsPort = None,
    metrics_host: job.MetricsHost = "127.0.0.1",
    metrics_file: job.MetricsFile = None,
    helper: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="The helper, as https://host:port.", rich_help_panel=_LEADER
        ),
    ] = None,
    key: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The leader's secret key.", rich_help_panel=_LEADER),
    ] = None,
    share_log: Annotated[
        str | None,
        typer.Option(metavar="LOG", help="For its verified shares.", rich_help_panel=_LEADER),
    ] = None,
    share_store: Annotated[
        str | None,
        typer.Option(metavar="STORE", help="From `init --shares`.", rich_help_panel=_LEADER),
    ] = None,
    helper_ca: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Trust these PEM certificates.", rich_help_panel=_LEADER),
    ] = None,
) -> None:
    """Run the job: live until stopped, or up to --until or the end of a past span."""
    with stop_on_signal() as stop, job.telling_progress(beam_options, verbose=verbose) as watch:
        from hushbeat import running, secure
        from hushbeat_pipelines import metrics

        leader = None
        if helper and key and share_log and share_store:
            leader = secure.Leader(key, helper, share_log, share_store, helper_ca)
        elif helper or key or share_log or share_store or helper_ca:
            raise UserError(
                "A leader needs --helper, --key, --share-log and --share-store. Give all."
            )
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
            leader=leader,
        )
    outcomes = metrics.outcomes()
    if outcomes["rejected"]:
        print("Some records were set aside. `hushbeat rejected LOG` lists them.", file=sys.stderr)
    if outcomes["too_late"]:
        print("Some reports came too late for the plan's last revision.", file=sys.stderr)
