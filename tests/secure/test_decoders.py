"""Damaged input to every decoder of secure aggregation: it is refused, or it is well formed."""

import json
from contextlib import suppress

import numpy as np
import pytest

import hushbeat
from hushbeat_privacy.prio3 import Role
from hushbeat_privacy.secure.aggregators import read_public_key, spell_public_key
from hushbeat_privacy.secure.layout import SealedReports
from hushbeat_privacy.secure.sealing import seal, seal_symbols, unseal
from hushbeat_privacy.secure.shares import vdaf_of
from hushbeat_privacy.secure.verification import Verdict, Verifier
from hushbeat_schemas.key_files import load_key
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.reports import ReportCodec
from hushbeat_schemas.v2 import helper as wire
from support.secure import HELPER_KEY, KEYS, LEADER_KEY, damaged, secure_lock


class Pair:
    """Both sides' verification in one process, through the wire formats."""

    def __init__(self):
        self.lock = lock = secure_lock()
        self.sizes = vdaf_of(lock.questions[0]).sizes
        self.leader = Verifier(lock, Role.LEADER, LEADER_KEY)
        self.helper = Verifier(lock, Role.HELPER, HELPER_KEY)

    def sealed(self, count):
        return seal_symbols(self.lock, 0, np.zeros(count, int), 7, np.zeros((count, 1), np.uint8))

    def answer(self, body):
        request, _ = wire.read_request(self.sizes, body)
        response, self.helped = self.helper.help(0, request, lambda rows, *_: np.zeros(len(rows)))
        return wire.write_response(self.sizes, response)

    def verify(self, sealed, answer=None):
        def ask(rows, request):
            self.asked = wire.write_request(self.sizes, request, np.zeros(len(rows), int))
            self.answered = answer or self.answer(self.asked)
            return wire.read_response(self.sizes, self.answered, len(rows))

        return self.leader.lead(0, sealed, ask)


@pytest.fixture(scope="module")
def pair():
    return Pair()


def test_a_damaged_report_is_never_accepted_and_costs_no_other(pair):
    codec, sealed = ReportCodec.of(pair.lock), pair.sealed(2)
    report, other = codec.encode(np.zeros(2, int), 0, 7, sealed.metadata.nonces, sealed.payloads)
    copies = [copy for copy in damaged(report.tobytes(), 600) if report.tobytes() not in copy]
    found = codec.unpack([*copies, other.tobytes()]).reports
    found = found.take(np.flatnonzero(found.questions == 0))
    assert len(found) > 200
    parsed = SealedReports.parse(
        pair.sizes, found.cohorts, found.windows, found.nonces, found.payloads
    )
    verified = pair.verify(parsed)
    (accepted,) = verified.accepted
    assert np.array_equal(found.rows[accepted], other)
    assert np.array_equal(verified.identities, pair.helped.identities)


@pytest.mark.parametrize("role", Role)
def test_a_damaged_share_under_a_good_seal_is_accepted_by_neither_side(pair, role):
    sealed, name = pair.sealed(1), f"{role.name.lower()}_seals"
    key = (LEADER_KEY, HELPER_KEY)[role]
    share = unseal(pair.lock, 0, role, key, sealed.metadata, getattr(sealed, name))[1].tobytes()
    copies = [copy for copy in damaged(share, 300) if len(copy) == len(share)]
    first = np.zeros(len(copies), int)
    metadata = sealed.metadata.take(first)
    shares = np.frombuffer(b"".join(copies), np.uint8).reshape(len(copies), -1)
    seals = {"helper_seals": sealed.helper_seals[first], "leader_seals": sealed.leader_seals[first]}
    seals[name] = seal(pair.lock, 0, role, metadata, shares)
    assert set(pair.verify(SealedReports(metadata, **seals)).verdicts) == {Verdict.BAD_PROOF}
    assert not len(pair.helped.shares)


def test_a_batch_with_nothing_to_ask_is_no_error(pair):
    sealed = pair.sealed(3)
    broken = SealedReports(sealed.metadata, sealed.helper_seals, 0 * sealed.leader_seals)
    assert pair.verify(broken).verdicts.tolist() == [Verdict.BAD_SEAL] * 3


