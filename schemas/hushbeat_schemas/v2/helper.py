"""What a leader and its helper say to each other over HTTP. This is not DAP.

Every path begins `/v2/plans/FINGERPRINT`, and every request carries the plan's bearer token.

| request | body | answer |
|---|---|---|
| `GET /state` | | `HelperState` |
| `POST /verify/QUESTION` | a `request_row` for each report | a `response_row` for each |
| `POST /mark` | `Mark` | `HelperState` |
| `GET /nodes/QUESTION/REVISION?start=&stop=` | | each level's stored nodes, end to end |
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from hushbeat_core.arrays import Ints
from hushbeat_privacy.fields import Section
from hushbeat_privacy.prio3 import Sizes
from hushbeat_privacy.secure.layout import SEAL_BYTES, Metadata
from hushbeat_privacy.secure.verification import Request, Response, Verdict

PREFIX = "/v2/plans"
MAX_REPORTS_A_REQUEST = 4096
MAX_NUMBERS_A_FETCH = 500_000  # in a range's lowest level, unless it is one span

_Time = Annotated[int, Field(ge=0, le=2**62, strict=True)]
_Index = Annotated[int, Field(ge=0, le=255, strict=True)]


class Mark(Section):
    """Every report that arrived before `clock_ms` is verified, and in both share logs."""

    clock_ms: _Time
    sealed_until: _Time | None = None  # where the span ends, once a replay log has


class SeriesState(Section):
    question: _Index
    revision: _Index
    next_span: _Time
    gaps: tuple[tuple[_Time, _Time], ...]


class HelperState(Section):
    store_id: Annotated[str, Field(max_length=64)]
    mark: Mark  # the newest
    replay: bool
    since: _Time
    stop: _Time | None  # where the helper's releases end for good
    series: tuple[SeriesState, ...]


def request_row(sizes: Sizes) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("arrival_ms", ">i8"),
            ("cohort", ">u2"),
            ("window", ">u4"),
            ("nonce", np.uint8, (sizes.nonce,)),
            ("public_share", np.uint8, (sizes.public_share,)),
            ("helper_seal", np.uint8, (sizes.helper_share + SEAL_BYTES,)),
            ("verifier_share", np.uint8, (sizes.verifier_share,)),
        ]
    )


def response_row(sizes: Sizes) -> np.dtype[np.void]:
    return np.dtype([("verdict", np.uint8), ("message", np.uint8, (sizes.verifier_message,))])


def write_request(sizes: Sizes, request: Request, arrivals_ms: Ints) -> bytes:
    rows, metadata = np.empty(len(arrivals_ms), request_row(sizes)), request.metadata
    rows["arrival_ms"] = arrivals_ms
    rows["cohort"], rows["window"] = metadata.cohorts, metadata.windows
    rows["nonce"], rows["public_share"] = metadata.nonces, metadata.public_shares
    rows["helper_seal"], rows["verifier_share"] = request.helper_seals, request.verifier_shares
    return rows.tobytes()


def read_request(sizes: Sizes, body: bytes) -> tuple[Request, Ints]:
    """With the arrival times. Raises `ValueError` unless the body is whole rows."""
    rows = np.frombuffer(body, request_row(sizes))
    cohorts, windows = rows["cohort"].astype(np.int64), rows["window"].astype(np.int64)
    metadata = Metadata(cohorts, windows, rows["nonce"], rows["public_share"])
    request = Request(metadata, rows["helper_seal"], rows["verifier_share"])
    return request, rows["arrival_ms"].astype(np.int64)


def write_response(sizes: Sizes, response: Response) -> bytes:
    rows = np.empty(len(response.verdicts), response_row(sizes))
    rows["verdict"], rows["message"] = response.verdicts, response.messages
    return rows.tobytes()


def read_response(sizes: Sizes, body: bytes, count: int) -> Response:
    """Raises `ValueError` unless the body is that many verdicts."""
    rows = np.frombuffer(body, response_row(sizes))
    if len(rows) != count or (rows["verdict"] > max(Verdict)).any():
        raise ValueError("these are not the verdicts that were asked for")
    return Response(rows["verdict"], rows["message"])
