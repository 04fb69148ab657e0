"""Binary decisions to bytes and back, by asymmetric numeral systems (Duda's range variant).

With weight w out of 2**24, starting at c, a decision takes the state x to
``(x // w) * 2**24 + c + x % w``. Words of 32 bits leave and return to keep x in [2**32, 2**64).

The coder is a stack: what is written last is read first. Its first state would waste three bytes,
so that state carries the data's checksum, which a reader then finds at the bottom.
"""

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.compiled import compiled, inner

CHECKSUM_BYTES = 4

# Unsigned, since Numba takes a mix of signed and unsigned integers to floats.
_WEIGHT_BITS, _WORD_BITS, _SPARE_BITS = np.uint64(24), np.uint64(32), np.uint64(64 - 24)
_TOTAL, _LEAST_STATE = np.uint64(1 << 24), np.uint64(1 << 32)
_HALF = np.array([0.5])
_MOST_INDEX_BITS = 63


class Writer:
    def __init__(self, checksum: int) -> None:
        self._state = np.array([int(_LEAST_STATE) + checksum], dtype=np.uint64)
        self._words = bytearray()

    def write(self, bits: np.ndarray, chance: FloatArray) -> None:
        """Put bits before all those written so far. They share one chance, or have one each."""
        words = np.empty(len(bits), dtype=np.uint32)
        count = _push(self._state, words, np.ascontiguousarray(bits, dtype=bool), _weights(chance))
        self._words += words[:count].astype("<u4").tobytes()

    def write_index(self, index: int) -> None:
        self.write(np.array([bit == "1" for bit in elias_delta(index)]), _HALF)

    def to_bytes(self) -> bytes:
        return bytes(self._words) + self._state.astype("<u8").tobytes().rstrip(b"\0")


class DecisionReader:
    def __init__(self, body: bytes) -> None:
        if not body or body.endswith(b"\0"):
            raise ValueError("the message is damaged: its body is incomplete")
        body += bytes(-len(body) % 4)
        self._state = np.array([int.from_bytes(body[-8:], "little")], dtype=np.uint64)
        self._words = np.frombuffer(body[:-8], dtype="<u4").astype(np.uint32)

    def read(self, count: int, chance: FloatArray) -> BoolArray:
        bits = np.empty(count, dtype=bool)
        self._words = self._words[: _pop(self._state, self._words, bits, _weights(chance))]
        return bits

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
        return bool(self._state[0] < _LEAST_STATE)

    def ends_with(self, checksum: int) -> bool:
        return not self._words.size and int(self._state[0]) == int(_LEAST_STATE) + checksum

    def _read_after_one(self, count: int) -> int:
        return int("1" + "".join(f"{bit:d}" for bit in self.read(count, _HALF).tolist()), 2)


def elias_delta(index: int) -> str:
    """Elias's universal codeword for a positive integer."""
    length = f"{index.bit_length():b}"
    return "0" * (len(length) - 1) + length + f"{index:b}"[1:]


def _weights(chance: FloatArray) -> np.ndarray:
    """The weight of a 1."""
    total = float(_TOTAL)
    ones = np.clip(np.rint(np.where(np.isnan(chance), 0.5, chance) * total), 1, total - 1)
    return ones.astype(np.uint64)


@inner
def _part(bit: bool, ones: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The start and weight of a bit's part of the range."""
    return (_TOTAL - ones, ones) if bit else (np.uint64(0), _TOTAL - ones)


@compiled
def _push(held: np.ndarray, words: np.ndarray, bits: BoolArray, ones: np.ndarray) -> int:
    """Code the bits into the state ``held[0]``, last first. Return how many words left it."""
    state, count = held[0], 0
    for i in range(len(bits) - 1, -1, -1):
        start, weight = _part(bits[i], ones[i if len(ones) > 1 else 0])
        if state >> _SPARE_BITS >= weight:
            words[count] = state % _LEAST_STATE
            state, count = state >> _WORD_BITS, count + 1
        state = (state // weight << _WEIGHT_BITS) + start + state % weight
    held[0] = state
    return count


@compiled
def _pop(held: np.ndarray, words: np.ndarray, bits: BoolArray, ones: np.ndarray) -> int:
    """Undo `_push`, filling the bits. Return how many words remain."""
    state, count = held[0], len(words)
    for i in range(len(bits)):
        place, of_one = state % _TOTAL, ones[i if len(ones) > 1 else 0]
        bits[i] = place >= _TOTAL - of_one
        start, weight = _part(bits[i], of_one)
        state = (state >> _WEIGHT_BITS) * weight + place - start
        if state < _LEAST_STATE and count:
            count -= 1
            state = state << _WORD_BITS | words[count]
    held[0] = state
    return count