def test_a_damaged_request_or_answer_gives_no_other_share(pair):
    sealed = pair.sealed(2)
    verified = pair.verify(sealed)
    asked, answered, helped = pair.asked, pair.answered, pair.helped
    for body in damaged(asked, 60):
        with suppress(ValueError):
            pair.answer(body)
            assert {row.tobytes() for row in pair.helped.shares} <= set(map(bytes, helped.shares))
    for body in filter(None, damaged(answered, 60)):
        with suppress(ValueError):
            shares = pair.verify(sealed, body).shares
            assert set(map(bytes, shares)) < set(map(bytes, verified.shares))


def test_damaged_nodes_never_agree(pair):
    aggregator = pair.lock.shares.questions[0].aggregator
    nodes, high_and_tags = np.zeros((1, aggregator.width), np.int64), 0
    for body in damaged(nodes.tobytes(), 300):
        if len(body) == nodes.nbytes:
            theirs = np.frombuffer(body, "<i8").reshape(1, -1)
            sums, agreed = aggregator.combine(nodes, theirs)
            # A small change to a sum is one that noise could have made. Nothing can tell those.
            beyond = theirs[0, 1::2].any() or theirs[0, -4:].any() or (theirs < 0).any()
            assert agreed[0] != beyond
            assert beyond or np.array_equal(sums, theirs[:, :-4:2])
            high_and_tags += beyond
    assert high_and_tags > 50


@pytest.mark.parametrize(
    "message",
    [
        mark := wire.Mark(clock_ms=1_772_323_200_000, sealed_until=1_772_323_200),
        wire.HelperState(
            store_id="0" * 32,
            mark=mark,
            replay=True,
            since=5,
            stop=None,
            series=(wire.SeriesState(question=0, revision=1, next_span=9, gaps=((1, 2),)),),
        ),
    ],
    ids=["mark", "state"],
)
def test_a_damaged_message_is_refused_or_in_range(message):
    kind, refused = type(message), 0
    for body in [*damaged(message.model_dump_json().encode(), 500), b"[" * 100_000]:
        try:
            read = kind.model_validate_json(body)
        except ValueError:
            refused += 1
        else:
            assert kind.model_validate_json(read.model_dump_json()) == read
    assert refused > 400


def test_a_damaged_key_file_is_refused_without_being_repeated(tmp_path):
    public = hushbeat.keygen(path := tmp_path / "own.key")
    text, secret = path.read_bytes(), load_key(path).reveal().removeprefix("HUSHBEAT-SECRET-")
    pieces, refusals = {secret[at : at + 8] for at in range(len(secret) - 8)}, []
    for data in [*damaged(text, 150), b"", text * 2, text * 100]:
        path.write_bytes(data)
        try:
            load_key(path)
        except hushbeat.UserError as error:
            refusals.append(str(error))
    assert len(refusals) > 50
    assert not [piece for piece in pieces if piece in " ".join(refusals)]
    path.write_bytes(text.decode().replace("\n", "\r\n").encode("utf-16"))
    assert load_key(path).public == public


def test_a_damaged_public_key_is_refused_or_has_one_spelling():
    for data in damaged(KEYS["leader_key"].encode(), 500):
        with suppress(ValueError):
            text = data.decode("latin-1")
            assert spell_public_key(b"".join(read_public_key(text))) == text
    with pytest.raises(ValueError, match="no public key") as refusal:
        read_public_key(LEADER_KEY.reveal())
    assert LEADER_KEY.reveal()[16:30] not in str(refusal.value)


def test_a_key_of_small_order_is_refused():
    """Anyone could open a seal to it, and work out the verification key."""
    lock = secure_lock(secure={**KEYS, "helper_key": spell_public_key(bytes(64))})
    with pytest.raises(hushbeat.UserError, match="helper key is unusable"):
        Verifier(lock, Role.LEADER, LEADER_KEY)
    with pytest.raises(hushbeat.UserError, match="helper key is unusable"):
        seal_symbols(lock, 0, np.zeros(1, int), 7, np.zeros((1, 1), np.uint8))


@pytest.mark.parametrize("of_shares", [False, True])
def test_a_damaged_lock_is_refused(pair, of_shares):
    lock = pair.lock.shares if of_shares else pair.lock
    for data in damaged(lock.text.encode(), 200):
        with suppress(hushbeat.UserError):
            assert json.loads(Lock(data).text) == json.loads(lock.text)
