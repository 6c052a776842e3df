"""Secure aggregation under test: keys, a tiny plan, a helper process and its leader.

trial = SecureTrial(tmp_path)
trial.send(901, *trial.reports([0, 0, 3]))   # or `PastFleet(trial)`, or `hushbeat.simulate`
trial.seal()
with trial.helper():
    trial.run()                              # or `run_to_end(trial.replay_run())`
"""

import re
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

import hushbeat
from hushbeat_core.times import format_time
from hushbeat_pipelines import metrics
from hushbeat_privacy.prio3 import FIELD128
from hushbeat_privacy.secure.keys import SecretKey
from hushbeat_privacy.secure.sealing import seal, seal_symbols, unseal
from hushbeat_releases.store import Store
from hushbeat_schemas.key_files import load_key
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.address import open_log
from support.crashing import Forked
from support.deployments import SMALL, Deployment
from support.kafka import make_certificate
from support.plans import DAY_ONE, make_lock, write_plan
from support.trials import HOUR, Trial

# Changes for `write_plan`: periods of four 15-minute windows, two revisions, and no local table.
SECURE = {**SMALL, "version": 2, "expected_devices": 1000, "device": {"reports_per_period": 1}}
EXACT_SECURE = {**SECURE, "release__epsilon_per_period": 10_000}
LEADER_KEY, HELPER_KEY = SecretKey.generate(), SecretKey.generate()
KEYS = {"leader_key": LEADER_KEY.public, "helper_key": HELPER_KEY.public}


def secure_lock(**changes):
    """A lock under `KEYS`, with no files."""
    return make_lock(**_with({**SECURE, "secure": KEYS}, **changes))


def make_keys(folder):
    """Writes leader.key and helper.key, and returns the plan's `[secure]` table."""
    return {f"{side}_key": hushbeat.keygen(folder / f"{side}.key") for side in ("leader", "helper")}


def _with(plan, **changes):
    """A copy whose tables `plan_document` may change."""
    merged = {**plan, **changes}
    return {key: dict(value) if isinstance(value, dict) else value for key, value in merged.items()}


@contextmanager
def running_helper(*command):
    """The process of a `helper` command once it is ready, and its address."""
    with Forked(*command) as process:
        address = re.compile(r"^(https?://\S+)/$", re.MULTILINE)
        yield process, process.wait_for(lambda: address.search(process.output), "its address")[1]


class SecureTrial(Trial):
    """Both sides' files in one folder. `places` moves any log or store, by its attribute's name."""

    def __init__(self, folder, plan=EXACT_SECURE, *, tls=False, after=None, at=None, **places):
        """With `after` and `at`, each store succeeds that trial's, under new keys."""
        folder.mkdir(exist_ok=True)
        written = write_plan(folder / "plan.toml", **_with(plan, secure=make_keys(folder)))
        if after:
            hushbeat.init(written, folder / "store.db", after=after.store, at=at)
            for name in ("leader_store", "helper_store"):
                hushbeat.init(
                    written, folder / name, after=getattr(after, name), at=at, shares=True
                )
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
        with running_helper(*self.helper_command(*more, replay=replay)) as (process, self.url):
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

    def histogram(self, window=0, revision=0, cohort=0):
        """The symbols released for a window under EXACT_SECURE, and how many there are of each."""
        start = DAY_ONE + window * self.lock.plan.time.window
        sums = np.reshape(self.nodes()[(0, revision), 0, start], (len(self.lock.plan.cohorts), -1))
        return {symbol: count for symbol, count in enumerate(sums[cohort].tolist()) if count}

    @property
    def writer(self):
        if self._writer is None:
            log = open_log(self.log)
            log.prepare(replay=True, keep_seconds=0)
            self._writer = log.writer()
        return self._writer

    send, mark, seal = Deployment.send, Deployment.mark, Deployment.seal


class Turn:
    """Three hours of a trial that tests share. Windows and seconds count from their start."""

    def __init__(self, trial, number):
        self.trial, self._second, self._window = trial, number * 3 * HOUR, number * 12
        self.start = DAY_ONE + self._second

    def sealed(self, symbols, window=0, cohort=0):
        return self.trial.sealed(symbols, self._window + window, cohort)

    def reports(self, symbols, window=0, cohort=0):
        return self.trial.encoded(self.sealed(symbols, window, cohort))

    def send(self, second, *values):
        self.trial.send(self._second + second, *values)

    def run(self, second=3 * HOUR):
        self.trial.mark(self._second + second)
        return self.trial.run(until=self._second + second)

    def histogram(self, window=0, revision=0, cohort=0):
        return self.trial.histogram(self._window + window, revision, cohort)

    def opened(self, role, sealed):
        """One side's input shares."""
        seals, trial = (sealed.leader_seals, sealed.helper_seals)[role], self.trial
        return unseal(trial.lock, 0, role, trial.key(role), sealed.metadata, seals)[1].copy()

    def resealed(self, role, sealed, flip=None):
        """The reports with a new seal on one side's share. `flip` names a byte of it to change."""
        shares = self.opened(role, sealed)
        if flip is not None:
            shares[:, flip] ^= 1
        seals = seal(self.trial.lock, 0, role, sealed.metadata, shares)
        return replace(sealed, **{f"{role.name.lower()}_seals": seals})


def share_nodes(address, series=(0, 0), level=0, since=0):
    """A share store's nodes as signed integers, by span, cohort and feature.

    The last two features are the number of reports and their checksum.
    """
    with Store(address) as store:
        sums, cohorts = store.nodes(series, level, since, 2**32).sums, len(store.lock.plan.cohorts)
    return signed_elements(sums).reshape(len(sums), cohorts, -1)


def signed_elements(numbers):
    low, high = np.asarray(numbers).view("<u8").reshape(-1, 2).astype(object).T
    half = FIELD128.modulus // 2
    return (low + (high << 64) + half) % FIELD128.modulus - half


def damaged(data, count, seed=0):
    """Copies of some bytes, each cut short, lengthened, or with a stretch changed or removed."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        at, length = int(random.integers(len(data))), int(random.choice([1, 1, 2, 16, 40]))
        head, tail = data[:at], data[at + length :]
        length = len(data) - len(head) - len(tail)
        copy = [
            head,
            head + tail,
            data + random.bytes(length),
            head + bytes([data[at] ^ 1 << random.integers(8)]) + data[at + 1 :],
            *(head + own + tail for own in (random.bytes(length), bytes(length), b"\xff" * length)),
        ][random.integers(7)]
        if copy != data:
            yield copy
