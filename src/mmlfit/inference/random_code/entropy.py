"""Binary decisions to bytes and back, by constriction's ANS coder.

The coder is a stack: what is written last is read first. Its first state would waste three bytes,
so that state carries the data's checksum, which a reader then finds at the bottom.
"""

import numpy as np
from constriction import stream

from mmlfit.core.arrays import FloatArray

CHECKSUM_BYTES = 4

_TOTAL = 1 << 24
_HALF = np.array([0.5])
_MOST_INDEX_BITS = 63


class Writer:
    def __init__(self, checksum: int) -> None:
        self._coder = stream.stack.AnsCoder(np.array([checksum, 1], dtype=np.uint32))

    def write(self, bits: np.ndarray, chance: FloatArray) -> None:
        """Put bits before all those written so far. They share one chance, or have one each."""
        self._coder.encode_reverse(bits.astype(np.int32), *_model(chance))

    def write_index(self, index: int) -> None:
        self.write(np.array([bit == "1" for bit in elias_delta(index)]), _HALF)

    def to_bytes(self) -> bytes:
        return self._coder.get_compressed().astype("<u4").tobytes().rstrip(b"\0")


class Reader:
    def __init__(self, body: bytes) -> None:
        if not body.rstrip(b"\0") or body.endswith(b"\0"):
            raise ValueError("the message is damaged: its body is incomplete")
        words = np.frombuffer(body + bytes(-len(body) % 4), dtype="<u4")
        self._coder = stream.stack.AnsCoder(words.astype(np.uint32))

    def read(self, count: int, chance: FloatArray) -> np.ndarray:
        model, *tables = _model(chance)
        return self._coder.decode(model, *(tables or [count]))

    def read_index(self) -> int:
        zeros = 0
        while zeros < _MOST_INDEX_BITS.bit_length() and not self.read(1, _HALF)[0]:
            zeros += 1
        length = self._read_after_one(zeros)
        if length > _MOST_INDEX_BITS:
            raise ValueError("the message is damaged: it names no draw")
        return self._read_after_one(length - 1)

    @property
    def overdrawn(self) -> bool:
        """Whether more has been read than was written, as happens under a wrong model."""
        return self._coder.num_words() < 2

    def ends_with(self, checksum: int) -> bool:
        return self._coder.get_compressed().tolist() == [checksum, 1]

    def _read_after_one(self, count: int) -> int:
        return int("1" + "".join(map(str, self.read(count, _HALF))), 2)


def elias_delta(index: int) -> str:
    """Elias's universal codeword for a positive integer."""
    length = f"{index.bit_length():b}"
    return "0" * (len(length) - 1) + length + f"{index:b}"[1:]


def _model(chance: FloatArray) -> tuple:
    ones = np.clip(np.rint(np.where(np.isnan(chance), 0.5, chance) * _TOTAL), 1, _TOTAL - 1)
    # constriction gives each symbol one unit of 2**24, and scales the table to fill the rest.
    # These whole numbers fill it as they stand, so the library has nothing to round.
    tables = np.column_stack([_TOTAL - ones - 1, ones - 1])
    if len(tables) == 1:
        return (stream.model.Categorical(tables[0], perfect=False),)
    return stream.model.Categorical(perfect=False), tables
