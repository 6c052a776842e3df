"""The options that `run` and `helper` share, and how either tells of its progress."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hushbeat.commands.terminal import log_what_workers_print, show_notices

if TYPE_CHECKING:
    from hushbeat_releases.progress import Progress

_METRICS = "Metrics, for the operator only"

BeamOptions = Annotated[
    list[str] | None,
    typer.Argument(metavar="[-- BEAM OPTIONS]", help="Such as --streaming --runner=PrismRunner."),
]
Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="The store's first period. Kept once set.")
]
AcceptGap = Annotated[
    bool, typer.Option("--accept-gap", help="Give up periods that cannot be released whole.")
]
RestoredAt = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="For a restored store: give up all released until then (UTC)."
    ),
]
Shards = Annotated[
    int | None,
    typer.Option(metavar="N", help="Parts to de-duplicate a window in: 8 if streaming."),
]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show Beam's own log.")]
MetricsPort = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=65535,
        metavar="P",
        help="Serve them for Prometheus.",
        rich_help_panel=_METRICS,
    ),
]
MetricsHost = Annotated[
    str, typer.Option(metavar="H", help="Where to listen.", rich_help_panel=_METRICS)
]
MetricsFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write them here on exit.", rich_help_panel=_METRICS),
]


@contextmanager
def telling_progress(
    beam_options: object, *, verbose: bool
) -> Iterator[Callable[["Progress"], None]]:
    """Sets up the job's log, and yields a watcher. Import the job inside the block."""
    show_notices(verbose=verbose)
    if beam_options:
        log_what_workers_print()
    with ExitStack() as starting:
        # Imports make no garbage, yet looking through them for some is a quarter of a short run.
        gc.disable()
        starting.callback(gc.enable)
        starting.callback(gc.freeze)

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

        yield watch
