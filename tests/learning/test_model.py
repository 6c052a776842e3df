"""A model's features, gradients and descent, and what its keys in a plan mean."""

from dataclasses import replace

import numpy as np
import pytest

from hushbeat_core.errors import UserError
from hushbeat_privacy.derive import derive
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.guarantee import guarantee
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_schemas.plans import parse_plan
from support.plans import make_lock, write_plan
from support.questions import MODEL, some_people, summed
from support.secure import KEYS

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
LINEAR = {"model": "linear", "above": None, "range": [40, 160]}
BAND = {"above": 70, "below": 90}
MODELS = {
    "logistic": {},
    "linear": LINEAR,
    "hidden-layer": {"model": "hidden-layer", **BAND},
    "hidden-layer-of-a-value": {**LINEAR, "model": "hidden-layer"},
}
TRUST = {"local": {}, "secure": {"device": {"reports_per_period": 96}, "secure": KEYS}}
every_model = pytest.mark.parametrize("keys", MODELS.values(), ids=MODELS)
either_trust = pytest.mark.parametrize("trust", TRUST.values(), ids=TRUST)


def asking(keys, **changes):
    table = {"name": "q", **MODEL, "loss_share": 0.1, **keys}
    question = {key: value for key, value in table.items() if value is not None}
    fleet = {"cohorts": ["all"], "expected_devices": 96_000, "heart_rate": None}
    return {"version": 2, "question": [question], **fleet, **changes}


def model_of(keys, **changes):
    return make_lock(**asking(keys, **changes)).questions[0]


def living(steps, target=80.0, start=0):
    """People with these 5-minute means, oldest first, before a window."""
    before = np.repeat(np.array(steps, float), 5, axis=1)
    during = np.broadcast_to(np.reshape(target, (-1, 1)), before.shape)
    now, earlier = (
        {"heart_rate": SignalMinutes.steady(at, at + 900, minutes)}
        for at, minutes in ((start, during), (start - 900, before))
    )
    return Observations(len(before), now, {}, earlier=earlier)


def wandering(count, seed=0):
    """People whose heart rates take a random walk."""
    random = np.random.default_rng(seed)
    bpm = random.normal(78, 10, (count, 1)) + random.normal(0, 8, (count, 4)).cumsum(axis=1)
    return living(bpm[:, :3], bpm[:, 3])


def test_features_are_scaled_means_newest_first_with_gaps_filled_and_the_time_of_day():
    learner = model_of({"above": 130, "time_of_day": True}).collector.learner
    people = living([[40, 70, 400], [70, NAN, NAN], [NAN, 70, 100], [NAN] * 3], start=6 * 3600)

    assert [one.label for one in learner.statistics] == [
        "bias",
        *(f"heart_rate_{step}" for step in ("5m", "10m", "15m", "missing")),
        "time_sin",
        "time_cos",
    ]
    lags = [[1, -0.5, -1, 0], [-0.5, -0.5, -0.5, 0], [0, -0.5, -0.5, 0], [0.5, 0.5, 0.5, 1]]
    wanted = np.array([[1, *own, 1, 0] for own in lags])
    assert learner.features(replace(people, signals={})) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("keys", "targets"),
    [
        ({"above": 70}, [0, 1, 1, NAN]),
        ({"above": None, "below": 100}, [1, 0, 0, NAN]),
        ({"above": 70, "below": 200}, [0, 1, 0, NAN]),
        (LINEAR, [-0.5, 0, 1, NAN]),
    ],
)
def test_targets(keys, targets):
    people = living([[80] * 3] * 4, [70, 100, 250, NAN])
    assert model_of(keys).collector.learner.targets(people) == pytest.approx(targets, nan_ok=True)


def test_two_signals_may_look_back_unequally():
    steps = {"signal": "steps", "reduce": "sum", "last": "5m", "range": [0, 20]}
    question, people = model_of({"features": [*MODEL["features"], steps]}), some_people(4)
    features = question.collector.learner.features(people)
    assert [signal.name for signal in question.signals] == ["heart_rate", "steps"]
    assert features[2:, -2:].tolist() == [[0, 0], [0.5, 0]]  # 2 and 3 steps a minute


