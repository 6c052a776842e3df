"""One side alone learns nothing but noisy nodes, and no secret or count gets out."""

import pickle
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import hushbeat
from hushbeat_pipelines import passes
from hushbeat_pipelines.secure.helper_client import HelperClient
from hushbeat_privacy.prio3 import FIELD128, Role, totals
from hushbeat_privacy.secure.layout import context_of, each_row, identities
from hushbeat_privacy.secure.shares import vdaf_of
from hushbeat_privacy.secure.verification import Verifier
from hushbeat_releases.store import Store
from hushbeat_schemas.reports import ReportCodec
from hushbeat_schemas.v2 import helper as wire
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Cursor
from support.crashing import run_to_end
from support.deployments import GRACE
from support.kafka import read_to_end
from support.secure import SECURE, SecureTrial, share_nodes
from support.statistics import FALSE_ALARM, has_variance, uncorrelated
from support.trials import HOUR

pytestmark = pytest.mark.slow

REPORTS = 1013


def tells_apart(rows, labels):
    """Whether any bit of the rows depends on the labels, by Fisher's exact test on each."""
    bits = np.unpackbits(np.ascontiguousarray(rows), axis=1)
    chance = stats.hypergeom(len(bits), bits.sum(axis=0), labels.sum())
    ones, least = bits[labels].sum(axis=0).astype(int), FALSE_ALARM / 2 / bits.shape[1]
    return bool((np.minimum(chance.cdf(ones), chance.sf(ones - 1)) < least).any())


def as_rows(values):
    return np.array([np.frombuffer(value, np.uint8) for value in values])


def test_one_sides_logs_stores_and_traffic_are_independent_of_the_readings(turn, monkeypatch):
    trial, traffic, send = turn.trial, [], HelperClient._send
    high = np.random.default_rng().random(200) < 0.5
    sealed, sizes = turn.sealed(10 * high), vdaf_of(trial.lock.questions[0]).sizes
    names = each_row(identities(context_of(trial.lock.digest, 0), sealed.metadata))

    def overheard(self, method, path, limit, request):
        answer = send(self, method, path, limit, request)
        traffic.append((path, request.get("content"), answer))
        return answer

    def logged_shares(address):
        with closing(open_log(address).reader(Cursor(1000 * turn.start))) as reader:
            values = [value for _, value in read_to_end(reader)]
        shares = ReportCodec.of(trial.lock.shares).unpack(values).reports
        places = {name: row for row, name in enumerate(each_row(shares.nonces))}
        return shares.take(np.array([places[name] for name in names]))

    monkeypatch.setattr(HelperClient, "_send", overheard)
    turn.send(901, *trial.encoded(sealed))
    turn.run(900 + GRACE)
    with closing(sqlite3.connect(trial.helper_store)) as store:
        noted = {key[-16:]: key + asked for key, asked in store.execute("SELECT * FROM verified")}
    turn.run()

    ((_, request, answer),) = [one for one in traffic if one[0].startswith("/verify")]
    assert len(request) == len(high) * wire.request_row(sizes).itemsize
    leader, helper = logged_shares(trial.leader_log), logged_shares(trial.helper_log)
    views = {
        "reports": as_rows(trial.encoded(sealed)),
        "request": np.frombuffer(request, np.uint8).reshape(len(high), -1),
        "answer": np.frombuffer(answer, np.uint8).reshape(len(high), -1),
        "the leader's input shares": turn.opened(Role.LEADER, sealed),
        "the helper's input shares": turn.opened(Role.HELPER, sealed),
        "the leader's log": leader.rows,
        "the helper's log": helper.rows,
        "the helper's verdicts": as_rows(noted[name] for name in names),
    }
    assert [name for name, rows in views.items() if tells_apart(rows, high)] == []
    assert tells_apart(totals.add(FIELD128, leader.payloads, helper.payloads), high)

    assert turn.histogram() == {0: (~high).sum(), 10: high.sum()}
    for address in (trial.leader_store, trial.helper_store):
        sums = share_nodes(address, since=turn.start)[0, 0, :-2]
        assert abs(sums).min() > 2**80, "even with no noise, one side's node is a random element"


def test_no_secret_is_in_what_beam_is_given(turn, monkeypatch):
    trial, jobs, run = turn.trial, [], passes.run_passes
    monkeypatch.setattr(
        passes, "run_passes", lambda job, watch: run(jobs.append(job) or job, watch)
    )
    turn.run()
    given = pickle.dumps(jobs[0])
    assert trial.leader_store.encode() in given
    assert not [secret for secret in secrets_of(trial) if secret in given]
    with pytest.raises(TypeError, match="pickle"):
        pickle.dumps(trial.key(Role.LEADER))


