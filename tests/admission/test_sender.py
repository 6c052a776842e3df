"""The sender against the real gateway and issuer, on a clock that the test moves."""

import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from hushbeat_privacy.admission.blind_rsa import TokenKey
from hushbeat_privacy.admission.keys import GatewayKey
from hushbeat_privacy.admission.tokens import Token, to_base64
from support.devices import start_of
from support.plans import DAY_ONE
from support.sending import HOUR, PERIOD, TICK, scene

pytestmark = pytest.mark.slow


@pytest.fixture
def app(tmp_path):
    with scene(tmp_path) as made:
        yield made


def tokens_in(app):
    with closing(sqlite3.connect(app.folder / "ledger-sender")) as database:
        return database.execute("SELECT blinding, header FROM tokens").fetchall()


def period_asked(seen):
    return int(seen.path.rpartition("/")[2])


def test_reports_arrive_once_each_and_each_party_sees_only_its_part(app, caplog):
    app.launch()
    app.run(hour=9)
    posts = app.posts()
    periods = Counter(start_of(report, HOUR) // PERIOD * PERIOD for _, report, _ in posts)
    assert periods[DAY_ONE] >= 1 and periods[DAY_ONE + PERIOD] == 2
    assert app.sender.delivered == len(posts) == len({token for *_, token in posts})
    assert not app.sender.problems and not caplog.text

    usual = {"host", "accept-encoding", "content-length", "content-type", "connection"}
    assert all(seen.headers.keys() == usual for seen in app.relay.seen)
    assert not any(report in seen.body for seen in app.relay.seen for _, report, _ in posts)
    assert all(seen.headers.keys() == usual | {"authorization"} for seen in app.to_issuer.seen)
    assert set(Counter(map(period_asked, app.to_issuer.seen)).values()) == {2}
    for seen in app.to_issuer.seen:
        if period_asked(seen) > DAY_ONE + PERIOD:
            assert 0 < period_asked(seen) - seen.time <= PERIOD
    assert not {time for time, *_ in posts} & {seen.time for seen in app.to_issuer.seen}
    assert (app.folder / "ledger-sender").stat().st_mode & 0o777 == 0o600


def test_lost_answers_and_restarts_cost_no_token_and_no_report(app):
    tried = Counter()

    def lose_the_first_answer(seen, forward):
        request = app.inner(seen)
        answer = forward()
        tried[request.content] += 1
        return answer if tried[request.content] > 1 or not request.content else None

    app.relay.meddle = app.to_issuer.meddle = lose_the_first_answer
    app.launch()
    while app.now < DAY_ONE + 10 * HOUR:
        app.run(hour=(app.now - DAY_ONE) // HOUR + 1)
        app.launch()
    asked = [seen.body for seen in app.to_issuer.seen if period_asked(seen) == DAY_ONE + PERIOD]
    assert list(Counter(asked).values()) == [2, 2]
    tries = Counter(post[1:] for post in app.posts() if start_of(post[1], HOUR) >= DAY_ONE + PERIOD)
    assert list(tries.values())[:2] == [2, 2]
    assert len({report for report, _ in tries}) == len({token for _, token in tries}) == len(tries)


def test_every_retry_is_taken_up_to_the_last_deadline(app):
    answers = []

    def lose_the_answers_to_reports(seen, forward):
        answer = forward()
        if seen.path != "/reports":
            return answer
        answers.append(answer[0])
        return None

    app.relay.meddle = lose_the_answers_to_reports
    app.launch(oblivious=False)
    app.run(until=lambda: answers)
    _, report, token = app.posts()[0]
    deadline = start_of(report, HOUR) + 3 * HOUR
    app.run(hour=(deadline - 1 - DAY_ONE) / HOUR)
    assert set(answers) == {204} and report in app.device.outbox(app.now)
    assert app.site.post(report, Token.from_header(token)).status_code == 204
    app.jump(deadline)
    assert report not in app.device.outbox(app.now)
    assert app.site.post(report, Token.from_header(token)).status_code == 422


def test_a_relay_cannot_have_a_report_forgotten(app):
    app.launch()
    app.run(until=lambda: app.sender.delivered)
    app.run(until=lambda: app.device.outbox(app.now))
    (report, *_), before = app.device.outbox(app.now), app.sender.delivered
    answers = iter([(204, b""), (422, b""), (200, bytes(64))])

    def meddle(seen, forward):
        return (app.inner(seen).content == report and next(answers, None)) or forward()

    app.relay.meddle = meddle
    app.run(until=lambda: report not in app.device.outbox(app.now))
    assert len([1 for _, sent, _ in app.posts() if sent == report]) == 4
    assert app.sender.delivered > before


def test_after_time_off_nothing_happens_on_waking(app):
    app.launch()
    app.run(until=lambda: app.sender.delivered)
    app.run(until=lambda: app.device.outbox(app.now))
    traffic = len(app.relay.seen), len(app.to_issuer.seen)
    app.jump(app.now + 2 * PERIOD)
    app.launch()
    assert app.sender.step(app.now) > app.now
    assert (len(app.relay.seen), len(app.to_issuer.seen)) == traffic
    delivered = app.sender.delivered
    app.run(until=lambda: app.sender.delivered > delivered)


def test_an_app_whose_steps_are_always_late_still_delivers(app):
    for now in range(DAY_ONE, DAY_ONE + 16 * HOUR, 2 * TICK + 1):
        app.jump(now)
        app.launch(tick=TICK / 2)  # a new process each time
        app.sender.step(now)
        if app.sender.delivered:
            break
    assert app.sender.delivered


@pytest.mark.parametrize("through", ["sender", "device"])
def test_withdrawal_erases_the_tokens_and_ends_all_traffic(app, through):
    app.launch()
    app.run(until=lambda: any(header for _, header in tokens_in(app)))
    held = [header.encode() for _, header in tokens_in(app) if header]
    assert not any(blinding for blinding, header in tokens_in(app) if header)
    getattr(app, through).withdraw()
    assert bool(tokens_in(app)) == (through == "device")
    traffic = len(app.relay.seen), len(app.to_issuer.seen)
    app.launch()
    app.run(hour=5)
    assert (len(app.relay.seen), len(app.to_issuer.seen)) == traffic
    on_disk = b"".join(path.read_bytes() for path in app.folder.glob("ledger*"))
    assert not any(header[30:60] in on_disk for header in held)
    if through == "sender":
        app.device.rejoin(app.now)
        app.run(until=lambda: app.sender.delivered)


def with_other_keys(announcement):
    (plan,) = announcement.plans
    keys = dict.fromkeys(plan.token_keys, to_base64(TokenKey(2**2048 - 1).encode()))
    return announcement.model_copy(
        update={"plans": (plan.model_copy(update={"token_keys": keys}),)}
    )


@pytest.mark.parametrize(
    "change", [with_other_keys, lambda one: one.model_copy(update={"issuer": "kim.example"})]
)
def test_what_only_one_fetch_was_told_is_never_used(app, change):
    app.forge(change)
    app.launch(oblivious=False)
    app.run(until=lambda: app.relay.seen)
    app.relay.meddle = None
    app.run(hour=4)
    assert "two token keys or issuers" in app.sender.problems["keys"]
    assert all(period_asked(seen) > DAY_ONE + 2 * PERIOD for seen in app.to_issuer.seen)
    assert not app.posts()


def test_a_key_that_changes_later_erases_its_tokens(app):
    app.launch(oblivious=False)
    app.run(until=lambda: any(header for _, header in tokens_in(app)))
    app.forge(with_other_keys)
    app.run(until=lambda: "keys" in app.sender.problems)
    assert not tokens_in(app)


def test_a_device_that_is_told_of_no_tokens_is_not_marked_by_leaving_its_own_out(app):
    app.launch(oblivious=False)
    app.run(hour=4)
    app.forge(lambda one: one.model_copy(update={"issuer": None}))
    app.run(hour=9)
    tokens = [token for _, one, token in app.posts() if start_of(one, HOUR) < DAY_ONE + 2 * PERIOD]
    assert len(tokens) >= 2 and all(tokens)


def test_a_period_with_no_key_is_named(app):
    def without_keys(announcement):
        plans = [plan.model_copy(update={"token_keys": {}}) for plan in announcement.plans]
        return announcement.model_copy(update={"plans": tuple(plans)})

    app.forge(without_keys)
    app.launch(oblivious=False)
    app.run(hour=1)
    assert "no token key" in app.sender.problems["keys"]
    app.relay.meddle = None
    app.run(until=lambda: not app.sender.problems)


def test_old_expired_and_unsigned_announcements_are_refused(tmp_path):
    with scene(tmp_path, with_tokens=False) as app:
        app.launch(oblivious=False)
        app.run(until=lambda: app.relay.seen)
        for update, message in [
            ({"issued_at": DAY_ONE - 600}, "older than one that it gave before"),
            ({"issued_at": 1, "expires_at": 2}, "has expired"),
            ({"issued_at": 2**32, "expires_at": 2**32 + 1}, "not yet issued"),
        ]:
            app.forge(lambda one, update=update: one.model_copy(update=update))
            app.launch(oblivious=False)
            app.run(until=lambda: "announcement" in app.sender.problems)
            assert message in app.sender.problems["announcement"]
        app.relay.meddle = None
        app.run(until=lambda: "announcement" not in app.sender.problems)
        app.launch(oblivious=False, gateway_key=str(GatewayKey.generate().public))
        app.run(until=lambda: app.sender.problems)
        assert "no pinned key" in app.sender.problems["announcement"]


def test_a_key_that_the_gateway_does_not_have_yet_may_be_pinned_first(tmp_path):
    with scene(tmp_path, with_tokens=False) as app:
        app.launch(gateway_key=[str(GatewayKey.generate().public), app.site.public_key])
        app.run(until=lambda: app.sender.delivered)


def test_trouble_with_the_issuer_is_named_and_outlived(app, caplog):
    def signed_out():
        raise RuntimeError("secret")

    for options, answer, message in [
        ({"jwt": signed_out}, None, "`jwt` raised RuntimeError"),
        ({"jwt": lambda: "a\r\nb: c"}, None, "returned no JWT"),
        ({"jwt": lambda: app.site.jwt("kim", aud="other")}, None, "refuses the account's JWT"),
        ({}, (200, bytes(256)), "did not sign with the announced key"),
    ]:
        app.to_issuer.meddle = answer and (lambda *_, answer=answer: answer)
        app.launch(**options)
        app.run(until=lambda: "tokens" in app.sender.problems)
        assert message in app.sender.problems["tokens"]
    assert not app.posts() and "secret" not in caplog.text
    app.to_issuer.meddle = None
    app.run(until=lambda: app.sender.delivered)


def test_a_gateway_that_asks_for_tokens_is_named(app):
    app.launch(issuer=None, jwt=None)
    app.run(until=lambda: app.sender.problems)
    assert "Give the sender an `issuer`" in app.sender.problems["report"]
    assert app.device.outbox(app.now)
