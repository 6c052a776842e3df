"""Prio3's speed on an 18-bucket histogram, beside the Rust crate `prio`, in CPU time.

    python benchmarks/prio3.py [--reports 20000]

Verification is both aggregators' work, from encoded reports to encoded output shares. Each rate is
the best of five rounds. Needs `cargo`. Prints a Markdown table, and exits 1 below the target.
"""

import argparse
import resource
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from hushbeat_privacy import randomness
from hushbeat_privacy.prio3 import Histogram, Prio3, totals
from support.prio_peer import Peer
from support.prio_reports import CTX, KEY, verify

BUCKETS, LEAST_RATIO, ROUNDS = 18, 0.2, 5
PEER_PASSES, SINGLES, SUMMED_ROWS, GROUPS = 3, 200, 1_000_000, 64


def cpu_seconds(work, who=resource.RUSAGE_SELF):
    def used():
        usage = resource.getrusage(who)
        return usage.ru_utime + usage.ru_stime

    def once():
        before = used()
        work()
        return used() - before

    return min(once() for _ in range(ROUNDS))


def verified(vdaf, nonces, shares):
    _, _, (leader, helper) = verify(vdaf, nonces, shares)
    assert (leader.accepted & helper.accepted).all()
    return leader.shares


def peer_rate(circuit, nonces, shares):
    """Without the time that the peer takes to start and to read its input."""
    peer = Peer(circuit, CTX, KEY)

    def seconds(passes):
        def work():
            assert peer.count_accepted(nonces, shares, passes) == passes * len(nonces)

        return cpu_seconds(work, resource.RUSAGE_CHILDREN)

    return PEER_PASSES * len(nonces) / (seconds(PEER_PASSES) - seconds(0))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--reports", type=int, default=20_000)
    count = parser.parse_args().reports

    vdaf = Prio3(Histogram(BUCKETS))
    buckets, nonces = randomness.below(BUCKETS, count), randomness.nonces(count)
    shares = vdaf.shard(CTX, buckets, nonces)
    outputs = np.resize(verified(vdaf, nonces, shares), (SUMMED_ROWS, vdaf.sizes.output_share))
    groups = randomness.below(GROUPS, SUMMED_ROWS)

    def shard_singly():
        for _ in range(SINGLES):
            vdaf.shard(CTX, buckets[:1], nonces[:1])

    theirs = peer_rate(vdaf.circuit, nonces, shares)
    ours = count / cpu_seconds(lambda: verified(vdaf, nonces, shares))
    rates = {
        "verification, `prio`": theirs,
        "verification": ours,
        "sharding, in a batch": count / cpu_seconds(lambda: vdaf.shard(CTX, buckets, nonces)),
        "sharding, one at a time": SINGLES / cpu_seconds(shard_singly),
        f"summing output shares in {GROUPS} groups": SUMMED_ROWS
        / cpu_seconds(lambda: totals.sum_by_group(vdaf.field, outputs, groups, GROUPS)),
    }
    print("| step | reports a CPU second |\n|---|--:|")
    for step, rate in rates.items():
        print(f"| {step} | {round(rate, -2):,.0f} |")
    print(f"\nVerification runs at {ours / theirs:.2f}× `prio`; the target is {LEAST_RATIO}×.")
    return int(ours / theirs < LEAST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
