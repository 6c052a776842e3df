"""A leader and a helper on this machine, each a process with its own key, log and store."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event

from hushbeat import deployments
from hushbeat.secure import keygen
from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_releases.store import Store
from hushbeat_transport.address import open_log

_SIDES = ("leader", "helper")
_LOOK_SECONDS, _SIGNAL_SECONDS, _STOP_SECONDS = 0.05, 1.0, 5.0


class AggregatorPair:
    """Makes both keys in `place`, an empty folder that the caller removes afterwards."""

    def __init__(self, place: Path, say: Callable[[str], object]) -> None:
        self._place, self._say = place.absolute(), say
        self.keys = {f"{side}_key": keygen(self._path(side, "key")) for side in _SIDES}
        self.share_logs = [self._path(side, "log") for side in _SIDES]

    def run(self, plan: Path, *, log: Path, store: Path, since: int, stop: Event) -> None:
        """As `hushbeat.run` on a replay log. Both processes have ended when it returns."""
        for side in _SIDES:
            deployments.init(plan, self._path(side, "db"), shares=True)
        common = (plan.absolute(), "--replay", "--since", format_time(since))
        with ExitStack() as stack:
            helper = stack.enter_context(self._started("helper", "helper", *common, "--port", "0"))
            while not (url := re.search(r"^http://\S+(?=\n)", self._output("helper"), re.M)):
                self._check_alive("helper", helper, stop)
                if stop.wait(_LOOK_SECONDS):
                    return
            own = ("--log", log.absolute(), "--store", store.absolute(), "--helper", url[0])
            leader = stack.enter_context(self._started("leader", "run", *common, *own))
            self._say(f"The leader is process {leader.pid}, and the helper process {helper.pid}.")
            while leader.poll() is None and not stop.wait(_LOOK_SECONDS):
                self._check_alive("helper", helper, stop)
            if not stop.is_set() and not _is_all_released(log, store):
                self._check_alive("leader", leader, stop)

    def _check_alive(self, side: str, process: "subprocess.Popen[bytes]", stop: Event) -> None:
        # Ctrl-C reaches the aggregators too, and one may end before this process hears of it.
        if process.poll() is not None and not stop.wait(_SIGNAL_SECONDS):
            last = self._output(side).strip().rpartition("\n")[2] or "none"
            raise UserError(
                f"The {side} ended early, with status {process.returncode}. Try again. "
                f"Its last message: {last}"
            )

    @contextmanager
    def _started(self, side: str, *arguments: str | Path) -> Iterator["subprocess.Popen[bytes]"]:
        command = [sys.executable, "-P", "-m", "hushbeat.demo.tethered", *arguments]
        for option, kind in (("--key", "key"), ("--share-log", "log"), ("--share-store", "db")):
            command += [option, self._path(side, kind)]
        environment = {**os.environ, "TMPDIR": str(self._place)}
        with (
            self._path(side, "txt").open("wb") as output,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment
            ) as process,
        ):
            try:
                yield process
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_STOP_SECONDS)
                process.kill()

    def _output(self, side: str) -> str:
        return self._path(side, "txt").read_text(encoding="utf-8", errors="replace")

    def _path(self, side: str, kind: str) -> Path:
        return self._place / f"{side}.{kind}"


def _is_all_released(log: Path, store: Path) -> bool:
    state = open_log(str(log), None).state()
    with Store(store) as opened:
        reached = min(opened.progress().next_span.values(), default=0)
    return state is not None and state.sealed_until is not None and reached >= state.sealed_until
