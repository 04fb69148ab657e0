"""The formats. Users have stored such messages: add to the files, but never change an entry."""

import json
import math
from binascii import crc_hqx
from hashlib import blake2b
from pathlib import Path
from struct import pack

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_cases import build

from mmlfit import decode, encode
from mmlfit.inference.random_code import inspect_message
from mmlfit.inference.random_code.entropy import DecisionReader, Writer, elias_delta
from mmlfit.models import Bernoulli

STORED = [
    case
    for name in ("messages_v1.json", "messages_v2.json")
    for case in json.loads((Path(__file__).parent / name).read_text())
]


def stored_data(case):
    """Long data are stored as runs of equal values."""
    return np.repeat(case["y"], case["repeats"]) if "repeats" in case else case["y"]


def with_crc(content):
    return content + crc_hqx(content, 0xFFFF).to_bytes(2, "little")


class SlowStack:
    """The ANS decoder as the manual defines it, in Python's integers."""

    def __init__(self, body):
        self.words = [int.from_bytes(body[i : i + 4], "little") for i in range(0, len(body), 4)]
        self.state = self.words.pop() << 32 | self.words.pop()

    def bit(self, chance):
        ones = min(max(round(chance * 2**24), 1), 2**24 - 1)
        rest, place = divmod(self.state, 2**24)
        bit = int(place >= 2**24 - ones)
        self.state = rest * ones + place - (2**24 - ones) if bit else rest * (2**24 - ones) + place
        if self.state < 2**32 and self.words:
            self.state = self.state << 32 | self.words.pop()
        return bit

    def after_one(self, count):
        return int("1" + "".join(str(self.bit(0.5)) for _ in range(count)), 2)


@pytest.mark.parametrize("case", STORED, ids=lambda case: case["model"])
def test_stored_messages_decode(case):
    y = decode(build(case["model"]), bytes.fromhex(case["message"]), case["seed"])
    np.testing.assert_array_equal(y, stored_data(case))


def test_stored_messages_do_not_depend_on_how_libraries_round(monkeypatch):
    models = [build(case["model"]) for case in STORED]
    for module in (np, math):
        for name in ("exp", "log", "log1p", "expm1"):
            exact = getattr(module, name)
            monkeypatch.setattr(module, name, lambda *a, f=exact, **k: f(*a, **k) * (1 + 1e-13))
    for model, case in zip(models, STORED, strict=True):
        y = decode(model, bytes.fromhex(case["message"]), case["seed"])
        np.testing.assert_array_equal(y, stored_data(case))


@given(st.lists(st.integers(0, 1), min_size=1, max_size=127), st.integers(0, 2**64))
def test_a_decoder_written_from_the_manual_agrees(y, seed):
    message = encode(Bernoulli(), y, seed)
    assert message == with_crc(bytes([1, 0, len(y)]) + message[3:-2])
    stack, zeros = SlowStack(message[3:-2]), 0
    while not stack.bit(0.5):
        zeros += 1
    block, row = divmod(stack.after_one(stack.after_one(zeros) - 1) - 1, 4096)
    words = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(block,))).random_raw(row + 1)
    p = ((int(words[row]) >> 12) + 0.5) / 2**52
    assert [stack.bit(p) for _ in y] == y
    summed = message[:3] + f"Bernoulli {seed} ".encode() + pack(f"<d{len(y)}q", p, *y)
    checksum = int.from_bytes(blake2b(summed, digest_size=4).digest(), "little")
    assert (stack.state, stack.words) == (2**32 + checksum, [])


def test_the_entropy_coder_rounds_no_probability():
    rng = np.random.default_rng(0)
    chance = np.abs(rng.integers(0, 2, 5000) - rng.random(5000) ** 12)
    bits = rng.random(5000) < np.clip(chance, 0.01, 0.99)
    writer = Writer(7)
    writer.write(bits, chance)
    stack = SlowStack(writer.to_bytes())
    assert [stack.bit(each) for each in chance] == bits.tolist()
    assert stack.state == 2**32 + 7


@given(st.integers(1, 2**62))
def test_any_index_round_trips(index):
    writer = Writer(0)
    writer.write_index(index)
    assert DecisionReader(writer.to_bytes()).read_index() == index


def test_elias_delta_has_its_published_codewords():
    assert [elias_delta(d) for d in (1, 2, 3, 4, 17)] == ["1", "0100", "0101", "01100", "001010001"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("03 00 01 0102030405", "version 3.*upgrade"),
        ("01 80 01 0102030405", "invalid"),
        ("01 00 00 0102030405", "invalid"),
        ("01 00 ffffffff0f 0102030405", "invalid"),
        ("01 00 ff", "incomplete"),
        ("01 00 01", "incomplete"),
        ("01 00 01 0000000001", "no draw"),
    ],
)
def test_bytes_that_pass_the_crc_are_still_checked(content, cause):
    with pytest.raises(ValueError, match=cause):
        inspect_message(with_crc(bytes.fromhex(content)))
