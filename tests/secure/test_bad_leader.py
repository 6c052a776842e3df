"""A leader that breaks the protocol, against a helper process that adds real noise."""

import json
import ssl
from contextlib import closing
from dataclasses import replace
from itertools import count
from threading import Event

import httpx
import numpy as np
import pytest

import hushbeat
from hushbeat_pipelines.secure.helper_client import HelperClient
from hushbeat_privacy.prio3 import Role
from hushbeat_privacy.secure.sealing import seal_symbols
from hushbeat_privacy.secure.shares import vdaf_of
from hushbeat_privacy.secure.verification import Response, Verdict, Verifier
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.v2 import helper as wire
from support.deployments import GRACE, REVISION
from support.processes import wait_for
from support.secure import SECURE, SecureTrial, Turn, damaged, share_nodes, signed_elements
from support.trials import HOUR

pytestmark = pytest.mark.slow

ACCEPTED, BAD_SEAL, BAD_PROOF, CONFLICTING, TOO_LATE = Verdict
PLAN = {
    **SECURE,
    "release__mechanism": "binary-tree",
    "question": [{"name": "q", "kind": "yes-no", "above_bpm": 65, "span": "window"}],
}
_TURNS = count()


class BadLeader(Turn):
    """It has the leader's key, and sends whatever a test likes. A refusal is raised at once."""

    def __init__(self, trial, number, lock=None):
        super().__init__(trial, number)
        self.lock, impatient = lock or trial.lock, Event()
        impatient.set()
        self.verifier = Verifier(self.lock, Role.LEADER, trial.key(Role.LEADER))
        token = self.verifier.secrets.token
        self.helper = HelperClient(trial.url, self.lock, token, None, impatient)
        self.http = httpx.Client(
            base_url=f"{trial.url}{wire.PREFIX}/{self.lock.fingerprint}",
            headers={"authorization": f"Bearer {token}"},
            trust_env=False,
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),  # trusts nothing, and so loads quickly
        )

    def close(self):
        self.helper.close()
        self.http.close()

    def request(self, sealed, question=0):
        """What an honest leader would ask."""
        asked = []

        def ask(rows, request):
            asked.append(request)
            return Response(np.ones(len(rows), np.uint8), np.zeros((len(rows), 32), np.uint8))

        self.verifier.lead(question, sealed, ask)
        return asked[0]

    def verify(self, request, second=901, question=0):
        arrivals_ms = np.full(len(request.metadata), 1000 * (self.start + second))
        return self.helper.verify(question, request, arrivals_ms).verdicts.tolist()

    def mark(self, second):
        """Returns once the helper has released all that is due by then."""
        self.helper.mark(wire.Mark(clock_ms=1000 * (self.start + second)))
        due = [(self.start + second - delay) // 900 * 900 for delay in (GRACE, REVISION)]

        def released():
            return all(one.next_span >= due[one.revision] for one in self.helper.state().series)

        wait_for(released, "the helper's release")

    def fetch(self, first=0, last=1, revision=0):
        span = {"start": self.start + 900 * first, "stop": self.start + 900 * last}
        return self.http.get(f"/nodes/0/{revision}", params=span)

    def sums_entered(self):
        """For each level, how many reports the helper's nodes of this turn hold, in all."""
        self.mark(3 * HOUR)
        store, every = self.trial.helper_store, [(0, 0), (0, 1), (1, 0), (1, 1)]
        return [
            sum(share_nodes(store, series, level, self.start)[:, :, -2].sum() for series in every)
            for level in range(len(self.lock.strategy.sizes))
        ]


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    trial = SecureTrial(tmp_path_factory.mktemp("bad-leader"), PLAN)
    with trial.helper() as process:
        yield trial
        assert "Traceback" not in process.output


@pytest.fixture
def leader(trial):
    with closing(BadLeader(trial, next(_TURNS))) as leader:
        yield leader


def moved(request, **columns):
    return replace(request, metadata=replace(request.metadata, **columns))


def test_a_repeated_report_is_in_one_sum_of_each_level(leader):
    request = leader.request(leader.sealed([3]))
    assert leader.verify(request.take(np.zeros(50, int))) == [ACCEPTED] * 50
    assert leader.verify(request) == [ACCEPTED]
    assert leader.sums_entered() == [1, 1, 1]


def test_a_report_cannot_move_to_another_window_cohort_or_question(leader):
    request = leader.request(leader.sealed([3]))
    metadata = request.metadata
    assert leader.verify(moved(request, windows=metadata.windows + 1), 1801) == [BAD_SEAL]
    assert leader.verify(moved(request, cohorts=metadata.cohorts + 1)) == [BAD_SEAL]
    assert leader.verify(moved(request, nonces=metadata.nonces ^ 1)) == [BAD_SEAL]
    shares = leader.request(leader.trial.sealed([0], question=1), 1).verifier_shares
    assert leader.verify(replace(request, verifier_shares=shares), question=1) == [BAD_SEAL]
    assert leader.verify(request) == [ACCEPTED]
    assert leader.sums_entered() == [1, 1, 1]


def test_a_report_offered_in_two_revisions_is_in_one(leader):
    early, late = (leader.request(leader.sealed([3])) for _ in range(2))
    assert leader.verify(late, 900 + GRACE) + leader.verify(late, 901) == [ACCEPTED] * 2
    assert leader.verify(early, 901) == [ACCEPTED]
    leader.mark(900 + GRACE)
    for request in (early, late):
        assert leader.verify(request, 900 + GRACE) == [ACCEPTED]
        assert leader.verify(request, 900 + REVISION) == [ACCEPTED]
    assert leader.sums_entered() == [2, 2, 2]


def test_a_node_asked_for_twice_has_the_same_noise(leader):
    leader.verify(leader.request(leader.sealed([3])))
    assert leader.fetch().status_code == 425
    leader.mark(900 + GRACE)
    first = leader.fetch().content
    leader.verify(leader.request(leader.sealed([4])))
    leader.mark(3 * HOUR)
    assert leader.fetch().content == first
    assert leader.fetch(0, 4).content.startswith(first)
    empty = signed_elements(np.frombuffer(leader.fetch(2, 3).content, "<i8"))
    assert 0 < abs(empty).max() < 10**9, "a window with no report holds noise alone"


def test_time_does_not_go_back(leader):
    first, second = (leader.request(leader.sealed([3])) for _ in range(2))
    leader.verify(first)
    leader.mark(900 + GRACE)
    node = leader.fetch().content
    leader.mark(0)
    assert leader.helper.state().mark.clock_ms == 1000 * (leader.start + 900 + GRACE)
    assert leader.verify(first) + leader.verify(second) == [ACCEPTED] * 2
    leader.mark(900 + REVISION)
    leader.mark(0)
    assert leader.verify(first) + leader.verify(second) == [TOO_LATE] * 2
    assert leader.fetch().content == node
    assert leader.sums_entered() == [2, 2, 2]


def test_a_report_is_verified_against_one_share_of_the_leaders(leader):
    request = leader.request(leader.sealed([3, 4]))
    probe = replace(request, verifier_shares=request.verifier_shares ^ 1)
    first, second = np.array([0]), np.array([1])
    assert leader.verify(request.take(first)) + leader.verify(probe.take(second)) == [
        ACCEPTED,
        BAD_PROOF,
    ]
    assert leader.verify(request) == [ACCEPTED, CONFLICTING]
    assert leader.verify(probe) == [CONFLICTING, BAD_PROOF]
    assert leader.sums_entered() == [1, 1, 1]


def test_an_altered_public_share_or_seal_is_refused_before_verification(leader):
    request = leader.request(leader.sealed([3]))
    for size, altered in (
        (64, lambda many, bits: moved(many, public_shares=many.metadata.public_shares ^ bits)),
        (112, lambda many, bits: replace(many, helper_seals=many.helper_seals ^ bits)),
    ):
        many = request.take(np.zeros(8 * size, int))
        many = replace(many, verifier_shares=many.verifier_shares ^ 1)
        each_bit = np.packbits(np.eye(8 * size, dtype=bool), axis=1)
        assert set(leader.verify(altered(many, each_bit))) == {BAD_SEAL}
    assert leader.verify(request) == [ACCEPTED], "none of those took the report's one verification"


def test_a_leader_that_reseals_its_share_sends_the_same_request(leader):
    sealed = leader.sealed([3])
    for one in (sealed, leader.resealed(Role.LEADER, sealed)):
        assert leader.verify(leader.request(one)) == [ACCEPTED]
    assert leader.sums_entered() == [1, 1, 1]


def test_a_lock_with_less_noise_is_not_served(leader, tmp_path):
    trial, lock = leader.trial, leader.lock
    scales = tuple(tuple(scale / 2 for scale in own) for own in lock.noise_scales)
    slight = Lock.of(replace(lock.of_shares(), questions=lock.questions, noise_scales=scales))
    with closing(BadLeader(trial, 0, slight)) as other:
        with pytest.raises(hushbeat.UserError, match="404: This plan is not approved"):
            other.helper.state()
        assert other.http.get(f"{leader.http.base_url}state").status_code == 401

        window = leader.start // 900
        sealed = seal_symbols(slight, 0, np.zeros(1, int), window, np.zeros((1, 1), np.uint8))
        assert leader.verify(other.request(sealed)) == [BAD_SEAL]

    (path := tmp_path / "slight.lock.json").write_text(slight.text)
    own = {"key": trial.helper_key, "share_log": tmp_path / "log", "port": 0}
    with pytest.raises(hushbeat.UserError, match="noise is too slight"):
        hushbeat.run_helper(path, share_store=trial.helper_store, **own)


def test_nothing_but_the_health_check_answers_without_the_token(leader):
    routes = [("GET", "/state"), ("POST", "/mark"), ("POST", "/verify/0"), ("GET", "/nodes/0/0")]
    for token in ("", "Bearer ", "Bearer " + "0" * 64, "Bearer é".encode()):
        for method, path in routes:
            answer = leader.http.request(method, path, headers={"authorization": token.strip()})
            assert answer.status_code == 401
    health = leader.http.get(f"{leader.trial.url}/healthz", headers={"authorization": ""})
    assert health.json() == {"status": "ok"}


def test_requests_past_a_limit_are_refused(leader):
    request = leader.request(leader.sealed([3]))
    with pytest.raises(hushbeat.UserError, match="future-dated"):
        leader.verify(request, -301)
    for second in (-leader.start - 1, 2**40):
        with pytest.raises(hushbeat.UserError, match="out of range"):
            leader.verify(request, second)
    with pytest.raises(hushbeat.UserError, match="too large"):
        leader.verify(request.take(np.zeros(wire.MAX_REPORTS_A_REQUEST + 1, int)))
    marks = [{"clock_ms": 2**62}, {"clock_ms": -1}, {"clock_ms": 5, "sealed_until": 5}, [], {}]
    answers = [
        *(leader.http.post("/mark", content=json.dumps(mark)) for mark in marks),
        *(leader.http.post(f"/verify/{question}") for question in (2, -1, "x", 10**30)),
        *(leader.fetch(*span) for span in ((1, 1), (1, 0), (0, 10**30), (-(10**30), 0))),
        leader.fetch(revision=2),
        leader.http.get("/nodes/0/0"),
    ]
    assert {answer.status_code for answer in answers} == {400}
    assert leader.sums_entered() == [0, 0, 0]


def test_damaged_requests_are_refused_and_stop_nothing(leader):
    request = leader.request(leader.sealed([3, 4, 5]))
    sizes = vdaf_of(leader.lock.questions[0]).sizes
    body = wire.write_request(sizes, request, np.full(3, 1000 * (leader.start + 901)))
    assert leader.verify(request) == [ACCEPTED] * 3
    statuses = {leader.http.post("/verify/0", content=bad).status_code for bad in damaged(body, 60)}
    assert statuses == {200, 400}
    assert leader.sums_entered() == [3, 3, 3]
