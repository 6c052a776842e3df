"""Daily signals, cells and the local clock. Seeds are fixed."""

from pathlib import Path

import numpy as np
import pytest

from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, parse_time
from hushbeat_device_sim.importers import read_readings
from hushbeat_device_sim.people import Scenario, populate
from hushbeat_privacy.cohorts import Cells, Dimension, cell_names
from hushbeat_privacy.measurements import Measurement
from hushbeat_privacy.signals import HEART_RATE, RESTING_BPM, STEPS, SignalSpec
from hushbeat_schemas.documents import parse_toml
from support.reading_files import read, write
from support.shared_data import shared_data

HOUR, START = 3600, parse_time("2026-03-28")
OUTBREAK = Path(__file__).parents[2] / "examples" / "scenarios" / "fever-watch.toml"


def cells(catch_all=None, **sizes):
    dimensions = tuple(
        Dimension(name=name, values=tuple(own), sizes=tuple(own.values()), catch_all=catch_all)
        for name, own in sizes.items()
    )
    return Cells(cell_names(dimensions), dimensions)


REGIONS = cells(
    region={"north": 60, "south": 39, "islands": 1}, age={"18-39": 1, "40-64": 1, "65+": 1}
)


def crowd(scenario="", devices=600, cohorts=REGIONS, asked=(RESTING_BPM,), **more):
    story = parse_toml(scenario.encode(), Scenario, "test.toml")
    signals = {signal.name: signal for signal in asked}
    return populate(cohorts, devices, start=START, seed=1, scenario=story, signals=signals, **more)


def days(people, first, count, signal=RESTING_BPM):
    """Devices by days."""
    spans = (START + day * DAY for day in range(first, first + count))
    daily = [Measurement(signal=signal).reduced(people.readings(signal, t, t + DAY)) for t in spans]
    return np.column_stack(daily)[people.profile_of_device]


def changes(values):
    """Each day after the first 28 against the median of the 28 before it."""
    before = np.lib.stride_tricks.sliding_window_view(values[:, :-1], 28, axis=1)
    enough = np.isfinite(before).sum(axis=2) >= 14
    baseline = np.full(enough.shape, np.nan)
    baseline[enough] = np.nanmedian(before[enough], axis=1)
    return (values[:, 28:] - baseline).round(4)


def elevated(change):
    return (change > 5).sum(axis=0) / np.isfinite(change).sum(axis=0)


def places(people):
    return people.cohort_of_profile[people.profile_of_device]


def test_cells_follow_the_plans_sizes_and_ages_unless_the_scenario_differs():
    people = crowd(devices=3000)
    assert np.bincount(places(people)).tolist() == [600] * 3 + [390] * 3 + [10] * 3
    assert people.attributes(START)["age"][people.cohort_of_profile % 3 == 2].min() >= 65
    weights = "[cohorts]\n'north/*'.weight=1\n'south/*'.weight=2\n'islands/*'.weight=0"
    assert np.bincount(places(crowd(weights, 900))).tolist() == [100] * 3 + [200] * 3


def test_a_cell_overrides_its_roll_up():
    rise = days(crowd("[cohorts]\n'north/65+'.bpm=1\n'north/*'.bpm=4"), 0, 5) - days(crowd(), 0, 5)
    by_cell = [np.nanmean(rise[places(crowd()) == place]) for place in range(4)]
    assert by_cell == pytest.approx([4, 4, 1, 0])


def test_small_cells_are_varied_and_a_share_counts_devices():
    many = cells(a={str(i): 1 + i for i in range(30)}, b={f"b{i}": 1 for i in range(30)})
    event = "[[events]]\nsince='0s'\nuntil='1d'\nshare=0.03\nbpm=8"
    people, plain = crowd(event, 200_000, many), crowd("", 200_000, many)
    rise = days(people, 0, 1) - days(plain, 0, 1)
    assert (rise[np.isfinite(rise)] > 0).mean() == pytest.approx(0.03, abs=0.002)
    assert np.bincount(people.cohort_of_profile).min() >= 14


def test_built_in_days_do_not_depend_on_the_order_of_calls_and_follow_heart_rate():
    people = crowd()
    late, early = days(people, 3, 1), days(people, -40, 44)
    np.testing.assert_array_equal(late[:, 0], early[:, -1])
    assert people.readings(RESTING_BPM, START - DAY, START + DAY).means.shape == (600, 2)
    worn = np.isfinite(early).any(axis=1)
    levels = people.attributes(START)["resting_bpm"][worn]
    assert np.corrcoef(np.nanmean(early[worn], axis=1), levels)[0, 1] > 0.9


