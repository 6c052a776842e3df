"""A deployment under test: a plan, a store, a log, and a fleet that the test moves on by hand."""

import time
from collections import defaultdict

import hushbeat
from hushbeat_core.times import format_time
from hushbeat_device_sim.delivery import Network
from hushbeat_device_sim.fleet import Fleet
from hushbeat_device_sim.people import populate
from hushbeat_device_sim.simulation import Simulation
from hushbeat_releases.store import Store
from hushbeat_transport.address import open_log
from support.plans import DAY_ONE, EXACT, write_plan

HOUR = 3600
# A narrow range keeps the exact plan's nodes small. The last revision takes in every late report.
_SHARED = {"heart_rate__range_bpm": [70, 80], "time__period": "4h"}
REPLAY = {**_SHARED, **EXACT, "time__window": "1h", "time__revisions": ["2h", "72h"]}
NOISY = {**REPLAY, "release__epsilon_per_period": 0.1}
# Each revision adds steps to the pipeline, which take longer to build than to run.
BRIEF = {**REPLAY, "time__revisions": ["72h"]}
BRIEF_NOISY = {**NOISY, "time__revisions": ["72h"]}
LIVE = {**_SHARED, **EXACT, "time__window": "2s", "time__period": "10s", "time__grace": "1s"}


class Trial:
    def __init__(self, folder, log=None, store=None, plan=REPLAY):
        """`plan` is a set of changes for `write_plan`, or another trial's plan file."""
        folder.mkdir(exist_ok=True)
        self.plan = write_plan(folder / "plan.toml", **plan) if isinstance(plan, dict) else plan
        self.log, self.store = str(log or folder / "log"), str(store or folder / "store.db")
        self.lock = hushbeat.init(self.plan, self.store)
        self._next_look = 0.0

    def live_run(self, *more):
        return ["run", self.plan, "--log", self.log, "--store", self.store, *more]

    def replay_run(self, *more, until_hour=None):
        until = [] if until_hour is None else ["--until", format_time(DAY_ONE + until_hour * HOUR)]
        return self.live_run("--replay", "--since", format_time(DAY_ONE), *until, *more)

    def progress(self):
        with Store(self.store) as store:
            return store.progress()

    def released_until(self):
        """The end of the newest window, or 0. Paced, or a wait would take half a core."""
        time.sleep(max(0, self._next_look - time.monotonic()))
        progress = self.progress()
        self._next_look = time.monotonic() + 0.2
        end = progress.next_span.get((0, 0), 0)
        return 0 if end == progress.since else end

    def has_released(self, hours):
        return lambda: self.released_until() >= DAY_ONE + hours * HOUR

    def nodes(self):
        with Store(self.store) as store:
            levels = [
                (stream, store.nodes(stream, level, 0, 2**32))
                for stream in store.progress().next_span
                for level in range(len(self.lock.noise_scales[stream[0]]))
            ]
        return {
            (stream, level.level, start): tuple(sums)
            for stream, level in levels
            for start, sums in zip(level.span_starts.tolist(), level.sums.tolist(), strict=True)
        }

    def counts(self):
        """The released number of reports, by cohort and window."""
        return {
            (row["cohort"], int(row["window_start"].timestamp())): row["value"]
            for row in hushbeat.read_releases(self.store).to_pylist()
            if row["statistic"] == "reports"
        }


class _Tee:
    def __init__(self, writers):
        self._writers = writers

    def __getattr__(self, method):
        return lambda *arguments: [getattr(w, method)(*arguments) for w in self._writers]


class PastFleet:
    """Writes the same records, late, repeated and corrupt ones among them, to each trial's log."""

    def __init__(self, *trials, devices=2000):
        lock, logs = trials[0].lock, [open_log(trial.log) for trial in trials]
        for log in logs:
            log.prepare(replay=True, keep_seconds=0)
        self._writer, self._truth = _Tee([log.writer() for log in logs]), []
        fleet = Fleet(lock, populate(lock.plan.cohorts, devices, start=DAY_ONE, seed=1))
        network = Network(late=0.2, duplicates=0.1, corrupt=0.02, pack=10)
        self._simulation = Simulation(fleet, self._writer, DAY_ONE, network, self._truth.extend)

    def advance(self, hours):
        """Afterwards, the windows that end by `hours` - 1 are due."""
        self._simulation.advance(DAY_ONE + hours * HOUR)

    def finish(self, hours):
        self.advance(hours)
        self._simulation.seal()
        self._writer.close()

    def counts(self):
        counts = defaultdict(int)
        for row in self._truth:
            if row.statistic == "reports":
                counts[row.cohort, row.window_start] += row.value
        assert sum(counts.values()) > 0
        return dict(counts)
