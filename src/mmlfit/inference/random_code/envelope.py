"""The bytes around the coded body: version, flags, shape, precision, SciPy's version and a CRC."""

import math
from binascii import crc_hqx
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from mmlfit.inference.random_code.grid import PrecisionGrid

NEWEST_VERSION = 2
MOST_VALUES = 10**8  # A few bytes of header must not make a receiver fill its memory.

_MATRIX, _GRID, _MULTIPLIED, _SCIPY, _SPAN = 1, 2, 4, 8, 16
_CRC_BYTES = 2
_LONGEST_NUMBER = 10  # Bytes, which hold 64 bits.


@dataclass(frozen=True)
class Header:
    """``grid`` is None for discrete data, and ``scipy_version`` where SciPy had no part.

    ``span`` holds the lowest and highest cell, for a model that does not know its own range.
    """

    shape: tuple[int, ...]
    grid: PrecisionGrid | None
    scipy_version: tuple[int, ...] | None = None
    span: tuple[int, int] | None = None
    version: int = 1

    def to_bytes(self) -> bytes:
        flags, numbers = _MATRIX * (len(self.shape) == 2), list(self.shape)
        if self.grid:
            flags |= _GRID | _MULTIPLIED * self.grid.multiplied
            numbers += [self.grid.digits, _unsigned(self.grid.exponent)]
        if self.scipy_version:
            flags |= _SCIPY
            numbers += self.scipy_version
        if self.span:
            flags |= _SPAN
            numbers += map(_unsigned, self.span)
        return bytes([self.version, flags]) + b"".join(map(_number_bytes, numbers))


def seal(header: Header, body: bytes) -> bytes:
    content = header.to_bytes() + body
    return content + _crc(content)


def unseal(message: Any) -> tuple[Header, bytes]:
    """Check a message's bytes before anything in them is believed. Return its header and body."""
    if not isinstance(message, bytes | bytearray | memoryview):
        raise TypeError(f"message must be the bytes from encode, not {type(message).__name__}")
    message = bytes(message)
    content = message[:-_CRC_BYTES]
    if len(content) < 3 or message[-_CRC_BYTES:] != _crc(content):
        raise ValueError(
            "the message fails its checksum: it is damaged, cut short or not a message"
        )
    if not 1 <= content[0] <= NEWEST_VERSION:
        raise ValueError(
            f"the message has format version {content[0]}, and this release reads up to "
            f"{NEWEST_VERSION}: upgrade mmlfit"
        )
    rest = iter(content[2:])
    header = _read_header(content[0], content[1], rest)
    if not content.startswith(header.to_bytes()) or not 0 < math.prod(header.shape) <= MOST_VALUES:
        raise ValueError("the message is damaged: its header is invalid")
    return header, bytes(rest)


def _read_header(version: int, flags: int, rest: Iterator[int]) -> Header:
    shape = tuple(_read_number(rest) for _ in range(2 if flags & _MATRIX else 1))
    grid = None
    if flags & _GRID:
        grid = PrecisionGrid(_read_number(rest), _read_signed(rest), bool(flags & _MULTIPLIED))
    scipy = tuple(_read_number(rest) for _ in range(3)) if flags & _SCIPY else None
    span = (_read_signed(rest), _read_signed(rest)) if flags & _SPAN else None
    return Header(shape, grid, scipy, span, version)


def _unsigned(number: int) -> int:
    return 2 * abs(number) + (number < 0)


def _read_signed(rest: Iterator[int]) -> int:
    size, negative = divmod(_read_number(rest), 2)
    return -size if negative else size


def _number_bytes(number: int) -> bytes:
    """LEB128: seven bits a byte, lowest first, with the top bit set on all but the last."""
    high, low = divmod(number, 128)
    return bytes([low + 128]) + _number_bytes(high) if high else bytes([low])


def _read_number(rest: Iterator[int]) -> int:
    number = 0
    for place, byte in enumerate(islice(rest, _LONGEST_NUMBER)):
        number += byte % 128 << 7 * place
        if byte < 128:
            return number
    raise ValueError("the message is damaged: its header is incomplete")


def _crc(content: bytes) -> bytes:
    return crc_hqx(content, 0xFFFF).to_bytes(_CRC_BYTES, "little")
