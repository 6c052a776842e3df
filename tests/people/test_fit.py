"""The benchmark's fit and cross-validation, on the real recordings and with fixed seeds."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hushbeat_device_sim.people.parameters import fitted, fitted_days

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"


@pytest.fixture(scope="module")
def benchmark():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        return SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks" / "people.py")))


@pytest.fixture(scope="module")
def real(benchmark):
    if not (DATA / "population").is_dir():
        pytest.skip("the real recordings in ../shared/data/population are missing")
    return benchmark.load_people(DATA)


def numbers(value):
    if isinstance(value, dict | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return [number for part in parts for number in numbers(part)]
    return [] if isinstance(value, str) else [value]


def test_the_shipped_parameters_are_the_fit(benchmark, real):
    again = numbers(benchmark.fit(real).model_dump())
    assert again == pytest.approx(numbers(fitted().model_dump()), rel=1e-3, abs=2e-3)


def test_the_shipped_daily_parameters_are_the_fit_and_give_the_tables_figures(benchmark, real):
    module = benchmark.people_days
    days = module.load_days(DATA)
    again = numbers(module.fit_days(days).model_dump())
    assert again == pytest.approx(numbers(fitted_days().model_dump()), rel=1e-2, abs=1e-2)
    table, model = module.figures(days), module.figures(module.simulate_days(devices=3000))
    for name, value in table.items():
        allowed = 0.25 if "%" in name else 0.1 if "sd" in name else 0.02
        assert model[name] == pytest.approx(value, rel=allowed), name


def test_cross_validation_meets_its_targets_and_rejects_wrong_people(benchmark, real):
    truth = benchmark.summarise(real)

    def missed(summary):
        rows = benchmark.compare(truth, summary)
        return [name for name, _, _, error, limit in rows if limit and not error <= limit]

    simulated = benchmark.cross_validate(real, per_person=16)
    summary = benchmark.summarise(simulated)
    assert missed(summary) == []
    assert summary.days_above_120 == pytest.approx(truth.days_above_120, abs=0.12)
    assert summary.days_above_120_unbroken == pytest.approx(truth.days_above_120_unbroken, abs=0.07)
    shuffled = [np.random.default_rng(0).permutation(bpm) + 6 for bpm in simulated[::4]]
    assert len(missed(benchmark.summarise(shuffled))) == 6