@every_model
def test_a_gradient_is_the_slope_of_the_loss_by_finite_differences(keys):
    """Apart from the basis, and a positive factor that does not depend on the target."""
    question, people = model_of(keys), wandering(50)
    learner, network, target = question.collector.learner, question.network, question.target
    weights = learner.initial + np.random.default_rng(0).normal(0, 0.05, network.size)
    features, targets = learner.features(people), learner.targets(people)

    def slopes(moves):
        ups, downs = (
            np.array(
                [learner.loss(weights + 1e-6 * sign * one, features, targets) for one in moves]
            )
            for sign in (1, -1)
        )
        return (ups - downs).T / 2e-6 / target.loss_unit

    errors = target.means(network.outputs(weights, features)) - targets
    exact = errors[:, None] * network.slopes(weights, features)
    assert exact == pytest.approx(slopes(np.eye(network.size)), abs=1e-7)

    # Where a sum of 1 in each coordinate moves the weights, against the gradient.
    ones = np.ones(network.size)
    moves = learner.initial - question.descent.weights(np.diag(ones), 0 * ones, 0 * ones, ones)
    wanted = slopes(moves / np.abs(moves).max())
    sent = question.client.observe(replace(people, weights=weights))[:, :-1]
    lengths = np.abs(sent).sum(axis=1, keepdims=True)
    assert sent / lengths == pytest.approx(wanted / np.abs(wanted).sum(1, keepdims=True), abs=1e-5)
    assert lengths[:, 0].max() <= 1 + 1e-12


def test_clipping_shortens_a_surprise_no_more_than_the_usual_outcome():
    """So a model that gives the right chance has a mean gradient of 0, however rare the outcome."""
    question, weights = model_of({}), np.array([np.log(1 / 99), 0, 0, 0, 0])
    people = replace(living([[50, 150, 60]] * 2, [200, 40]), weights=weights)
    rare, usual = question.client.observe(people)[:, :-1]
    assert np.abs(rare).sum() == pytest.approx(0.99)
    assert 0.01 * rare + 0.99 * usual == pytest.approx(np.zeros(5), abs=1e-12)


@every_model
@either_trust
def test_no_weights_change_whether_or_how_long_a_report_is(keys, trust):
    question, people = model_of(keys, **trust), some_people(20)
    client, size = question.client, question.network.size
    usual = client.observe(people)
    unfit = [[], "text", object(), [[1], [1, 2]], np.ones(size + 1), np.ones((3, size)), 1.0]
    unfit += [np.full(size, one) for one in (NAN, np.inf, 1e300, 1j, "1", 10**400)]
    for weights in unfit:
        assert np.array_equal(client.observe(replace(people, weights=weights)), usual, True)
    for weights in (np.full(size, 1e6), np.random.default_rng(0).uniform(-1e6, 1e6, (20, size))):
        answers = client.observe(replace(people, weights=weights))
        assert np.linalg.norm(answers[:, :-1], question.encoding.norm, axis=1).max() <= 1 + 1e-12
        (payloads,) = client.encode(answers)
        assert payloads.shape == (20, question.aggregator.payload_bytes)
        assert question.aggregator.is_valid(payloads).all()


def test_each_person_may_hold_other_weights():
    question, people = model_of(MODELS["hidden-layer"]), wandering(3)
    held = np.random.default_rng(0).normal(size=(3, question.network.size))
    held[2, 0] = NAN
    alone = [question.client.observe(replace(people, weights=held[n]))[n] for n in range(3)]
    assert question.client.observe(replace(people, weights=held)) == pytest.approx(np.array(alone))


