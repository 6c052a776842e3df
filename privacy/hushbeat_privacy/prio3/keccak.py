"""TurboSHAKE128 (RFC 9861) of many equally long messages at once.

On messages as short as Prio3's, a call into a hash library costs several times the hashing, and
those calls would take most of an aggregator's time.
"""

import numpy as np
from numpy.typing import NDArray

from hushbeat_core.arrays import Bytes

RATE = 168

_ROUND_CONSTANTS = np.array(
    [
        *(0x000000008000808B, 0x800000000000008B, 0x8000000000008089, 0x8000000000008003),
        *(0x8000000000008002, 0x8000000000000080, 0x000000000000800A, 0x800000008000000A),
        *(0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008),
    ],
    np.uint64,
)

# The state holds lane (x, y) in row 5x + y, so that the step χ reads whole slices.
_RATE_ROWS = np.array([5 * (lane % 5) + lane // 5 for lane in range(RATE // 8)])


def _rho_and_pi() -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
    """For each row, the row that π moves there, and the bits by which ρ turns that lane."""
    sources, turns = np.zeros(25, np.intp), np.zeros((25, 1), np.uint64)
    x, y = 1, 0
    for step in range(24):
        source = 5 * x + y
        x, y = y, (2 * x + 3 * y) % 5
        sources[5 * x + y], turns[5 * x + y] = source, (step + 1) * (step + 2) // 2 % 64
    return sources, turns


_SOURCES, _LEFT = _rho_and_pi()
_RIGHT = (64 - _LEFT) % 64


def turboshake128(messages: Bytes, domain: int, size: int) -> Bytes:
    """`size` bytes of output for each row."""
    count, length = messages.shape
    blocks = np.zeros((count, (length // RATE + 1) * RATE), np.uint8)
    blocks[:, :length] = messages
    blocks[:, length] = domain
    blocks[:, -1] ^= 0x80

    state = np.zeros((25, count), np.uint64)
    lanes = len(_RATE_ROWS)
    words = blocks.view("<u8").T
    for at in range(0, len(words), lanes):
        state[_RATE_ROWS] ^= words[at : at + lanes]
        _permute(state)

    output = np.empty((count, -(-size // 8)), "<u8")
    for at in range(0, output.shape[1], lanes):
        if at:
            _permute(state)
        output[:, at : at + lanes] = state[_RATE_ROWS[: output.shape[1] - at]].T
    return output.view(np.uint8)[:, :size]


def _permute(state: NDArray[np.uint64]) -> None:
    """Keccak-p[1600, 12], in place. Scratch arrays repeat rows so that x ± 1 is a slice."""
    count = state.shape[1]
    sheets = state.reshape(5, 5, count)
    parity, moved = np.empty((7, count), np.uint64), np.empty((35, count), np.uint64)
    lanes = moved[:25]
    for constant in _ROUND_CONSTANTS:
        # θ
        np.bitwise_xor.reduce(sheets, axis=1, out=parity[1:6])
        parity[0], parity[6] = parity[5], parity[1]
        sheets ^= (parity[:5] ^ (parity[2:] << 1 | parity[2:] >> 63))[:, None]
        # ρ and π
        state.take(_SOURCES, axis=0, out=lanes, mode="clip")
        np.right_shift(lanes, _RIGHT, out=state)
        lanes <<= _LEFT
        lanes |= state
        # χ, and the round constant
        moved[25:] = moved[:10]
        np.invert(moved[5:30], out=state)
        state &= moved[10:]
        state ^= lanes
        state[0] ^= constant
