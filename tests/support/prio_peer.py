"""The Rust crate `prio`, as another implementation of Prio3 to exchange reports with."""

import os
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from hushbeat_privacy.prio3 import Shares
from support.peers import build_crate

_CRATE = Path(__file__).with_name("prio_peer_crate")
_PARAMETERS = ("length", "max_measurement", "max_weight", "chunk_length")


@cache
def build_peer():
    return build_crate(_CRATE, "release")


class Peer:
    def __init__(self, circuit, ctx, verify_key):
        parameters = [str(getattr(circuit, name)) for name in _PARAMETERS if hasattr(circuit, name)]
        self._program = build_peer()
        self._arguments = [ctx.hex(), verify_key.hex(), type(circuit).__name__, *parameters]

    def shard(self, measurements, nonces):
        values = np.reshape(measurements, (len(nonces), -1))
        lines = [
            ",".join([nonce.tobytes().hex(), *map(str, row)])
            for nonce, row in zip(nonces, values, strict=True)
        ]
        columns = zip(*map(_fields, self._run("shard", lines)), strict=True)
        return Shares(*(np.array([list(cell) for cell in column], np.uint8) for column in columns))

    def verify(self, nonces, shares):
        """For each report: both verifier shares, the message and both output shares; or None."""
        lines = self._run("verify", _reports(nonces, shares))
        return [None if line == "rejected" else _fields(line) for line in lines]

    def count_accepted(self, nonces, shares, passes):
        """Verifies each report so many times, and prints nothing but the count."""
        return int(self._run("count", _reports(nonces, shares), passes)[0])

    def _run(self, action, lines, passes=1):
        done = subprocess.run(
            [self._program, action, *self._arguments],
            input="\n".join(lines),
            env={**os.environ, "PASSES": str(passes)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()


def _reports(nonces, shares):
    reports = zip(nonces, shares.public, shares.leader, shares.helper, strict=True)
    return [",".join(field.tobytes().hex() for field in report) for report in reports]


def _fields(line):
    return [bytes.fromhex(field) for field in line.split(",")]


if __name__ == "__main__":
    print(build_peer())
