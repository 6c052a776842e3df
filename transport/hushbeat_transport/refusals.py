"""Errors that folder logs and Kafka logs share."""

from hushbeat_core.errors import UserError
from hushbeat_core.times import format_time
from hushbeat_transport.log import DataLostError


def missing_log(address: str) -> UserError:
    return UserError(
        f"There is no log at {address}. Check the address, or write to it with `hushbeat simulate`."
    )


def other_kind(address: str, *, replay: bool) -> UserError:
    """`replay` is what the log is, and the caller wanted the other."""
    if replay:
        return UserError(
            f"{address} is a replay log, whose writer set the arrival times. Read it with "
            "--replay, or use another log for live reports."
        )
    return UserError(
        f"{address} is a live log, which stamps its own arrival times. Use it without --replay, "
        "or write a past span to another log."
    )


def ended_log(address: str, until: int) -> UserError:
    return UserError(
        f"{address} holds a finished span, sealed at {format_time(until)}, and takes no more "
        "records. Write to a new log."
    )


def data_lost(address: str, whole_from_ms: int) -> DataLostError:
    return DataLostError(
        f"Records that are still needed have been removed from {address}; it is whole only from "
        f"{format_time(-(-whole_from_ms // 1000))}. Keep records for longer, and go on from a "
        "later period.",
        whole_from_ms,
    )
