"""`hushbeat issuer`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hushbeat.commands import edge_options as edge
from hushbeat.commands.job_options import MetricsHost, MetricsPort
from hushbeat.commands.terminal import stop_on_signal

_ACCOUNTS = "The identity provider"


def issuer(
    plans: Annotated[
        list[Path], typer.Argument(metavar="PLAN...", help="Each locked plan to give tokens for.")
    ],
    store: Annotated[
        str,
        typer.Option(
            "--store",
            metavar="STORE",
            help="For keys and quotas: its own SQLite file or postgresql:// URL.",
        ),
    ],
    name: Annotated[
        str,
        typer.Option(
            "--name", metavar="NAME", help="Its host name for devices. Kept once it is set."
        ),
    ],
    jwks: Annotated[
        str,
        typer.Option(metavar="FILE|URL", help="Its public keys.", rich_help_panel=_ACCOUNTS),
    ],
    jwt_issuer: Annotated[
        str, typer.Option(metavar="ISS", help="Its JWTs' `iss`.", rich_help_panel=_ACCOUNTS)
    ],
    jwt_audience: Annotated[
        str,
        typer.Option(metavar="AUD", help="Their `aud` for this issuer.", rich_help_panel=_ACCOUNTS),
    ],
    jwks_ca: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="PEM to trust for it.", rich_help_panel=_ACCOUNTS),
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="H", help="Beyond loopback, it needs TLS.")
    ] = "127.0.0.1",
    port: edge.Port = 8071,
    tls_cert: edge.TlsCert = None,
    tls_key: edge.TlsKey = None,
    max_connections: edge.MaxConnections = 1024,
    request_seconds: edge.RequestSeconds = 10,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
) -> None:
    """Give each account as many anonymous tokens a period as the plan has reports."""
    with stop_on_signal() as stop:
        from hushbeat_services.issuer.running import Settings, running_issuer
        from hushbeat_services.server import Tls

        settings = Settings(
            plans=plans,
            store=store,
            name=name,
            jwks=jwks,
            jwt_issuer=jwt_issuer,
            jwt_audience=jwt_audience,
            jwks_ca=jwks_ca,
            host=host,
            port=port,
            tls=Tls.of(tls_cert, tls_key),
            max_connections=max_connections,
            request_seconds=request_seconds,
            metrics_host=metrics_host,
            metrics_port=metrics_port,
        )
        with running_issuer(settings) as service:
            print(service.url, flush=True)
            print("The issuer is ready for devices. Ctrl-C stops it.", file=sys.stderr)
            stop.wait()