class TestVector:
    @pytest.mark.parametrize("share", [0.0, 0.1, 0.5])
    def test_no_honest_report_is_longer_than_the_sensitivity_after_rounding(self, share):
        keys = {"model": "hidden-layer", "hidden_units": 20, "loss_share": share}
        question = model_of(keys, **TRUST["secure"])
        answers = np.random.default_rng(0).normal(size=(3000, question.network.size + 1))
        answers[:2000] /= np.linalg.norm(answers[:2000, :-1], axis=1, keepdims=True)
        answers[:, -1], answers[-1] = np.resize([0, 1, 0.5, NAN], 3000), np.inf

        squares = (summed(question, answers, range(3000), 3000) ** 2).sum(axis=1)

        assert 0.97 < squares.max() / question.aggregator.squared_sensitivity <= 1
        assert squares[:2000].min() > 0.4 * squares.max(), "rounding never costs a gradient"

    def test_a_forger_reaches_as_far_as_the_written_guarantee_says(self):
        lock = make_lock(**asking({}, **TRUST["secure"]))
        (question,), corner, written = lock.questions, np.zeros((1, 7), np.uint8), guarantee(lock)
        forged = question.encoding.features.tally(corner, np.zeros(1, int), 1)[0, :-1]
        honest = np.sqrt(question.aggregator.squared_sensitivity - question.encoding.count_unit**2)
        assert question.aggregator.is_valid(corner).all()
        assert np.linalg.norm(forged) / honest == pytest.approx(7**0.5)
        assert written["models"][0]["forged_length"] == pytest.approx(7**0.5)
        assert "up to 2.6 times as far" in written["words"]["models"]

    def test_rounding_is_unbiased(self):
        """The bound is over 10 deviations. Rounding to the nearest would miss it."""
        question = model_of({}, **TRUST["secure"])
        gradient = np.array([0.003, -0.002, 0.6, -0.79, 0])
        sums = summed(question, np.tile([*gradient, 0.5], (20_000, 1)), np.zeros(20_000), 1)[0]
        assert sums[:5] / question.encoding.gradient_unit / 20_000 == pytest.approx(
            gradient, abs=4e-4
        )

    def test_the_interval_of_the_loss_is_honest(self):
        """Each bound is over 6 standard errors out."""
        lock, random = make_lock(**asking({}, **TRUST["secure"])), np.random.default_rng()
        (question,), answers = lock.questions, np.zeros((400 * 60, 6))
        answers[:, -1] = np.resize([0.02, 0.1, 0.48, NAN], len(answers))
        sums = summed(question, answers, np.arange(len(answers)) // 60, 400)
        noisy = Totals(random.normal(sums, 20), np.full(400, 400.0), 1.0)
        loss, _ = question.collector.estimate(noisy).values()
        errors = (loss.value - 0.2 * 5) / np.sqrt(loss.variance)
        assert abs(errors.mean()) < 0.35
        assert 0.75 < errors.std() < 1.25


def excess(keys, rounds=96, stale=0, fleet=1.0, empty=(), plain_keys=None, **changes):
    """Of the loss after training, over that with no privacy. The noise is a seeded Gaussian."""
    lock, people = make_lock(**asking(keys, **changes)), wandering(300)
    (question,), random = lock.questions, np.random.default_rng(0)
    learner, encoding = question.collector.learner, question.encoding
    features, targets = learner.features(people), learner.targets(people)
    held, sums = [learner.initial] * (stale + 1), np.zeros((1, question.aggregator.width))
    slopes, noise = question.network.slopes, lock.noise_variances(0)[0]
    for number in range(1, rounds + 1):
        reports = 0 if number in empty else fleet * lock.plan.expected_reports(0)
        weights = held[-1 - stale]
        errors = question.target.means(question.network.outputs(weights, features)) - targets
        gradients = question.descent.gradients(slopes(weights, features), errors, encoding.norm)
        sums[0, : encoding.size] += random.normal(
            reports * encoding.gradient_unit * gradients.mean(axis=0),
            np.sqrt(noise + reports * encoding.local_variance),
        )
        sums[0, -1] += random.normal(reports * encoding.count_unit, np.sqrt(noise))
        running = Totals(sums, np.array([number * noise]), 0)
        held.append(learner.weights(running, np.array([number]))[0])
    plain = model_of(plain_keys or keys).collector.learner
    best = plain.loss(plain.fit(features, targets), features, targets).mean()
    return learner.loss(held[-1], features, targets).mean() / best - 1


class TestDescent:
    @either_trust
    def test_a_day_comes_near_training_with_no_privacy(self, trust):
        assert 0 < excess({}, **trust) < 0.1

    def test_a_linear_model_does_too(self):
        assert 0 < excess(LINEAR, rounds=3 * 96) < 0.3

    def test_a_hidden_layer_fits_what_a_line_cannot(self):
        assert excess(MODELS["hidden-layer"], plain_keys=BAND) < -0.2

    @pytest.mark.parametrize(
        "trouble",
        [
            {"rounds": 5 * 96},
            {"stale": 3},
            {"fleet": 1000},
            {"rounds": 3 * 96, "empty": range(97, 3 * 96 + 1)},
            {"rounds": 2 * 96, "empty": range(97)},
        ],
        ids=["five days", "stale", "a huge fleet", "everyone leaves", "nobody at first"],
    )
    def test_it_stays_near(self, trouble):
        assert excess({}, **trouble) < 0.1

    def test_very_stale_models_need_the_smaller_steps_that_the_plan_gives_them(self):
        stale = {"rounds": 3 * 96, "stale": 24}
        assert excess(LINEAR, **stale) > 3
        assert excess({**LINEAR, "staleness": "6h"}, **stale) < 1
        assert excess(LINEAR, **stale, time__grace="6h") < 1

    @every_model
    def test_no_sums_give_the_initial_weights_and_any_sums_usable_ones(self, keys):
        question = model_of(keys)
        sums = np.outer([0, 2**62, -(2**62)], np.ones(question.aggregator.width))
        weights = question.collector.learner.weights(Totals(sums, np.zeros(3), 0), np.arange(3))
        assert np.array_equal(weights[0], question.collector.learner.initial)
        assert np.abs(weights).max() <= 1e6


def test_training_with_no_privacy_finds_the_least_squares_line():
    learner, people = model_of(LINEAR).collector.learner, wandering(200)
    features, targets = learner.features(people), learner.targets(people)
    line = features @ np.linalg.lstsq(features, 100 + 60 * targets)[0]
    fitted = learner.fit(np.vstack([features, features[:1]]), np.append(targets, NAN))
    assert learner.predict(fitted, features) == pytest.approx(line.clip(40, 160), abs=0.01)


def feature(**keys):
    return {"features": [{"last": "1h", "range": [40, 160], **keys}]}


@pytest.mark.parametrize(("last", "periods"), [("1h", 2), ("1d", 2), ("25h", 3)])
def test_the_written_guarantee_counts_the_periods_that_a_reading_reaches(last, periods):
    words = guarantee(make_lock(**asking(feature(last=last))))["words"]["models"]
    assert f"the reports of {periods} periods" in words
    assert "forged" not in words


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"above": None}, "a logistic model needs `above` or `below`"),
        ({"model": "linear"}, "a linear model needs a `range`"),
        ({"model": "hidden-layer", "range": [0, 1]}, "or else a `range`. Give one"),
        ({"below": 60}, "nothing is both"),
        ({"hidden_units": 3}, "`hidden_units` needs"),
        ({"model": "hidden-layer", "hidden_units": 32}, "197 weights, and 126 is the most"),
        ({"loss_share": 0.001}, "steps of 0.01"),
        ({"features": []}, "too few entries"),
        ({"features": MODEL["features"] * 2}, "names 'heart_rate' twice"),
        (feature(every="7m"), "`every` must be whole minutes"),
        (feature(every="0m"), "`every` must be whole minutes"),
        (feature(last="1d", every="5m"), "into 288 steps"),
        (feature(last="30d"), "from 1m to 28d"),
        (feature(range=[100, 40]), "`range` must rise"),
        (feature(signal="heartrate"), "Did you mean 'heart_rate'"),
        (feature(evry="5m"), "Did you mean `question.features.every`"),
        (feature(signal="resting_bpm"), "Make `every` whole days"),
        ({"signal": "resting_bpm"}, "Make `time.window` whole days"),
    ],
)
def test_a_mistake_in_the_plan_is_named(tmp_path, keys, message):
    text = write_plan(tmp_path / "plan.toml", **asking(keys)).read_bytes()
    with pytest.raises(UserError, match=message):
        derive(parse_plan(text, "plan.toml"))
