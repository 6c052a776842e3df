"""`hushbeat helper`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hushbeat.commands import job_options as job
from hushbeat.commands.options import KafkaConfig
from hushbeat.commands.terminal import stop_on_signal


def helper(
    lock: Annotated[
        Path, typer.Argument(metavar="LOCK", help="The lock file that you have read and approve.")
    ],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The helper's secret key.")],
    share_log: Annotated[
        str,
        typer.Option(metavar="LOG", help="For its shares: a folder, or kafka://host:port/topic."),
    ],
    share_store: Annotated[str, typer.Option(metavar="STORE", help="From `init --shares`.")],
    beam_options: job.BeamOptions = None,
    host: Annotated[
        str, typer.Option(metavar="H", help="Beyond loopback, it needs TLS.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="P", help="0 takes a free one.")
    ] = 8060,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificate chain, as PEM.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its key, as PEM.")] = None,
    since: job.Since = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Believe the leader's times, for a past span.")
    ] = False,
    accept_gap: job.AcceptGap = False,
    restored_at: job.RestoredAt = None,
    shards: job.Shards = None,
    kafka_config: KafkaConfig = None,
    verbose: job.Verbose = False,
    metrics_port: job.MetricsPort = None,
    metrics_host: job.MetricsHost = "127.0.0.1",
    metrics_file: job.MetricsFile = None,
) -> None:
    """Run the second aggregator of a plan with secure aggregation, until stopped."""

    def ready(url: str) -> None:
        print(url, flush=True)
        print("The helper is ready for its leader. Ctrl-C stops it.", file=sys.stderr)

    with stop_on_signal() as stop, job.telling_progress(beam_options, verbose=verbose) as watch:
        from hushbeat import secure

        secure.run_helper(
            lock,
            key=key,
            share_log=share_log,
            share_store=share_store,
            host=host,
            port=port,
            tls_cert=tls_cert,
            tls_key=tls_key,
            since=since,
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
            ready=ready,
        )
