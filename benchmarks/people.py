"""Fit the built-in people, cross-validate the fit by person, and draw them beside the real ones.

python benchmarks/people.py            # the table; exit status 1 if a target is missed
python benchmarks/people.py --write    # also rewrite the parameters and docs/images/people.png
"""

import argparse
import json
import sys
import time
import tracemalloc
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import brentq, curve_fit

import people_days
from hushbeat_device_sim.importers import read_readings
from hushbeat_device_sim.people import populate
from hushbeat_device_sim.people.draws import Draws, stratified
from hushbeat_device_sim.people.model import ModelledLives
from hushbeat_device_sim.people.parameters import MINUTES_PER_DAY as DAY
from hushbeat_device_sim.people.parameters import Parameters, fitted, fitted_days
from hushbeat_device_sim.people.workouts import Workouts, usual_workouts

ROOT = Path(__file__).resolve().parent.parent
PEOPLE = ROOT / "device_sim" / "hushbeat_device_sim" / "people"
FILES = ("fitabase_minutes.csv.gz", "mmash_minutes.csv.gz")
CREDITS = (
    "Furberg, Brinton, Keating, Ortiz (2016), Crowd-sourced Fitbit datasets "
    "03.12.2016-05.12.2016, doi:10.5281/zenodo.53894, CC BY 4.0. Minute means of 8 people.",
    "Rossi, Da Pozzo, Menicagli, Tremolanti, Priami, Sirbu, Clifton, Martini, Morelli (2020), "
    "Multilevel Monitoring of Activity and Sleep in Healthy People 1.0.0, PhysioNet, "
    "doi:10.13026/cerq-fc86, ODbL 1.0. Minute means of 22 people.",
)
FOLDS = 5
PERCENTILES = (5, 50, 95)
LAGS = (1, 2, 5, 10, 15, 30, 60, 120)
BOUT_BPM = 25  # above the person's daytime median
BOUT_MINUTES = 10
WORN_MINUTES = 600  # a day with fewer says little about exercise


# A person is one array of minute means over whole days from a midnight, with NaN for no reading.


