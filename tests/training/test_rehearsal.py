"""`hushbeat train`, and a simulated fleet that is given no models."""

import csv
import json
from threading import Event

import numpy as np
import pytest

import hushbeat
from hushbeat.commands.train import _in_words
from hushbeat.training.folds import split
from hushbeat_device_sim.importers import Readings
from hushbeat_releases.models import ModelReader
from hushbeat_releases.store import Store
from support.commands import hushbeat as command
from support.learning import HIGH, LAST_HOUR, LEARNING
from support.plans import DAY_ONE, write_plan
from support.secure import KEYS
from support.traits import LEARNED

SHORT = {**LEARNING, "cohorts": ["all"], "time__window": "30m", "time__period": "3h"}
SECURE = {**SHORT, "secure": KEYS, "device": {"reports_per_period": 2}}


def steady_people(count):
    """Each holds one heart rate for a day, so that the last hour tells all."""
    person, minute = np.divmod(np.arange(count * 1440), 1440)
    names = tuple(f"p{number:02}" for number in range(count))
    return Readings(names, person, DAY_ONE + 60.0 * minute, 60.0 + 40 * (person % 3 == 0))


@pytest.mark.slow
def test_the_loop_learns_across_periods_and_leaves_a_store_that_opens(tmp_path):
    """The loss is 0.05, and the noise moves it by about 0.001. A false alarm is below 1e-9."""
    changes = {"time__period": "90m", "time__revisions": ["1h"]}
    plan, out = write_plan(tmp_path / "plan.toml", **{**SHORT, **changes}), tmp_path / "out"
    people = steady_people(15)
    rows = zip(people.person, people.time.astype(int), people.bpm, strict=True)
    lines = "".join(f"p{person},{time},{bpm}\n" for person, time, bpm in rows)
    (tmp_path / "people.csv").write_text(f"person,time,bpm\n{lines}")
    options = ["--periods", 2, "--late", 0.1, "--readings", tmp_path / "people.csv", "--json"]
    done = command("train", plan, "--devices", 50_000, "--out", out, *options)

    result = json.loads(done.stdout)
    assert "6/6" in done.stderr
    assert (result["rounds"], result["reports"], result["people_left_out"]) == (6, 100_000, 3)
    assert result["log_loss_of_constant"] == pytest.approx(np.log(3) - 2 / 3 * np.log(2), abs=0.02)
    assert result["log_loss_without_privacy"] < result["log_loss"] < 0.2
    assert {path.name for path in out.iterdir()} >= {"log", "plan.lock.json", "store.db"}
    assert not (tmp_path / "plan.lock.json").exists()
    with Store(out / "store.db") as store:
        assert store.lock.plan.expected_devices == 50_000
        model = ModelReader(store).newest()
    assert model.weights == tuple(result["weights"].values())
    assert (out / "model.json").read_text() == f"{model.text}\n"
    assert hushbeat.read_releases(out / "store.db", statistic="high.reports").num_rows == 12


@pytest.mark.slow
def test_a_secure_plan_gives_the_same_model_sealed_and_unsealed(tmp_path):
    """With next to no release noise, only the rounding of 400 gradients differs."""
    changes = {"time__period": "1h", "release__epsilon_per_period": 10_000}
    plan = write_plan(tmp_path / "plan.toml", **{**SECURE, **changes})
    sealed, unsealed = (
        hushbeat.train(
            plan, devices=100, out=tmp_path / name, readings=steady_people(5), unsealed=bool(skip)
        )
        for skip, name in enumerate(("sealed", "unsealed"))
    )
    assert sealed["reports"] == unsealed["reports"] == 200
    assert sealed["rounds"] == unsealed["rounds"] == 2
    assert max(map(abs, sealed["weights"].values())) > 0.5
    assert sealed["weights"] == pytest.approx(unsealed["weights"], abs=0.15)
    assert hushbeat.load_lock(tmp_path / "sealed/plan.lock.json").plan.secure.leader_key not in (
        KEYS.values()
    )


def test_an_unsealed_store_has_both_aggregators_noise(tmp_path):
    """Revision 1 holds noise alone. Over 1,000 numbers, a false alarm is below 1e-7."""
    question = {**HIGH, "features": [{**LAST_HOUR, "every": "1m"}]}
    changes = {"question": [question], "time__revisions": ["1h"], "cohorts": ["a", "b", "c"]}
    plan = write_plan(tmp_path / "plan.toml", **{**SECURE, **changes})
    hushbeat.train(plan, devices=10, out=tmp_path / "o", readings=steady_people(2), unsealed=True)
    with Store(tmp_path / "o/store.db") as store:
        noise = store.nodes((0, 1), 0, 0, 2**40).sums.astype(float)
        assert noise.size > 1000
        assert np.mean(noise**2) / store.lock.noise_variances(0)[0] == pytest.approx(1, abs=0.25)


