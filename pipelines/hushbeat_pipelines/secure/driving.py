"""Running an aggregator's job, which has work beside it that outlasts it."""

from collections.abc import Callable
from dataclasses import replace
from threading import Thread

from hushbeat_pipelines.following import Watcher
from hushbeat_pipelines.job import Control, Job

# Runs the job, and calls the watcher whenever it has released something.
Driver = Callable[[Job, Watcher | None], None]
_LOOK_EVERY_SECONDS = 0.1


def drive_apart(drive: Driver, job: Job, watch: Watcher | None) -> None:
    """The job gets a stop of its own, since a streaming driver sets that as it ends.

    The leader has then still to collect the last nodes, and the helper to serve them.
    """
    control = Control()

    def pass_stop_on() -> None:
        while not (control.stop.is_set() or job.control.stop.wait(_LOOK_EVERY_SECONDS)):
            pass
        control.stop.set()

    Thread(target=pass_stop_on, name="stop", daemon=True).start()
    try:
        drive(replace(job, control=control), watch)
    finally:
        control.stop.set()
