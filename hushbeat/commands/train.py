"""`hushbeat train`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from hushbeat.commands import reading_options as files
from hushbeat.commands.options import AsJson, PlanFile
from hushbeat.commands.terminal import stop_on_signal

_WORTHWHILE = 0.98  # a model has learnt something if its loss is below this part of a constant's


def train(
    plan: PlanFile,
    devices: Annotated[int, typer.Option(metavar="N", help="The fleet's size.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="A new folder for the lock, the log and the store.")
    ],
    periods: Annotated[int, typer.Option(metavar="N", help="How many periods to train for.")] = 1,
    question: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model to score; by default the first.")
    ] = None,
    fold: Annotated[
        int, typer.Option(metavar="1..5", help="Which fifth of the readings' people to leave out.")
    ] = 1,
    late: Annotated[
        float, typer.Option(metavar="SHARE", help="Reports that sync from minutes to a day late.")
    ] = 0.0,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="Fixes the people, never the privacy noise.")
    ] = None,
    unsealed: Annotated[
        bool, typer.Option("--unsealed", help="Leave out a secure plan's cryptography, for speed.")
    ] = False,
    as_json: AsJson = False,
    readings: files.ReadingFiles = None,
    timezone: files.Timezone = None,
    date_order: files.DateOrder = None,
    time_column: files.TimeColumn = None,
    bpm_column: files.BpmColumn = None,
    person_column: files.PersonColumn = None,
    recorded: files.Recorded = None,
) -> None:
    """Rehearse a plan's model on a simulated fleet, and score it on people left out."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from hushbeat.training import rehearsal

    hints = (timezone, date_order, time_column, bpm_column, person_column, recorded)
    real = files.load_readings(readings, *hints) if readings else None
    bar = Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)
    )
    task = bar.add_task("Training")

    def watch(done: int, windows: int) -> None:
        bar.start()
        bar.update(task, completed=done, total=windows)

    with stop_on_signal() as stop:
        try:
            result = rehearsal.train(
                plan,
                devices=devices,
                out=out,
                readings=real,
                periods=periods,
                question=question,
                fold=fold,
                late=late,
                seed=seed,
                unsealed=unsealed,
                stop=stop,
                watch=watch,
            )
        finally:
            if bar.live.is_started:
                bar.stop()
    print(json.dumps(result, indent=2) if as_json else _in_words(result))


def _in_words(result: dict[str, Any]) -> str:
    key = "log_loss" if "log_loss" in result else "squared_error"
    unit = "nats" if key == "log_loss" else "the signal's unit squared"
    private, plain, constant = (result[key + x] for x in ("", "_without_privacy", "_of_constant"))
    excess = f"  ({private / plain - 1:+.1%} against no privacy)" if plain >= 1e-4 else ""
    people = f" from {count:,} people" if (count := result["people_left_out"]) else ""
    return "\n".join(
        [
            "Stopped early. " * result["stopped"] + f"Trained {result['question']} for "
            f"{result['rounds']:,} rounds on {result['devices']:,} devices.",
            f"{key.replace('_', ' ').capitalize()} on examples{people} left out, in {unit}:",
            f"  the fleet's model   {private:.4f}{excess}",
            f"  without privacy     {plain:.4f}",
            f"  a constant guess    {constant:.4f}",
            *_advice(private, plain, constant),
            f"`export` and `dashboard` open the store, {result['store']}",
        ]
    )


def _advice(private: float, plain: float, constant: float) -> list[str]:
    if plain >= _WORTHWHILE * constant or constant < 1e-4:
        return [
            "Even without privacy, this model is hardly better than a constant. Check the target's "
            "limits and each feature's `range`, or try other features or a hidden layer."
        ]
    if private >= _WORTHWHILE * constant:
        return [
            "The fleet's model is hardly better than a constant, or worse. Each round is one step "
            "of training, so try more --periods or a shorter `time.window`, then more --devices."
        ]
    return []