def test_a_linear_model_is_scored_by_squared_error_and_a_stop_is_told(tmp_path):
    linear = {"name": "next", "kind": "model", "model": "linear", "range": [40, 160]}
    questions = [HIGH, {**linear, "features": [LAST_HOUR]}]
    plan, stop = write_plan(tmp_path / "plan.toml", **{**SECURE, "question": questions}), Event()
    result = hushbeat.train(
        plan,
        devices=1000,
        out=tmp_path / "out",
        readings=steady_people(15),
        question="next",
        unsealed=True,
        stop=stop,
        watch=lambda done, total: done == 3 and stop.set(),
    )
    assert (result["stopped"], result["rounds"], "log_loss" in result) == (True, 2, False)
    assert result["squared_error_of_constant"] == pytest.approx(40**2 * 2 / 9, rel=0.05)
    assert result["squared_error_without_privacy"] < 0.01


def test_every_person_is_left_out_of_one_fold_with_all_their_readings():
    people, seen = steady_people(12), []
    for fold in range(1, 6):
        trained, left_out = split(people, fold)
        assert sorted(trained.persons + left_out.persons) == list(people.persons)
        for index, name in enumerate(left_out.persons):
            own = people.bpm[people.person == people.persons.index(name)]
            assert left_out.bpm[left_out.person == index].tolist() == own.tolist()
        seen += left_out.persons
    assert sorted(seen) == list(people.persons)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {}, 'has no model. Add a .* `kind = "model"`'),
        (LEARNED, {}, "table is trained by `hushbeat init`"),
        (SHORT, {"question": "low"}, "has no model 'low'"),
        (SHORT, {"readings": steady_people(1)}, "of 1 person, and this takes 2 or more"),
        (SHORT, {"readings": steady_people(3), "fold": 4}, "takes 4 or more"),
        (SHORT, {"fold": 3}, "--fold picks among the people of --readings"),
        (SHORT, {"devices": 0}, "--devices"),
        (SHORT, {"periods": 10**9}, "at most 1,000,000 windows"),
        (SHORT, {"unsealed": True}, "--unsealed is for a plan with"),
        ({**SHORT, "device__lifetime_epsilon": 8}, {"periods": 3}, "--periods of 2 or fewer"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, changes, options, message):
    plan = write_plan(tmp_path / "plan.toml", **changes)
    with pytest.raises(hushbeat.UserError, match=message):
        hushbeat.train(plan, **{"devices": 100, "out": tmp_path / "out", **options})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("private", "plain", "advice"),
    [(0.8, 0.3, "try more --periods"), (0.69, 0.69, "Even without privacy"), (0.4, 0.3, None)],
)
def test_a_model_that_learnt_nothing_is_told_apart_from_one_that_cannot(private, plain, advice):
    losses = {"log_loss": private, "log_loss_without_privacy": plain, "log_loss_of_constant": 0.69}
    run = {"question": "high", "rounds": 6, "devices": 100, "stopped": False, "store": "store.db"}
    words = _in_words({**losses, **run, "people_left_out": None})
    assert advice in words if advice else "hardly better" not in words


def test_a_folder_in_use_is_left_alone(tmp_path):
    plan = write_plan(tmp_path / "plan.toml", **SHORT)
    for out in (tmp_path, plan):
        with pytest.raises(hushbeat.UserError, match="not an empty folder"):
            hushbeat.train(plan, devices=100, out=out)
    assert list(tmp_path.iterdir()) == [plan]


def test_simulate_takes_gradients_at_the_initial_weights(tmp_path):
    plan = write_plan(tmp_path / "p.toml", **{**SHORT, "question": [{**HIGH, "loss_share": 0.1}]})
    hushbeat.init(plan, tmp_path / "store.db")
    span, truth = {"since": DAY_ONE, "until": DAY_ONE + 3 * 3600}, tmp_path / "truth.csv"
    assert hushbeat.simulate(plan, log=tmp_path / "log", devices=60, truth=truth, **span) == 60
    rows = csv.DictReader(truth.read_text().splitlines())
    losses = {row["value"] for row in rows if row["statistic"] == "high.loss"}
    assert losses == {"0.6931"}
