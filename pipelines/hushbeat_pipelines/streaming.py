"""The job as one unbounded pipeline, on Prism or a cluster."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

import apache_beam as beam
import grpc
from apache_beam.options.pipeline_options import (
    DebugOptions,
    JobServerOptions,
    PipelineOptions,
    PortableOptions,
    PrismRunnerOptions,
    SetupOptions,
    StandardOptions,
)

from hushbeat_core.errors import UserError
from hushbeat_core.retry import retry_until_stopped
from hushbeat_pipelines import flink, prism
from hushbeat_pipelines.following import Watcher, look_at_store
from hushbeat_pipelines.job import Job
from hushbeat_pipelines.pipeline import PublishReleases
from hushbeat_pipelines.source import ReadLog, close_idle_followers

_LOGGER = logging.getLogger(__name__)
_LOOK_EVERY_SECONDS = 0.5
_CONNECT_SECONDS = 6
_CANCEL_SECONDS = 20
_TEN_YEARS_SECONDS = 3650 * 86_400


def streaming_options(arguments: Sequence[str]) -> Any:
    """Beam's options, once they are known to name a runner that can follow an unbounded source."""
    try:
        options = PipelineOptions([*arguments, flink.SAFE_CHECKPOINTS])
        standard, portable = options.view_as(StandardOptions), options.view_as(PortableOptions)
    except SystemExit:
        raise UserError("Beam cannot read the options after `--`. Mend the one above.") from None
    runner = (standard.runner or "direct").lower()
    if not standard.streaming or "direct" in runner or "fnapi" in runner:
        raise UserError(
            "Beam options are for streaming, which needs a runner. Write `-- --streaming "
            "--runner=PrismRunner` (or PortableRunner, for Flink), or leave them out to run passes."
        )
    if portable.job_endpoint:
        _require_job_server(portable.job_endpoint)
    elif "prism" in runner:
        wanted = options.view_as(PrismRunnerOptions)
        wanted.prism_location = prism.require_prism(wanted.prism_location)
    elif "portable" in runner:
        raise UserError("PortableRunner needs a job server. Add --job_endpoint=HOST:PORT.")
    if not portable.environment_type and "prism" in runner:
        portable.environment_type = "LOOPBACK"
    options.view_as(DebugOptions).add_experiment(prism.NO_SPLITS)  # other runners ignore it
    # Beam puts this limit on the call that follows the job, which would end a healthy one.
    portable.job_server_timeout = _TEN_YEARS_SECONDS
    # The caller's globals may hold secrets, and no step needs them.
    options.view_as(SetupOptions).save_main_session = False
    return options


def _require_job_server(endpoint: str) -> None:
    with grpc.insecure_channel(endpoint) as channel:
        try:
            grpc.channel_ready_future(channel).result(_CONNECT_SECONDS)
        except grpc.FutureTimeoutError:
            raise UserError(
                f"No Beam job server answers at {endpoint}. Start it, or check --job_endpoint."
            ) from None


def run_streaming(job: Job, options: Any, watch: Watcher | None = None) -> None:
    """Submit the pipeline, and watch the store, not the runner, to know how it is doing."""
    stop = job.control.stop

    def is_done() -> bool:
        state = retry_until_stopped(job.log.state, stop) if job.replay else None
        return job.is_done(look_at_store(job, watch), state.sealed_until if state else None)

    if stop.is_set() or is_done():
        return
    _LOGGER.warning(
        "Beam's job service and worker pool listen on every interface and run code for whoever "
        "connects. Use them on a private network only."
    )
    with ExitStack() as stack:
        stack.callback(close_idle_followers, job)
        portable = options.view_as(PortableOptions)
        if "prism" in options.view_as(StandardOptions).runner.lower() and not portable.job_endpoint:
            program = options.view_as(PrismRunnerOptions).prism_location
            port = options.view_as(JobServerOptions).job_port
            portable.job_endpoint = stack.enter_context(prism.serving(program, int(port)))
        submission = _Submission(job, options)
        stack.callback(submission.cancel)
        while not stop.wait(_LOOK_EVERY_SECONDS):
            ended = not submission.is_alive()
            if job.control.error:
                raise job.control.error
            if is_done():
                return
            if ended:
                raise UserError(
                    f"The runner gave up: {submission.outcome}. What was released stands; run "
                    "again to go on, with --verbose to see the runner's log."
                )
        look_at_store(job, watch)


class _Submission(threading.Thread):
    """A running pipeline. The thread ends when the pipeline does."""

    def __init__(self, job: Job, options: Any) -> None:
        super().__init__(daemon=True)
        self._job, self._options, self.outcome = job, options, "it ended before the log did"
        try:
            self._on_flink = flink.is_flink(options)
            if self._on_flink:
                flink.name_job(options, job.control.token)
            pipeline = beam.Pipeline(options=options)
            read = ReadLog(job, parallel=self._on_flink)
            pipeline | "Read the log" >> read | "Publish" >> PublishReleases(job)
            self._result = pipeline.run()
        except UserError:
            raise
        except Exception as error:
            _LOGGER.info("Beam's account of it:", exc_info=True)
            raise UserError(
                f"The runner did not start: {_last_line(error)}. Check the options after `--`."
            ) from None
        self.start()

    def run(self) -> None:
        try:
            self._result.wait_until_finish()
        except Exception as failure:
            self.outcome = _last_line(failure)

    def cancel(self) -> None:
        self._job.control.stop.set()
        if self._on_flink:
            flink.cancel(self._options)
        deadline = time.monotonic() + _CANCEL_SECONDS
        asking = threading.Thread(target=self._ask_to_cancel, daemon=True)  # it may never return
        asking.start()
        for thread in (asking, self):
            thread.join(max(0, deadline - time.monotonic()))
        if self.is_alive():
            _LOGGER.warning("The runner has not confirmed the stop. Cancel the job there.")

    def _ask_to_cancel(self) -> None:
        with suppress(Exception):  # the runner may be gone
            self._result.cancel()


def _last_line(error: Exception) -> str:
    text = error.details() if isinstance(error, grpc.Call) else str(error)
    return (text.strip().splitlines() or [type(error).__name__])[-1][:300].rstrip(".")
