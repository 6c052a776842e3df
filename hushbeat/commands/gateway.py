"""`hushbeat gateway`."""

import logging
import sys
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from hushbeat.commands import edge_options as edge
from hushbeat.commands.job_options import MetricsHost, MetricsPort
from hushbeat.commands.options import KafkaConfig
from hushbeat.commands.terminal import stop_on_signal
from hushbeat_core.errors import UserError

_LOGGER = logging.getLogger(__name__)
_TOKENS = "Tokens"


class RoutesCommand(TyperCommand):
    """Typer repeats only options of one value, so each route is given to it as two of those."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words, remaining = [], iter(args)
        for word in remaining:
            if word != "--route" and not word.startswith("--route="):
                words.append(word)
                continue
            plan = word.partition("=")[2] or next(remaining, "--")
            log = next(remaining, "--")
            if plan.startswith("--") or log.startswith("--"):
                raise UserError("--route takes two values. Give it a plan and that plan's log.")
            words += ["--route", plan, "--route", log]
        return super().parse_args(ctx, words)


def gateway(
    route: Annotated[
        list[str],
        typer.Option(metavar="PLAN LOG", help="A locked plan and its log. Repeat it for more."),
    ],
    hand_over: Annotated[
        list[str] | None,
        typer.Option(metavar="TIME", help="When the next route's plan takes over, to announce."),
    ] = None,
    key: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="From `keygen --gateway`, for announcements and Oblivious HTTP. "
            "Repeat it while keys change.",
        ),
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="H", help="Beyond loopback, it needs TLS and tokens.")
    ] = "127.0.0.1",
    port: edge.Port = 8070,
    tls_cert: edge.TlsCert = None,
    tls_key: edge.TlsKey = None,
    kafka_config: KafkaConfig = None,
    issuer: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Admit only this issuer's.", rich_help_panel=_TOKENS),
    ] = None,
    issuer_ca: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="PEM to trust for it.", rich_help_panel=_TOKENS),
    ] = None,
    store: Annotated[
        str | None,
        typer.Option(
            "--store",
            metavar="STORE",
            help="For spent ones: its own SQLite file or postgresql:// URL.",
            rich_help_panel=_TOKENS,
        ),
    ] = None,
    no_tokens: Annotated[
        bool,
        typer.Option(
            "--no-tokens",
            help="Beyond loopback too, let anyone send any number of reports.",
            rich_help_panel=_TOKENS,
        ),
    ] = False,
    hold_seconds: Annotated[
        float,
        typer.Option(metavar="S", help="How long a pack stays open.", rich_help_panel=edge.LIMITS),
    ] = 1.0,
    capacity: Annotated[
        int,
        typer.Option(
            metavar="N",
            help="Reports in a pack. More are told to try again.",
            rich_help_panel=edge.LIMITS,
        ),
    ] = 10_000,
    max_connections: edge.MaxConnections = 4096,
    request_seconds: edge.RequestSeconds = 10,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
) -> None:
    """Take devices' reports over HTTP and pass them to the log, until stopped."""
    with stop_on_signal() as stop:
        from hushbeat_core.times import format_time, parse_time
        from hushbeat_services.gateway.running import Settings, running_gateway
        from hushbeat_services.server import Tls

        settings = Settings(
            routes=list(zip(route[::2], route[1::2], strict=True)),
            hand_overs=hand_over or (),
            keys=key or (),
            host=host,
            port=port,
            tls=Tls.of(tls_cert, tls_key),
            kafka_config=kafka_config,
            issuer=issuer,
            issuer_ca=issuer_ca,
            store=store,
            no_tokens=no_tokens,
            hold_seconds=hold_seconds,
            capacity=capacity,
            max_connections=max_connections,
            request_seconds=request_seconds,
            metrics_host=metrics_host,
            metrics_port=metrics_port,
        )
        with running_gateway(settings) as service:
            print(service.url, flush=True)
            if issuer and not key:
                _LOGGER.warning(
                    "With no --key nothing is announced, so no Sender can get tokens. "
                    "Make one with `hushbeat keygen --gateway`."
                )
            # No lock names its predecessor, so only the operator can see routes in the wrong order.
            for at, (old, new) in zip(settings.hand_overs, pairwise(route[::2]), strict=False):
                moment = format_time(parse_time(at))
                print(f"At {moment}, devices move from {old} to {new}.", file=sys.stderr)
            print("The gateway is ready for reports. Ctrl-C stops it.", file=sys.stderr)
            stop.wait()
