"""`hushbeat rejected`."""

import csv
import json
import sys
from typing import Annotated

import typer

from hushbeat.commands.options import KafkaConfig

_COLUMNS = ("arrival", "reason", "partition", "offset", "byte", "length")


def rejected(
    log: Annotated[str, typer.Argument(help="kafka://host:port[/topic], or a folder.")],
    kafka_config: KafkaConfig = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of CSV.")] = False,
) -> None:
    """List the records that the job set aside: why and where, never their bytes."""
    from hushbeat_core.times import format_time
    from hushbeat_transport.address import open_log

    rows = [
        (format_time(r.arrival_ms // 1000), r.reason, r.partition, r.offset, r.byte, r.length)
        for r in open_log(log, kafka_config).rejections()
    ]
    if as_json:
        print(json.dumps([dict(zip(_COLUMNS, row, strict=True)) for row in rows], indent=2))
    else:
        csv.writer(sys.stdout, lineterminator="\n").writerows([_COLUMNS, *rows])
        print(f"{len(rows):,} set aside.", file=sys.stderr)