def test_steps_are_spread_over_local_waking_hours():
    people = crowd("time_zones={'+03:00'=1}", asked=[STEPS])
    whole = days(crowd(asked=[STEPS]), 0, 1, STEPS)[:, 0]

    def total(since, until, hours=None):
        minutes = people.readings(STEPS, START + since, START + until)
        return Measurement(signal=STEPS, reduce="sum", hours=hours).reduced(minutes)

    np.testing.assert_array_equal(total(-3 * HOUR, 21 * HOUR), whole)
    np.testing.assert_array_equal(total(0, DAY, hours=(0, 4)), whole * 0)
    np.testing.assert_allclose(total(9 * HOUR, 9 * HOUR + 300), whole / 16 / 12)


def test_a_declared_signal_is_drawn_from_its_mean_and_spread():
    for mean, spread in (-1, 0.5), (40, 20):
        signal = SignalSpec(unit="x", mean=mean, spread=spread, daily=True).signal("own")
        values = days(crowd(devices=4000, asked=[signal]), 0, 3, signal)
        assert (np.nanmean(values), np.nanstd(values)) == pytest.approx((mean, spread), rel=0.06)
    with pytest.raises(UserError, match=r"`mean` and `spread`.*signals\.own"):
        crowd(asked=[SignalSpec(unit="x").signal("own")])


def test_events_add_to_and_scale_any_signal():
    event = "[[events]]\nsince='1d'\nuntil='54h'\nbpm=8\nscale.steps=0.5\nadd.steps=100"
    ill, well = crowd(event), crowd()
    assert np.nanmean(days(ill, 0, 4) - days(well, 0, 4), axis=0) == pytest.approx([0, 8, 2, 0])
    np.testing.assert_allclose(days(ill, 1, 1, STEPS), days(well, 1, 1, STEPS) / 2 + 100)
    with pytest.raises(UserError, match="moves 'stpes'"):
        crowd("[[events]]\nsince='1d'\nuntil='2d'\nadd.stpes=1")
    with pytest.raises(UserError, match="Give bpm, add or scale"):
        crowd("[[events]]\nsince='1d'\nuntil='2d'")


def test_the_example_outbreak_raises_the_elevated_share_in_one_region():
    people = crowd(OUTBREAK.read_text(), 12_000, local_clock=True)
    change, region = changes(days(people, 13 - 28, 30)), places(people) // 3
    north, south = (np.diff(elevated(change[region == one]))[0] for one in (0, 1))
    assert abs(north) < 0.015
    assert south > 0.06


