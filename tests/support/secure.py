"""Secure aggregation under test: keys, a tiny plan, a helper process and its leader.

trial = SecureTrial(tmp_path)
trial.send(901, *trial.reports([0, 0, 3]))   # or `PastFleet(trial)`, or `hushbeat.simulate`
trial.seal()
with trial.helper():
    trial.run()                              # or `run_to_end(trial.replay_run())`
"""

import re
from contextlib import contextmanager

import numpy as np

import hushbeat
from hushbeat_core.times import format_time
from hushbeat_pipelines import metrics
from hushbeat_privacy.secure.keys import SecretKey
from hushbeat_privacy.secure.sealing import seal_symbols
from hushbeat_schemas.key_files import load_key
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.address import open_log
from support.crashing import Forked
from support.deployments import SMALL, Deployment
from support.kafka import make_certificate
from support.plans import DAY_ONE, make_lock, write_plan
from support.trials import Trial

# Changes for `write_plan`: periods of four 15-minute windows, two revisions, and no local table.
SECURE = {**SMALL, "version": 2, "expected_devices": 1000, "device": {"reports_per_period": 1}}
EXACT_SECURE = {**SECURE, "release__epsilon_per_period": 10_000}
LEADER_KEY, HELPER_KEY = SecretKey.generate(), SecretKey.generate()
KEYS = {"leader_key": LEADER_KEY.public, "helper_key": HELPER_KEY.public}


def secure_lock(**changes):
    """A lock under `KEYS`, with no files."""
    return make_lock(**_with(SECURE, secure=KEYS, **changes))


def make_keys(folder):
    """Writes leader.key and helper.key, and returns the plan's `[secure]` table."""
    return {f"{side}_key": hushbeat.keygen(folder / f"{side}.key") for side in ("leader", "helper")}


def _with(plan, **changes):
    """A copy whose tables `plan_document` may change."""
    merged = {**plan, **changes}
    return {key: dict(value) if isinstance(value, dict) else value for key, value in merged.items()}


class SecureTrial(Trial):
    """Both sides' files in one folder. `places` moves any log or store, by its attribute's name."""

    def __init__(self, folder, plan=EXACT_SECURE, *, tls=False, **places):
        folder.mkdir(exist_ok=True)
        written = write_plan(folder / "plan.toml", **_with(plan, secure=make_keys(folder)))
        super().__init__(folder, places.get("log"), places.get("store"), written)
        self.folder, self.url, self._writer = folder, None, None
        self.leader_key, self.helper_key = folder / "leader.key", folder / "helper.key"
        self.leader_log, self.helper_log, self.leader_store, self.helper_store = (
            str(places.get(name, folder / name))
            for name in ("leader_log", "helper_log", "leader_store", "helper_store")
        )
        for store in (self.leader_store, self.helper_store):
            hushbeat.init(self.plan, store, shares=True)
        self.certificate = make_certificate(folder, "tls") if tls else None

    def key(self, role):
        return load_key((self.leader_key, self.helper_key)[role])

    def helper_command(self, *more, replay=True):
        """It takes a free port at first, and the same one after that."""
        port = self.url.rpartition(":")[2] if self.url else 0
        own = ["--key", self.helper_key, "--share-log", self.helper_log, "--port", port]
        if self.certificate:
            own += ["--tls-cert", self.certificate, "--tls-key", self.folder / "tls.key"]
        if replay:
            own += ["--replay", "--since", format_time(DAY_ONE)]
        return ["helper", self.plan, "--share-store", self.helper_store, *own, *more]

    @contextmanager
    def helper(self, *more, replay=True):
        """A helper process that is ready, and is killed when the block ends."""
        with Forked(*self.helper_command(*more, replay=replay)) as process:
            address = re.compile(r"^(https?://\S+)/$", re.MULTILINE)
            self.url = process.wait_for(lambda: address.search(process.output), "its address")[1]
            yield process

    @property
    def leader(self):
        return hushbeat.Leader(
            self.leader_key, self.url, self.leader_log, self.leader_store, self.certificate
        )

    def live_run(self, *more):
        own = ["--helper", self.url, "--key", self.leader_key]
        own += ["--share-log", self.leader_log, "--share-store", self.leader_store]
        trust = ["--helper-ca", self.certificate] if self.certificate else []
        return super().live_run(*own, *trust, *more)

    def run(self, until=None, **options):
        """The leader, in this process, to a second of DAY_ONE. Returns what became of reports."""
        before = metrics.outcomes()
        own = {"log": self.log, "store": self.store, "leader": self.leader, "since": DAY_ONE}
        hushbeat.run(self.plan, until=until and DAY_ONE + until, replay=True, **own | options)
        return {key: n - before[key] for key, n in metrics.outcomes().items() if n != before[key]}

    def sealed(self, symbols, window=0, cohort=0, question=0):
        """`SealedReports`, one for each symbol. `window` counts from DAY_ONE."""
        number = DAY_ONE // self.lock.plan.time.window + window
        cohorts, column = np.full(len(symbols), cohort), np.array(symbols, np.uint8)[:, None]
        return seal_symbols(self.lock, question, cohorts, number, column)

    def encoded(self, sealed, question=0):
        """The bytes of each report, all on one window."""
        cohorts, windows, nonces, _ = vars(sealed.metadata).values()
        codec = ReportCodec.of(self.lock)
        rows = codec.encode(cohorts, question, int(windows[0]), nonces, sealed.payloads)
        return [row.tobytes() for row in rows]

    def reports(self, symbols, window=0, cohort=0, question=0):
        return self.encoded(self.sealed(symbols, window, cohort, question), question)

    @property
    def writer(self):
        if self._writer is None:
            log = open_log(self.log)
            log.prepare(replay=True, keep_seconds=0)
            self._writer = log.writer()
        return self._writer

    send, mark, seal = Deployment.send, Deployment.mark, Deployment.seal
