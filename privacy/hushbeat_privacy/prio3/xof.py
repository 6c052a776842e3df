"""XofTurboShake128: seeds and field elements derived from a seed, a tag and a binder."""

from threading import Lock

import numpy as np

from hushbeat_core.arrays import Bytes
from hushbeat_core.errors import UserError
from hushbeat_privacy.prio3.field import Field

SEED_SIZE = 32
_DOMAIN = 1
# Each hash lets go of the GIL four times, so two threads that hash at once mostly hand it over.
_HASHING = Lock()


def derive_seeds(tag: bytes, seeds: Bytes | bytes, *binder: Bytes | bytes) -> Bytes:
    """A new seed for each row. A part given as `bytes` is the same for all rows."""
    return _hash(_messages(tag, seeds, *binder), SEED_SIZE)


def expand(
    field: Field, length: int, tag: bytes, seeds: Bytes | bytes, *binder: Bytes | bytes
) -> Bytes:
    """An encoded vector of uniform elements for each row. Draws past the modulus are skipped."""
    messages = _messages(tag, seeds, *binder)
    vectors = _hash(messages, length * field.size).copy()
    for row in np.flatnonzero(~field.in_range(vectors)):
        draws, kept = length, vectors[:0]
        while len(kept) < length:
            draws *= 2
            stream = _hash(messages[row, None], draws * field.size).reshape(draws, field.size)
            kept = stream[field.in_range(stream)]
        vectors[row] = kept[:length].ravel()
    return vectors


def _messages(tag: bytes, *parts: Bytes | bytes) -> Bytes:
    prefix = len(tag).to_bytes(2, "little") + tag + bytes([SEED_SIZE])
    count = next(len(part) for part in parts if not isinstance(part, bytes))
    columns = [
        np.frombuffer(part, np.uint8)[None].repeat(count, 0) if isinstance(part, bytes) else part
        for part in (prefix, *parts)
    ]
    return np.concatenate(columns, axis=1)


def _hash(messages: Bytes, size: int) -> Bytes:
    try:
        from Crypto.Hash import TurboSHAKE128
    except ImportError:
        raise UserError(
            "Secure aggregation needs pycryptodome. Install hushbeat-device[secure]."
        ) from None
    rows = np.ascontiguousarray(messages).view(f"V{messages.shape[1]}")[:, 0].tolist()
    with _HASHING:
        digests = [TurboSHAKE128.new(data=row, domain=_DOMAIN).read(size) for row in rows]
    return np.frombuffer(b"".join(digests), np.uint8).reshape(len(messages), size)