def test_the_local_clock_is_the_wall_clock_through_both_changes():
    berlin = crowd("time_zones={'Europe/Berlin'=1}", 9, asked=[HEART_RATE], local_clock=True)
    expected = crowd("", 9, asked=[HEART_RATE]).minutes(START // 60, 2880)
    expected[:, 26 * 60 : 27 * 60] = np.nan
    np.testing.assert_array_equal(berlin.minutes(START // 60, 2880), expected)
    walls = ["03-29T01:59", "03-29T03:00", "10-25T01:59", "10-25T02:30", "10-25T03:00"]
    offsets = [berlin.offsets(parse_time(f"2026-{wall}Z"))[0] / HOUR for wall in walls]
    assert offsets == [1, 2, 2, 1, 1]
    assert not crowd("time_zones={'Europe/Berlin'=1}").offsets(START).any()


@pytest.mark.parametrize(
    ("since", "hour"), [("'2026-03-28T20:00Z'", 29), ("'20h'", 20), ("2026-03-29", 24)]
)
def test_on_the_local_clock_only_an_instant_is_the_same_everywhere(since, hour):
    zone = "time_zones={'Asia/Tokyo'=1}\n"
    ill, well = (
        crowd(text, 30, asked=[HEART_RATE], local_clock=True).minutes(START // 60, 2880)
        for text in (f"{zone}[[events]]\nsince={since}\nuntil='9d'\nbpm=3", zone)
    )
    assert np.flatnonzero(np.nanmean(ill - well, axis=0))[0] == hour * 60


def test_a_device_walks_through_one_persons_days_and_back(tmp_path):
    table = "person,date,rhr\na,2025-06-01,61\na,2025-06-02,62\na,2025-06-04,64\nb,2025-07-01,90\n"
    lived = np.nan_to_num(days(crowd("", 100, ["all"], readings=read(tmp_path, table)), -4, 8))
    trips = {tuple(np.roll([61, 62, 0, 64, 64, 0, 62, 61], lead)) for lead in range(8)}
    assert set(map(tuple, lived)) == trips | {(90,) * 8}
    assert (lived[:, 0] == 90).mean() == pytest.approx(0.2, abs=0.02)


def test_the_real_table_keeps_its_figures_and_holds_steady(caplog):
    readings = read_readings(shared_data("daily/lifesnaps_days.csv"))
    values = days(crowd(devices=20_000, readings=readings), -28, 34)
    assert np.nanmean(values, axis=0) == pytest.approx(65.97, abs=0.06)
    assert np.nanstd(values) == pytest.approx(7.30, abs=0.05)
    assert np.nanstd(changes(values)) == pytest.approx(2.65, abs=0.15)
    assert elevated(changes(values)) == pytest.approx(0.036, abs=0.005)
    assert "age_band is not used" in caplog.text


def test_a_signal_that_the_files_lack_is_an_error(tmp_path):
    steps = read(tmp_path, "person,date,steps\na,2025-06-01,61\n")
    rates = read(tmp_path, "time,hr\n2025-06-01 08:00,61\n")
    for readings, signal in (steps, RESTING_BPM), (steps, HEART_RATE), (rates, STEPS):
        with pytest.raises(UserError, match=f"asks about {signal.name}, but the readings have"):
            crowd(readings=readings, asked=[signal])


def test_declared_columns_and_readings_within_a_day_are_replayed(tmp_path):
    table = "person,time,steps,Skin Temp (C)\na,2025-06-01 08:00,10,0\na,2025-06-01 09:00,30,33.5\n"
    skin = SignalSpec(unit="°C", zero_counts=False).signal("skin_temp")
    people = crowd("", 1, ["all"], [STEPS, skin], readings=read(tmp_path, table))
    steps = people.readings(STEPS, START, START + DAY)
    assert (steps.times - START).tolist() == [8 * HOUR, 9 * HOUR]
    assert steps.means.tolist() == [[10, 30]]
    assert days(people, 0, 1, skin).tolist() == [[33.5]]


@pytest.mark.parametrize(
    ("column", "texts", "cohorts", "expected", "note"),
    [
        ("cohort", "x y Y", ["x", "y"], [{61}, {62, 63}], "gives each person's cohort"),
        ("cohort", "x y z", ["x", "y"], [{61}, {62}], "left out"),
        ("cohort", "x x x", ["x", "y"], [{61, 62, 63}, set()], "No person in the readings is in"),
        ("cohort", "x v w", ["x", "y"], [{61}, {62, 63}], "stand in for 'y'"),
        ("Site", "x z ", cells("y", site={"x": 1, "y": 1}), [{61}, {62, 63}], "count as 'y'"),
        ("age", "39.5 40 91", cells(age={"18-39": 1, "40+": 1}), [{61}, {62, 63}], "gives"),
        ("age_band", "<30 30-39 50-59", ["18-39", "40+"], [{61, 62}, {63}], "gives"),
        ("age_band", "<30 >=30 <30", ["18-39", "40+"], [{61, 62, 63}] * 2, "not used"),
        (
            "cohort",
            "x/p y/p y/q",
            cells(a={"x": 1, "y": 1}, b={"p": 1, "q": 1}),
            [{61}, set(), {62}, {63}],
            "'x/q'",
        ),
        ("b", "p q q", cells(a={"x": 1, "y": 1}, b={"p": 1, "q": 1}), [{61}, {62, 63}] * 2, "b"),
    ],
)
@pytest.mark.parametrize("signal", [RESTING_BPM, HEART_RATE])
def test_a_column_gives_the_cohort(
    tmp_path, caplog, signal, column, texts, cohorts, expected, note
):
    when = "2025-06-01" + " 08:00" * (signal is HEART_RATE)
    rows = [f"p{i},{when},{61 + i},{text}\n" for i, text in enumerate(texts.split(" "))]
    readings = read(tmp_path, f"person,date,{signal.name},{column}\n{''.join(rows)}")
    people = crowd("", 120, cohorts, [signal], readings=readings)
    values = days(people, 0, 1, signal)[:, 0]
    assert [set(values[places(people) == place]) for place in range(len(expected))] == expected
    assert note in caplog.text


def test_a_person_in_both_kinds_of_file_stays_one_person(tmp_path):
    rates = write(tmp_path, "person,time,hr\na,2025-06-01 08:00,71\nb,2025-06-01 08:00,72\n", "hr")
    daily = write(tmp_path, "person,date,rhr\na,2025-06-01,61\nb,2025-06-01,62\n", "days")
    people = crowd(asked=[HEART_RATE, RESTING_BPM], readings=read_readings([rates, daily]))
    assert set((days(people, 0, 1, HEART_RATE) - days(people, 0, 1))[:, 0]) == {10}
