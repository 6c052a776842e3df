"""The job as one unbounded pipeline, on Prism or a cluster."""

import logging
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import (
    PipelineOptions,
    PrismRunnerOptions,
    StandardOptions,
)

from hushbeat_pipelines.following import Monitor, Watcher
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.pipeline import PublishReleases
from hushbeat_pipelines.source import ReadLog, close_idle_followers
from hushbeat_privacy.errors import UserError
from hushbeat_schemas.patience import patiently

_LOGGER = logging.getLogger(__name__)
_LOOK_EVERY_SECONDS = 0.5
_CANCEL_SECONDS = 20
_GET_PRISM = (
    f"Build it with `go install github.com/apache/beam/sdks/v2/go/cmd/prism@v{beam.__version__}`, "
    "or name a binary with --prism_location."
)


def streaming_options(arguments: Sequence[str]) -> Any:
    """Beam's options, once they are known to name a runner that can follow an unbounded source."""
    try:
        options = PipelineOptions(list(arguments))
        standard = options.view_as(StandardOptions)
    except SystemExit:
        raise UserError("Beam cannot read the options after `--`. Mend the one above.") from None
    runner = (standard.runner or "direct").lower()
    if not standard.streaming or "direct" in runner or "fnapi" in runner:
        raise UserError(
            "Beam options are for streaming, which needs a runner. Write `-- --streaming "
            "--runner=PrismRunner` (or PortableRunner, for Flink), or leave them out to run passes."
        )
    prism = options.view_as(PrismRunnerOptions)
    if "prism" in runner and not prism.prism_location:
        prism.prism_location = find_prism()
    return options


def find_prism() -> str | None:
    go_folder = os.environ.get("GOBIN") or Path(os.environ.get("GOPATH") or "~/go", "bin")
    return shutil.which("prism") or shutil.which("prism", path=Path(go_folder).expanduser())


def run_streaming(job: Job, options: Any, watch: Watcher | None = None) -> None:
    """Submit the pipeline, and watch the store, not the runner, to know how it is doing."""
    monitor = Monitor(job, watch)

    def sealed_until() -> int | None:
        state = patiently(job.log.state, job.control.stop) if job.replay else None
        return state.sealed_until if state else None

    if job.is_done(monitor.look(), sealed_until()):
        return
    _LOGGER.warning(
        "Beam's job service and worker pool listen on every interface and run code for whoever "
        "connects. Use them on a private network only."
    )
    result = _submit(job, options)
    failures: list[Exception] = []

    def wait() -> None:
        try:
            result.wait_until_finish()
        except Exception as failure:
            failures.append(failure)

    waiter = Thread(target=wait, daemon=True)
    waiter.start()
    try:
        while waiter.is_alive() and not job.control.stop.wait(_LOOK_EVERY_SECONDS):
            if job.control.error or job.is_done(monitor.look(), sealed_until()):
                break
        failed = bool(failures) and not job.control.stop.is_set()
        monitor.look()
    finally:
        error = job.control.error
        job.control.stop.set()
        with suppress(Exception):  # the runner may be gone, as Prism is after Ctrl-C
            result.cancel()
        waiter.join(_CANCEL_SECONDS)
        close_idle_followers(job)
    if error:
        raise error
    if failed:
        raise UserError(
            f"The runner gave up: {_last_line(failures[0])}. What was released stands; run again "
            "to go on, with --verbose to see the runner's log."
        )


def _submit(job: Job, options: Any) -> Any:
    try:
        pipeline = beam.Pipeline(options=options)
        pipeline | "Read the log" >> ReadLog(job) | "Publish" >> PublishReleases(job)
        return pipeline.run()
    except UserError:
        raise
    except Exception as error:
        _LOGGER.debug("Beam's account of it:", exc_info=True)
        prism = "prism" in options.view_as(StandardOptions).runner.lower()
        remedy = _GET_PRISM if prism else "Check --runner and --job_endpoint."
        raise UserError(f"The runner did not start: {_last_line(error)}. {remedy}") from None


def _last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1][:300].rstrip(".")
