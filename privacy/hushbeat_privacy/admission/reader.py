"""Reading the fields of a binary message in order, with no read past its end."""


class Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    @property
    def at_end(self) -> bool:
        return self._at == len(self._data)

    def take(self, count: int) -> bytes:
        start, self._at = self._at, self._at + count
        if self._at > len(self._data):
            raise ValueError("the message is cut short")
        return self._data[start : self._at]

    def rest(self) -> bytes:
        return self.take(len(self._data) - self._at)

    def number(self, size: int) -> int:
        """An unsigned big-endian integer of `size` bytes."""
        return int.from_bytes(self.take(size))

    def varint(self) -> int:
        """An integer of RFC 9000, section 16, whose first two bits give its size."""
        first = self.take(1)[0]
        if first < 64:
            return first
        more = (1 << (first >> 6)) - 1
        return (first & 63) << 8 * more | self.number(more)
