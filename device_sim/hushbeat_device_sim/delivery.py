"""The way from simulated devices to the log: late syncs, repeats, damage and gateways."""

import heapq
import itertools
from dataclasses import dataclass

import numpy as np

from hushbeat_core.arrays import Bytes, Floats, Ints
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY
from hushbeat_device_sim.damage import KINDS, damaged
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import MAX_RECORD_BYTES

MAX_PACK = 10_000
_LATE_SECONDS = (180, DAY)


@dataclass(frozen=True)
class Network:
    """The shares of reports that sync late, come twice, or get a damaged copy.

    `pack` is the most reports that a gateway puts in one record, if so many fit.
    """

    late: float = 0.0
    duplicates: float = 0.0
    corrupt: float = 0.0
    pack: int = 1

    def __post_init__(self) -> None:
        for name in ("late", "duplicates", "corrupt"):
            if not 0 <= getattr(self, name) <= 1:
                raise UserError(f"--{name} is a share. Give one from 0 to 1, such as 0.1.")
        if not 1 <= self.pack <= MAX_PACK:
            raise UserError(f"--pack is out of range. Give 1 to {MAX_PACK:,} reports a record.")


class Courier:
    """Holds reports until they arrive. Its randomness is the network's, and protects nobody."""

    def __init__(self, lock: Lock, network: Network) -> None:
        self._lock, self._network = lock, network
        self._random = np.random.default_rng()
        self._serial = itertools.count()
        self._waiting: list[tuple[int, int, Ints, Bytes]] = []

    def post(self, reports: Bytes, ready: int, delays: Floats) -> None:
        seconds = delays + self._lateness(len(reports), self._network.late)
        again = self._pick(len(reports), self._network.duplicates)
        seconds = np.r_[seconds, seconds[again] + self._lateness(len(again), 0.5)]
        order = np.argsort(seconds)
        arrivals = (1000 * (ready + seconds[order])).astype(np.int64)
        self._hold(arrivals, reports.take(np.r_[np.arange(len(reports)), again][order], axis=0))

    def collect(self, before_ms: int) -> tuple[list[bytes], list[int]]:
        """Records of what arrives before that time, in order, and their arrival times."""
        due = []
        while self._waiting and self._waiting[0][0] < before_ms:
            _, _, arrivals, reports = heapq.heappop(self._waiting)
            cut = np.searchsorted(arrivals, before_ms)
            due.append((arrivals[:cut], reports[:cut]))
            self._hold(arrivals[cut:].copy(), reports[cut:].copy())
        if not due:
            return [], []
        arrivals, reports = (np.concatenate(parts) for parts in zip(*due, strict=True))
        if len(due) > 1:
            order = np.argsort(arrivals, kind="stable")
            arrivals, reports = arrivals[order], reports.take(order, axis=0)
        return self._records(arrivals, reports)

    def _lateness(self, count: int, late_share: float) -> Floats:
        seconds = self._random.random(count) * min(self._lock.plan.time.grace / 5, 30)
        late = self._pick(count, late_share)
        least, most = np.log(_LATE_SECONDS)
        seconds[late] = np.exp(self._random.uniform(least, most, len(late)))
        return seconds

    def _pick(self, count: int, share: float) -> Ints:
        return np.flatnonzero(self._random.random(count if share else 0) < share)

    def _hold(self, arrivals: Ints, reports: Bytes) -> None:
        if len(arrivals):
            heapq.heappush(self._waiting, (int(arrivals[0]), next(self._serial), arrivals, reports))

    def _records(self, arrivals: Ints, reports: Bytes) -> tuple[list[bytes], list[int]]:
        # A pack arrives with its last report, and a gateway sends what it has before a deadline.
        time, size = self._lock.plan.time, reports.shape[1]
        pack = min(self._network.pack, MAX_RECORD_BYTES // size)
        room_for_damage = 1 < pack <= min(MAX_PACK // 2, MAX_RECORD_BYTES // (2 * size + 2))
        seconds = arrivals // 1000
        phases = {(time.origin + delay) % time.window for delay in time.delays}
        stretch = sum((seconds - phase) // time.window for phase in phases)
        edges = [0, *(np.flatnonzero(np.diff(stretch)) + 1).tolist(), len(arrivals)]
        starts = [np.arange(first, end, pack) for first, end in itertools.pairwise(edges)]
        bounds = np.concatenate([*starts, [len(arrivals)]])
        joined = reports.tobytes()
        values = [joined[a:b] for a, b in itertools.pairwise((bounds * size).tolist())]
        times = arrivals[bounds[1:] - 1].tolist()
        broken = self._pick(len(reports), self._network.corrupt)
        extra = []
        for index in broken[::-1].tolist():
            kind = KINDS[self._random.integers(len(KINDS))]
            piece = damaged(reports[index].tobytes(), kind, self._lock, self._random)
            record = int(np.searchsorted(bounds, index, side="right")) - 1
            if room_for_damage:
                at = (index - bounds[record]) * size
                values[record] = values[record][:at] + piece + values[record][at:]
            else:
                extra.append((times[record], piece))
        if extra:
            merged = sorted([*zip(times, values, strict=True), *extra], key=lambda pair: pair[0])
            return [value for _, value in merged], [time for time, _ in merged]
        return values, times
