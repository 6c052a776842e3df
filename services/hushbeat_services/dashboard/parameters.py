"""A request's parameters, checked against the plan and the stated limits."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException

from hushbeat_core.errors import UserError
from hushbeat_core.times import parse_optional_time
from hushbeat_privacy.clock import Time
from hushbeat_releases.views import SMOOTHED, View

DEFAULT_PAGE_ROWS = 5_000
MAX_FLAG_MEANS = 1_000_000
MAX_NUMBERS = 100_000_000
MAX_PAGE_ROWS = 20_000
MAX_POINTS = 720
MAX_SMOOTHED_VALUES = 100_000
MAX_WINDOWS = 600_000


@contextmanager
def bad_request() -> Iterator[None]:
    """Show a mistake to the reader. Other errors are the store's, and name its address."""
    try:
        yield
    except UserError as error:
        raise HTTPException(400, str(error)) from None


def parse_view(text: str, time: Time) -> View:
    view = View.parse(text, time)
    check_length(view.seconds, time)
    return view


def windows_of(view: str) -> str:
    """The view whose rows these are: the smoothed one has those of single windows."""
    return "window" if view == SMOOTHED else view


def check_length(seconds: int, time: Time) -> None:
    if seconds > MAX_WINDOWS * time.window:
        raise UserError(f"That covers over {MAX_WINDOWS:,} windows. Ask for a shorter span.")


def parse_span(since: str | None, until: str | None) -> tuple[int | None, int | None]:
    start, end = parse_optional_time(since), parse_optional_time(until)
    if start is not None and end is not None and start >= end:
        raise UserError("The span is empty. Make `until` later than `since`.")
    return start, end