def secrets_of(trial):
    """Each as bytes, in hexadecimal, and as Python or a key file spells it."""
    keys = [trial.key(role) for role in Role]
    derived = Verifier(trial.lock, Role.LEADER, keys[0]).secrets
    raw = [derived.verify_key, bytes.fromhex(derived.token)]
    raw += [part.private_bytes_raw() for key in keys for part in (key.sealing, key.agreement)]
    spelt = [text for one in raw for text in (one.hex(), repr(one)[2:-1])]
    spelt += [key.reveal()[16:56] for key in keys]
    assert not any(text in repr((keys, derived)) for text in spelt)
    return [*raw, *map(str.encode, spelt)]


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """Twelve hours at ε = 1, with reports in the first window only. Both sides log all they can."""
    plan = {**SECURE, "cohorts": list(map(str, range(20))), "release__mechanism": "binary-tree"}
    trial = SecureTrial(tmp_path_factory.mktemp("noisy"), plan)
    trial.sent = trial.reports([3] * REPORTS)
    trial.send(901, b"".join(trial.sent), b"secret-reading")
    trial.seal(12 * HOUR)
    with trial.helper("--verbose") as helper:
        trial.output = run_to_end(trial.replay_run("--verbose")) + helper.output
        yield trial


def test_each_side_adds_the_whole_noise_and_never_reuses_it(noisy):
    lock, after_reports = noisy.lock, noisy.progress().since + HOUR
    for level, scale in enumerate(lock.noise_scales[0]):
        leader, helper = (
            np.array([share_nodes(at, (0, r), level, after_reports)[..., :-2] for r in (0, 1)], int)
            for at in (noisy.leader_store, noisy.helper_store)
        )
        for own in (leader, helper):
            assert has_variance(own, scale**2)
            assert not has_variance(own, scale**2 / 2)
            assert not has_variance(own, scale**2 * 2)
            assert uncorrelated(*own)
            assert uncorrelated(own[:, 1:], own[:, :-1])
            assert uncorrelated(own[:, :, 1:], own[:, :, :-1])
        assert uncorrelated(leader, helper)
        with Store(noisy.store) as store:
            released = [store.nodes((0, r), level, after_reports, 2**32).sums for r in (0, 1)]
        assert np.array_equal(np.ravel(released), np.ravel(leader + helper))
        assert has_variance(released, lock.noise_variances(0)[level])
        assert not has_variance(released, scale**2)
    assert float(lock.shares.release_cost()) == pytest.approx(lock.rho)


def test_every_cohort_is_released_in_every_window(noisy):
    counts = noisy.counts()
    assert len(counts) == 48 * 21
    assert None not in counts.values()


def test_running_again_changes_no_value_even_in_a_new_release_store(noisy, tmp_path):
    before = hushbeat.read_releases(noisy.store)
    hushbeat.init(noisy.plan, tmp_path / "again.db")
    noisy.run(store=tmp_path / "again.db")
    noisy.run(until=20 * HOUR)
    for store in (noisy.store, tmp_path / "again.db"):
        assert hushbeat.read_releases(store) == before


def test_a_second_share_store_cannot_draw_the_noise_again(noisy, tmp_path):
    second = tmp_path / "second.db"
    hushbeat.init(noisy.plan, second, shares=True)
    leader = hushbeat.Leader(noisy.leader_key, noisy.url, tmp_path / "log", second)
    with pytest.raises(hushbeat.UserError, match="Another store has claimed"):
        noisy.run(leader=leader)
    own = {"key": noisy.helper_key, "share_log": noisy.helper_log, "port": 0}
    with pytest.raises(hushbeat.UserError, match="Another store has claimed"):
        hushbeat.run_helper(noisy.plan, share_store=second, **own)


def test_logs_hold_no_secret_payload_or_exact_count(noisy):
    assert "apache_beam" in noisy.output
    text, report = noisy.output.encode(), noisy.sent[0]
    leaks = [b"secret-reading", report[9:25].hex().encode(), repr(report[9:25])[2:-1].encode()]
    assert not [leak for leak in (*secrets_of(noisy), *leaks) if leak in text]
    assert str(REPORTS) not in noisy.output.replace(",", "").split()


def test_no_file_but_its_own_holds_a_key_and_the_release_store_no_count(noisy):
    secrets = re.compile(b"|".join(map(re.escape, secrets_of(noisy))))
    files = [path for path in noisy.folder.rglob("*") if path.is_file()]
    assert {path.suffix for path in files if secrets.search(path.read_bytes())} == {".key"}
    assert share_nodes(noisy.helper_store)[0, 0, -2] == REPORTS
    width = noisy.lock.questions[0].aggregator.width
    assert {len(sums) for sums in noisy.nodes().values()} == {20 * width}
    with closing(sqlite3.connect(Path(noisy.store))) as store:
        assert "verified" not in {
            name for (name,) in store.execute("SELECT name FROM sqlite_master")
        }