def load_people(data: Path) -> list[np.ndarray]:
    readings = read_readings([data / "population" / name for name in FILES])
    people = []
    for index in np.argsort(readings.persons):
        own = readings.person == index
        minute = (readings.time[own] // 60).astype(int)
        minute -= minute.min() // DAY * DAY
        bpm = np.full((minute.max() // DAY + 1) * DAY, np.nan)
        bpm[minute] = readings.bpm[own]
        people.append(bpm)
    return people


def runs(mask):
    """Rows of first index and end, one for each stretch of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def worn_days(bpm):
    """First minutes of the well-worn days. A recording of about 24 hours is one such day."""
    seen = np.flatnonzero(np.isfinite(bpm))
    firsts = [seen[0]] if seen[-1] - seen[0] < 1.25 * DAY else range(0, len(bpm), DAY)
    return [first for first in firsts if np.isfinite(bpm[first:][:DAY]).sum() >= WORN_MINUTES]


def pooled(per_person):
    """Everyone's values, and weights that count each person equally."""
    parts = [np.asarray(part, float) for part in per_person if len(part)]
    weights = np.concatenate([np.full(len(part), 1 / len(part)) for part in parts])
    return np.concatenate(parts), weights / len(parts)


def normal(per_person):
    values, weights = pooled(per_person)
    mean = weights @ values
    return {"mean": mean, "sd": np.sqrt(weights @ (values - mean) ** 2)}


def autocorrelation(series, lag):
    both = np.isfinite(series[lag:] + series[:-lag])
    return np.corrcoef(series[lag:][both], series[:-lag][both])[0, 1] if both.sum() > 60 else np.nan


def by_hour(series):
    hours = series.reshape(-1, 24, 60)
    with np.errstate(invalid="ignore"):
        return np.nansum(hours, axis=(0, 2)) / np.isfinite(hours).sum(axis=(0, 2))


# Fitting


def daytime_median(bpm):
    return np.nanmedian(bpm.reshape(-1, DAY)[:, 9 * 60 : 22 * 60])


def find_bouts(bpm):
    smooth = np.convolve(bpm, np.ones(5) / 5, "same")
    spans = runs(smooth > daytime_median(bpm) + BOUT_BPM)
    return spans[spans[:, 1] - spans[:, 0] >= BOUT_MINUTES]


def find_sleeps(bpm):
    """In each night on the wrist, the stretch that lies furthest below the person's mid level."""
    level = (np.nanpercentile(bpm, 10) + daytime_median(bpm)) / 2
    sleeps = []
    for midnight in range(DAY, len(bpm), DAY):
        if np.isfinite(bpm[midnight:][:360]).mean() < 0.7:
            continue
        evening = midnight - 240
        below = np.nan_to_num(np.clip(level - bpm[evening : midnight + 720], -8, 8), nan=-0.5)
        total = np.concatenate([[0], np.cumsum(below)])
        until = np.argmax(total - np.minimum.accumulate(total))
        since = np.argmin(total[: until + 1])
        if 180 <= until - since <= 720:
            sleeps.append((evening + since, evening + until))
    return np.array(sleeps, int).reshape(-1, 2)


def fit_sleep(sleeps):
    middles = [(spans.mean(axis=1) + DAY / 2) % DAY - DAY / 2 for spans in sleeps]
    lengths = [spans[:, 1] - spans[:, 0] for spans in sleeps]
    return {"middle_minute": normal(middles), "length_minutes": normal(lengths)}


def fit_exercise(people, bouts):
    """The model has at most one bout a day, so each day's largest is fitted."""
    shares, starts, lengths, rises, recoveries = [], [], [], [], []
    for bpm, spans in zip(people, bouts, strict=True):
        above = np.append(bpm - daytime_median(bpm), np.full(30, np.nan))
        days = worn_days(bpm)
        largest = [
            max(own, key=lambda span: above[slice(*span)].sum())
            for first in days
            if len(own := spans[(first <= spans[:, 0]) & (spans[:, 0] < first + DAY)])
        ]
        shares += [len(largest) / len(days)] if days else []
        starts.append([since % DAY // 60 for since, _ in largest])
        lengths.append([np.log(until - since) for since, until in largest])
        rises.append([np.log(above[since:until].mean()) for since, until in largest])
        recoveries += [above[until - 2 :][:30] for _, until in largest]
    hours, weights = pooled(starts)
    by_start = np.bincount(hours.astype(int), weights, 24)
    (_, recovery, _), _ = curve_fit(
        lambda minute, height, minutes, floor: height * np.exp(-minute / minutes) + floor,
        np.arange(30),
        np.nanmean(recoveries, axis=0),
        p0=(20, 5, 5),
    )
    # Kinds of workout differ in effort, which accounts for part of the spread.
    efforts = np.log(Workouts([(10_000, usual_workouts(1))], Draws(0)).efforts(0))
    rise = normal(rises)
    return {
        "share_of_days": np.mean(shares),
        "start_weights": (np.roll(by_start, 1) + 2 * by_start + np.roll(by_start, -1)) / 4,
        "log_minutes": normal(lengths),
        "log_rise_bpm": {
            "mean": rise["mean"] - efforts.mean(),
            "sd": np.sqrt(max(rise["sd"] ** 2 - efforts.var(), 0)),
        },
        "recovery_minutes": recovery,
    }


def split_states(bpm, bouts, sleeps):
    """The person's minutes asleep, and awake but not exercising. Unscored nights are in neither."""
    minute = np.arange(len(bpm)) % DAY
    asleep, awake = np.zeros(len(bpm), bool), (minute >= 8 * 60) & (minute < 23 * 60)
    for since, until in sleeps:
        midnight = round((since + until) / 2 / DAY) * DAY
        awake[midnight - 60 : midnight + 8 * 60] = True
        asleep[since:until], awake[since:until] = True, False
    for since, until in bouts:
        asleep[since : until + 10] = awake[since : until + 10] = False
    return np.where([asleep, awake], bpm, np.nan)


def state_means(states):
    with np.errstate(invalid="ignore"):
        return np.nansum(states, axis=1) / np.isfinite(states).sum(axis=1)


def either_state(states):
    return np.fmax(*states)


def fit_levels(states):
    """Personal levels and the shared rhythm, by backfitting; and what they leave unexplained."""
    rhythm = np.zeros(24)
    for _ in range(8):
        flat = [own - np.resize(np.repeat(rhythm, 60), own.shape[1]) for own in states]
        levels = np.array([state_means(own) for own in flat])
        left = [own - level[:, None] for own, level in zip(flat, levels, strict=True)]
        rhythm += np.nanmean([by_hour(either_state(own)) for own in left], axis=0)
        rhythm -= rhythm.mean()
    rises = levels[:, 1] - levels[:, 0]
    # Whoever takes the device off at night is given the usual rise.
    resting = np.where(np.isnan(rises), levels[:, 1] - np.nanmean(rises), levels[:, 0])
    return {
        "resting_bpm": normal([resting]),
        "waking_rise_bpm": normal([rises[np.isfinite(rises)]]),
        "rhythm_bpm": rhythm,
    }, left


def skew_for(skewness):
    """The a that gives z + a(z² − 1) this skewness."""
    return brentq(lambda a: (6 * a + 8 * a**3) / (1 + 2 * a**2) ** 1.5 - skewness, 0, 1)


def fit_wander(left):
    sd = np.sqrt(np.nanmean([state_means(own**2) for own in left], axis=0))
    by_state = [np.clip(own / sd[:, None], -4, 4) for own in left]
    scores = [either_state(own) for own in by_state]
    second, third = (np.nanmean([state_means(z**n) for z in by_state], axis=0) for n in (2, 3))
    asleep_skew, awake_skew = map(skew_for, third / second**1.5)
    skew = (asleep_skew + 2 * awake_skew) / 3

    def expected(lag, quick, slow, share):
        plain = (1 - share) * np.exp(-lag / quick) + share * np.exp(-lag / slow)
        return (plain + 2 * skew**2 * plain**2) / (1 + 2 * skew**2)

    seen = [np.nanmean([autocorrelation(own, lag) for own in scores]) for lag in LAGS]
    (quick, slow, share), _ = curve_fit(
        expected, np.array(LAGS), seen, p0=(3, 60, 0.5), bounds=((0.5, 15, 0), (15, 180, 1))
    )
    return {
        "quick_minutes": quick,
        "slow_minutes": slow,
        "slow_share": share,
        "asleep_sd_bpm": sd[0],
        "awake_sd_bpm": sd[1],
        "asleep_skew": asleep_skew,
        "awake_skew": awake_skew,
    }


def fit_wear(people):
    """Gaps between first and last reading: a day or more, a night (over 03:00), or a break."""
    days_off, nights_off, rates, lengths = [], [], [], []
    for bpm in people:
        gaps = runs(np.isnan(bpm))
        gaps = gaps[(gaps[:, 0] > 0) & (gaps[:, 1] < len(bpm))]
        minutes = gaps[:, 1] - gaps[:, 0]
        span = np.ptp(np.flatnonzero(np.isfinite(bpm))) + 1
        long = minutes >= DAY
        night = ~long & (minutes >= 240) & (np.diff((gaps - 180) // DAY).ravel() > 0)
        short = ~long & ~night & (minutes >= 5)
        days = (span - minutes[long].sum()) / DAY
        days_off.append(minutes[long].sum() / span)
        nights_off.append(min(night.sum() / days, 1))
        rates.append(short.sum() / days)
        lengths.append(np.log(minutes[short]))
    return {
        "share_of_days_off": np.mean(days_off),
        "share_of_nights_off": np.mean(nights_off),
        "breaks_per_day": np.mean(rates),
        "log_break_minutes": normal(lengths),
    }


def fit(people) -> Parameters:
    people = [np.where(bpm < 30, np.nan, bpm) for bpm in people]  # sensor artefacts
    bouts, sleeps = [find_bouts(bpm) for bpm in people], [find_sleeps(bpm) for bpm in people]
    levels, left = fit_levels(list(map(split_states, people, bouts, sleeps)))
    numbers = {
        "credits": CREDITS,
        "levels": levels,
        "sleep": fit_sleep(sleeps),
        "exercise": fit_exercise(people, bouts),
        "wander": fit_wander(left),
        "wear": fit_wear(people),
    }
    text = json.dumps(numbers, default=list)
    rounded = json.loads(text, parse_float=lambda digits: round(float(digits), 3))
    return Parameters.model_validate_json(json.dumps(rounded))


# Comparing


def simulate(model: Parameters, count: int, seed: int, days: int = 3) -> list[np.ndarray]:
    draws = Draws(seed)
    workouts = Workouts([(count, usual_workouts(model.exercise.share_of_days))], draws)
    lives = ModelledLives(model, 18 + 67 * stratified(draws.stream("age"), count), workouts, draws)
    return list(np.concatenate([lives.day(day) for day in range(days)]).T.astype(float, order="C"))


def cross_validate(people, per_person: int) -> list[np.ndarray]:
    """For each fold, simulated people from a fit that never saw it, in proportion to its size."""
    fold_of = np.random.default_rng(0).permutation(len(people)) % FOLDS
    simulated = []
    for fold in range(FOLDS):
        model = fit([bpm for bpm, own in zip(people, fold_of, strict=True) if own != fold])
        simulated += simulate(model, per_person * int((fold_of == fold).sum()), seed=fold)
    return simulated


@dataclass(frozen=True)
class Summary:
    """Every figure counts each person equally."""

    hourly_bpm: np.ndarray
    share_by_bpm: np.ndarray
    percentiles_bpm: np.ndarray
    autocorrelation: dict[int, float]
    days_above_120: float
    days_above_120_unbroken: float
    worn: float


def summarise(people) -> Summary:
    seen = [bpm[np.isfinite(bpm)] for bpm in people]
    counts = [np.bincount(np.rint(bpm).astype(int), minlength=256) / len(bpm) for bpm in seen]
    shares = np.mean(counts, axis=0)
    high = [[bpm[first:][:DAY] > 120 for first in worn_days(bpm)] for bpm in people]
    total = normal([[day.sum() >= 10 for day in days] for days in high])
    unbroken = normal(
        [[sliding_window_view(day, 10).all(axis=1).any() for day in days] for days in high]
    )
    spans = [np.ptp(np.flatnonzero(np.isfinite(bpm))) + 1 for bpm in people]
    return Summary(
        hourly_bpm=np.nanmean([by_hour(bpm) for bpm in people], axis=0),
        share_by_bpm=shares,
        # Readings are whole numbers; each is taken to stand for the half beat either side.
        percentiles_bpm=np.interp(PERCENTILES, 100 * np.cumsum(shares), np.arange(256) + 0.5),
        autocorrelation={
            lag: np.nanmean([autocorrelation(bpm, lag) for bpm in people]) for lag in LAGS
        },
        days_above_120=total["mean"],
        days_above_120_unbroken=unbroken["mean"],
        worn=np.mean([len(bpm) / span for bpm, span in zip(seen, spans, strict=True)]),
    )


def compare(real: Summary, model: Summary) -> list[tuple[str, float, float, float, float | None]]:
    """Rows of figure, real value, simulated value, error and the largest error allowed."""
    pairs = [
        *(
            (f"{level}th percentile, bpm", real.percentiles_bpm[i], model.percentiles_bpm[i], 3)
            for i, level in enumerate(PERCENTILES)
        ),
        *(
            (f"autocorrelation, {m} min", real.autocorrelation[m], model.autocorrelation[m], 0.1)
            for m in (1, 15)
        ),
        ("days with 10 min above 120", real.days_above_120, model.days_above_120, None),
        ("the same, unbroken", real.days_above_120_unbroken, model.days_above_120_unbroken, None),
        ("minutes with a reading", real.worn, model.worn, None),
    ]
    rmse = np.sqrt(np.mean((real.hourly_bpm - model.hourly_bpm) ** 2))
    hourly = ("hourly means, bpm (RMSE)", real.hourly_bpm.mean(), model.hourly_bpm.mean(), rmse, 3)
    return [hourly, *((name, a, b, abs(a - b), limit) for name, a, b, limit in pairs)]


def draw(people, simulated, real: Summary, model: Summary, path: Path) -> None:
    from matplotlib.figure import Figure  # only --write needs it

    figure = Figure(figsize=(11, 7), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=(1, 1.25))
    hourly, spread, memory = top.subplots(1, 3)
    examples = bottom.subplots(3, 2, sharex=True, sharey=True)
    sides = (
        ("Real", "#333333", real, people[-3:]),
        ("Simulated", "#d1495b", model, simulated[:: len(simulated) // 3][:3]),
    )
    for column, (label, colour, summary, some) in enumerate(sides):
        hourly.plot(np.arange(24) + 0.5, summary.hourly_bpm, color=colour, label=label)
        spread.plot(100 * summary.share_by_bpm, color=colour)
        memory.semilogx(LAGS, list(summary.autocorrelation.values()), "o-", color=colour)
        examples[0, column].set_title(f"{label}: a day of three people")
        for axes, bpm in zip(examples[:, column], some, strict=True):
            axes.plot(9 + np.arange(DAY) / 60, bpm[9 * 60 :][:DAY], color=colour, linewidth=0.6)
    hourly.set(title="Mean by hour", xlabel="hour", ylabel="bpm", xticks=range(0, 25, 6))
    hourly.legend(frameon=False)
    spread.set(title="All minutes", xlabel="bpm", ylabel="% of minutes", xlim=(35, 160))
    memory.set(title="Autocorrelation within a person", xlabel="minutes apart", ylim=(0, 1))
    memory.set_xticks(LAGS, map(str, LAGS))
    memory.minorticks_off()
    examples[1, 0].set(ylabel="bpm", ylim=(35, 170), xlim=(9, 33))
    examples[2, 0].set_xticks(range(12, 33, 6), [f"{h % 24:02}:00" for h in range(12, 33, 6)])
    for axes in (hourly, spread, memory, *examples.flat):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def cost_of_a_day() -> tuple[float, float]:
    def day():
        populate(["18-39", "40-64", "65+"], 1_000_000, start=0, seed=0).minutes(0, DAY)

    began = time.process_time()
    day()
    seconds = time.process_time() - began
    tracemalloc.start()  # apart, since tracing slows the run
    day()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, peak_bytes / 1e6


def compare_days(data: Path, write: bool) -> None:
    days = people_days.load_days(data)
    if write:
        text = people_days.fit_days(days).model_dump_json(indent=2)
        (PEOPLE / "fitted_days.json").write_text(text + "\n")
        fitted_days.cache_clear()
    replayed = people_days.simulate_days(read_readings(data / people_days.FILE))
    columns = [people_days.figures(own) for own in (days, replayed, people_days.simulate_days())]
    print("\n| | the table | replayed | built-in |\n|---|---|---|---|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{own[name]:,.2f}' for own in columns)} |")
    print()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--write", action="store_true", help="rewrite parameters and picture")
    options = parser.parse_args()

    people = load_people(options.data)
    simulated = cross_validate(people, per_person=100)
    real, model = summarise(people), summarise(simulated)
    rows = compare(real, model)
    print(f"{len(people)} real people, {len(simulated):,} simulated from {FOLDS} folds\n")
    print("| | real | simulated | error | target |\n|---|---|---|---|---|")
    for name, seen, made, error, limit in rows:
        print(f"| {name} | {seen:.2f} | {made:.2f} | {error:.2f} | {limit or ''} |")

    parameters = fit(people)
    if options.write:
        (PEOPLE / "fitted.json").write_text(parameters.model_dump_json(indent=2) + "\n")
        draw(people, simulated, real, model, ROOT / "docs" / "images" / "people.png")
    else:
        same = "equal" if parameters == fitted() else "DIFFER from"
        print(f"\nThe shipped parameters {same} a fit to everyone.")

    compare_days(options.data, options.write)
    seconds, megabytes = cost_of_a_day()
    print(f"A million devices and a day of minutes: {seconds:.2f} s of CPU, {megabytes:.0f} MB.")
    return any(limit and error > limit for *_, error, limit in rows)


if __name__ == "__main__":
    sys.exit(main())
