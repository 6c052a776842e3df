"""`hushbeat dashboard`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from hushbeat.commands.options import StoresArgument
from hushbeat.commands.terminal import stop_on_signal


def dashboard(
    stores: StoresArgument,
    host: Annotated[
        str, typer.Option(metavar="H", help="Beyond loopback, it needs a token or --public.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="P", help="0 takes a free one.")
    ] = 8050,
    token_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Readers must give this token. Or set HUSHBEAT_TOKEN."),
    ] = None,
    public: Annotated[
        bool, typer.Option("--public", help="Let anyone who can reach the address read.")
    ] = False,
    public_models: Annotated[
        bool, typer.Option("--public-models", help="Let devices fetch models without the token.")
    ] = False,
    allowed_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A host name that a proxy passes on. May be repeated."),
    ] = None,
) -> None:
    """Serve the live page and its JSON API. Looking costs no privacy."""
    with stop_on_signal() as stop:
        from hushbeat_services.dashboard.access import Access, read_token

        token = read_token(token_file) if token_file else os.environ.get("HUSHBEAT_TOKEN") or None
        access = Access.of(host, token, public, allowed_host or (), public_models=public_models)

        from hushbeat.demo.folder import is_demo_store
        from hushbeat_releases.chain import Chain
        from hushbeat_services.dashboard.app import create_app
        from hushbeat_services.server import listen, serving

        with (
            Chain.open(stores) as chain,
            listen(host, port) as listener,
            serving(
                create_app(chain, access, from_demo=is_demo_store(Path(stores[0]))), listener
            ) as url,
        ):
            print(url, flush=True)
            sign_in = " Sign in with any name, and the token as the password." if token else ""
            print(f"The dashboard is ready.{sign_in} Ctrl-C stops it.", file=sys.stderr)
            while not stop.wait(0.5):
                pass
