"""What becomes of good, bad and repeated reports, between a real leader and a helper process."""

from dataclasses import replace

import numpy as np
import pytest

from hushbeat_pipelines import metrics
from hushbeat_privacy.prio3 import Prio3, Role
from hushbeat_privacy.secure.layout import SealedReports, context_of
from hushbeat_privacy.secure.sealing import seal
from hushbeat_privacy.secure.shares import vdaf_of
from hushbeat_transport.address import open_log
from support.deployments import GRACE, REVISION
from support.prio_reports import unchecked

pytestmark = pytest.mark.slow

BUCKETS = 12
MEASUREMENT, PROOF = 0, 16 * BUCKETS  # bytes of the leader's share


def forged(turn, vectors):
    """Reports with honest seals and proofs, on any vectors."""
    lock, metadata = turn.trial.lock, turn.sealed([0] * len(vectors)).metadata
    cheat = Prio3(unchecked(vdaf_of(lock.questions[0]).circuit))
    padded = np.array([[*vector, *[0] * (BUCKETS - len(vector))] for vector in vectors])
    shares = cheat.shard(context_of(lock.digest, 0), padded, metadata.nonces)
    metadata = replace(metadata, public_shares=shares.public)
    helper_seals = seal(lock, 0, Role.HELPER, metadata, shares.helper)
    leader_seals = seal(lock, 0, Role.LEADER, metadata, shares.leader)
    return turn.trial.encoded(SealedReports(metadata, helper_seals, leader_seals))


def reasons(turn):
    """Why each of this turn's dead letters was set aside, in the log's order."""
    letters = open_log(turn.trial.log).rejections()
    own = [letter for letter in letters if letter.arrival_ms >= 1000 * turn.start]
    return [one.reason for one in sorted(own, key=lambda one: (one.offset, one.byte))]


def test_an_out_of_range_or_many_hot_value_is_rejected_and_costs_no_other_report(turn):
    invalid = [[1, 1], [1] * BUCKETS, [0], [2], [10**9], [2, -1], [-1]]
    first, last = turn.reports([3, 4])
    turn.send(901, b"".join([first, *forged(turn, [*invalid, [0, 1]]), last]))
    assert turn.run() == {"counted": 3, "rejected": len(invalid)}
    assert turn.histogram() == {1: 1, 3: 1, 4: 1}
    assert reasons(turn) == ["bad-proof"] * len(invalid)


def test_a_report_sent_twice_with_different_shares_for_the_leader_costs_no_other(turn):
    pairs = {}
    for symbol, byte in enumerate([MEASUREMENT, MEASUREMENT, PROOF, PROOF]):
        real = turn.sealed([symbol])
        twin = turn.resealed(Role.LEADER, real, flip=byte)
        pairs[symbol] = [turn.trial.encoded(one)[0] for one in (real, twin)]
    turn.send(901, *pairs[0], *pairs[1][::-1], *pairs[2], pairs[3][1], *turn.reports([7, 7]))
    assert turn.run(902) == {"rejected": 4}  # batches of one run reach the helper in any order
    turn.send(900 + GRACE, pairs[3][0])
    assert turn.run() == {"counted": 5, "rejected": 1}
    # Only its own device can spoil a report, by sending a false proof first.
    assert turn.histogram() == {0: 1, 1: 1, 2: 1, 7: 2}
    assert turn.histogram(revision=1) == {}
    assert reasons(turn) == ["bad-proof", "bad-proof", "conflicting", "bad-proof", "conflicting"]


def test_a_twin_from_someone_who_saw_the_report_does_not_push_it_out(turn):
    real, lock = turn.sealed([5]), turn.trial.lock
    twins = []
    for role in Role:
        made_up = turn.opened(role, turn.sealed([0]))
        seals = seal(lock, 0, role, real.metadata, made_up)
        twins += [replace(real, **{f"{role.name.lower()}_seals": s}) for s in (seals, 0 * seals)]
    turn.send(901, *(turn.trial.encoded(one)[0] for one in (*twins, real)))
    assert turn.run() == {"counted": 1, "rejected": 4}
    assert turn.histogram() == {5: 1}
    assert reasons(turn) == ["bad-proof", "bad-seal"] * 2


def test_a_side_that_reseals_its_own_share_has_only_made_a_copy(turn):
    """Else it could have one reading counted many times, under the noise that hides one."""
    real = turn.sealed([5])
    copies = [turn.trial.encoded(turn.resealed(role, real))[0] for role in [*Role] * 4]
    turn.send(901, *turn.trial.encoded(real), *copies[:4])
    turn.send(900 + GRACE, *copies[4:])
    assert turn.run() == {"counted": 1, "duplicate": 8}
    assert (turn.histogram(), turn.histogram(revision=1)) == ({5: 1}, {})


def test_a_report_counts_once_in_the_revision_of_its_first_arrival_across_restarts(turn):
    prompt, late = turn.reports([0, 1, 1], cohort=1), turn.reports([2], cohort=1)
    turn.send(900 + GRACE - 0.001, *prompt, b"".join(prompt))
    turn.send(900 + GRACE, *prompt, *late)
    assert turn.run(900 + GRACE) == {"counted": 3, "duplicate": 3}
    turn.send(901, *late, *turn.reports([3], cohort=1))  # behind the watermark
    turn.send(900 + REVISION, *late, *turn.reports([4], cohort=1))
    assert turn.run()["too_late"] == 2
    assert turn.histogram(cohort=1) == {0: 1, 1: 2}
    assert turn.histogram(cohort=1, revision=1) == {2: 1, 3: 1}
    assert turn.histogram() == {}


def test_each_bad_record_is_counted_and_set_aside_and_stops_nothing(turn):
    (report,), read = turn.reports([6]), metrics.REGISTRY.get_sample_value
    bad = [
        ("truncated", report[:300]),
        ("foreign", report[:-8] + b"otherone"),
        ("future-dated", turn.reports([0], window=3)[0]),
        ("out-of-alphabet", turn.reports([0], cohort=2)[0]),
        ("bad-seal", report[:3] + b"\x01" + report[4:]),  # moved to the other cohort
    ]
    turn.send(901, *(value for _, value in bad), report)
    turn.send(1801, report[:-9] + bytes([report[-9] ^ 1]) + report[-8:])
    turn.send(1801, turn.reports([0], window=1)[0][:200].ljust(len(report) - 8) + report[-8:])
    before = read("hushbeat_reports_read_total")
    assert turn.run() == {"counted": 1, "rejected": len(bad) + 2}
    assert read("hushbeat_reports_read_total") - before == 1 + len(bad) + 2
    assert reasons(turn) == [reason for reason, _ in bad] + ["bad-seal"] * 2
    assert turn.histogram() == {6: 1}
