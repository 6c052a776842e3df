"""Take reports over HTTPS, and pass them to the log in shuffled packs."""

import argparse
import sys
from pathlib import Path

from hushbeat import UserError
from hushbeat.commands.terminal import show_notices, stop_on_signal
from hushbeat_services.gateway.running import Settings, running_gateway
from hushbeat_services.server import Tls


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m examples.relay", description=__doc__)
    add = parser.add_argument
    add(
        "--route",
        nargs=2,
        action="append",
        required=True,
        metavar=("PLAN", "LOG"),
        help="a locked plan and its log; give two while the fleet changes plans",
    )
    add("--certificate", required=True, help="the relay's certificate chain, as PEM")
    add("--key", help="its private key, unless that file holds it")
    add("--kafka-config", type=Path, help="a file of TLS and SASL settings for Kafka")
    add("--host", default="127.0.0.1")
    add("--port", type=int, default=8443, help="0 takes a free one")
    add("--hold-seconds", type=float, default=1.0, help="how long a pack stays open")
    add("--capacity", type=int, default=10_000, help="reports in a pack; more are told to wait")
    options = parser.parse_args()
    if not 0.01 <= options.hold_seconds <= 30 or options.capacity < 1:
        parser.error("give --hold-seconds from 0.01 to 30, and a --capacity of 1 or more")
    return options


def settings_of(options: argparse.Namespace) -> Settings:
    try:
        tls = Tls.of(options.certificate, options.key or options.certificate)
    except UserError:
        raise UserError(
            "Cannot serve HTTPS with those files. Check --certificate and --key."
        ) from None
    return Settings(
        routes=options.route,
        host=options.host,
        port=options.port,
        tls=tls,
        kafka_config=options.kafka_config,
        no_tokens=True,
        hold_seconds=options.hold_seconds,
        capacity=options.capacity,
        max_connections=None,
        request_seconds=30,
    )


def main() -> None:
    options = parse_options()
    show_notices()
    try:
        with stop_on_signal() as stop, running_gateway(settings_of(options)) as gateway:
            print(f"{gateway.url}reports", flush=True)
            stop.wait()
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
