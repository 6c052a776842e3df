"""Take reports over HTTPS, and pass them to the log in shuffled packs."""

import argparse
import asyncio
import logging
import socket
import ssl
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import uvicorn

from hushbeat import UserError, load_lock
from hushbeat_schemas.address import open_log
from hushbeat_schemas.reports import ReportCodec

from .app import make_app
from .packer import Packer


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


def open_packers(options: argparse.Namespace) -> dict[ReportCodec, Packer]:
    packers = {}
    for plan, address in options.route:
        lock, log = load_lock(plan), open_log(address, options.kafka_config)
        codec = ReportCodec.of(lock)
        if codec in packers:
            raise UserError(f"{plan} is routed twice. Give each plan one log.")
        log.prepare(replay=False, keep_seconds=lock.plan.time.keep_seconds)
        packers[codec] = Packer(log.writer(), options.hold_seconds, options.capacity)
    return packers


async def serve(packers: Mapping[ReportCodec, Packer], options: argparse.Namespace) -> None:
    config = uvicorn.Config(
        make_app(packers),
        ssl_certfile=options.certificate,
        ssl_keyfile=options.key,
        access_log=False,
        log_config=None,
        proxy_headers=False,
        server_header=False,
        ws="none",
    )
    try:
        config.load()
        family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
        listener = socket.create_server((options.host, options.port), family=family)
    except (OSError, OverflowError) as error:
        raise UserError(
            f"Cannot serve HTTPS: {error}. Check --certificate, --key, --host and --port."
        ) from None
    assert config.ssl is not None
    # A resumed session would tie a device's connections together. TLS 1.2 has more ways to resume.
    config.ssl.minimum_version, config.ssl.num_tickets = ssl.TLSVersion.TLSv1_3, 0
    host = f"[{options.host}]" if family == socket.AF_INET6 else options.host
    print(f"https://{host}:{listener.getsockname()[1]}/reports", flush=True)
    async with asyncio.TaskGroup() as tasks:
        packing = [tasks.create_task(packer.run()) for packer in packers.values()]
        await uvicorn.Server(config).serve([listener])
        for task in packing:
            task.cancel()


def main() -> None:
    options = parse_options()
    # Only the relay's own notices are printed: a library's may quote a peer or a request.
    notices = logging.StreamHandler()
    notices.addFilter(logging.Filter(__package__ or ""))
    logging.basicConfig(format="warning: %(message)s", handlers=[notices])
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(serve(open_packers(options), options))
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
