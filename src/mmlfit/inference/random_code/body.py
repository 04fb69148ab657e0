"""A message's body: the draw's index, then the data under that draw, then their checksum."""

from hashlib import blake2b

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.inference.random_code.agreement import FLAG_CHANCE, agreed
from mmlfit.inference.random_code.decisions import walk
from mmlfit.inference.random_code.entropy import CHECKSUM_BYTES, DecisionReader, Writer
from mmlfit.inference.random_code.envelope import Header
from mmlfit.inference.random_code.families import Scheme
from mmlfit.inference.random_code.laws import CellLaw, Laws, RawLaw

# Observations coded together, which bounds the memory in use.
RUN = 1 << 15


def checksum(header: Header, scheme: Scheme, seed: int, point: FloatArray, cells: IntArray) -> int:
    """Covers the seed and the draw as well, since a wrong one can give the right data by luck."""
    digest = blake2b(header.to_bytes(), digest_size=CHECKSUM_BYTES)
    digest.update(f"{scheme.name} {seed} ".encode())
    for _, value in sorted(scheme.problem.layout.named(point).items()):
        digest.update(np.asarray(value, dtype="<f8").tobytes())
    digest.update(np.ascontiguousarray(cells, dtype="<i8").data)
    return int.from_bytes(digest.digest(), "little")


def write_cells(writer: Writer, laws: Laws, cells: IntArray) -> None:
    # The coder is a stack, so the last decision goes in first.
    for start in reversed(range(0, len(cells), RUN)):
        rows = slice(start, start + RUN)
        for bits, chance in reversed(_decisions(laws(rows), cells[rows])):
            writer.write(bits, chance)


def read_cells(reader: DecisionReader, laws: Laws, count: int) -> IntArray:
    """Under a wrong law the cells are noise, and may be too few: only the checksum can tell."""
    runs = []
    for start in range(0, count, RUN):
        law, size = laws(slice(start, start + RUN)), min(RUN, count - start)
        if isinstance(law, RawLaw):
            law = agreed(law, lambda own: reader.read(len(own), FLAG_CHANCE), sending=False)
        runs.append(walk(law, size, lambda asked: reader.read(len(asked.active), asked.chance)))
        if reader.overdrawn:
            break
    return np.concatenate(runs)


def _decisions(law: CellLaw | RawLaw, cells: IntArray) -> list[tuple[BoolArray, FloatArray]]:
    made = []

    def send(bits: BoolArray, chance: FloatArray) -> BoolArray:
        made.append((bits, chance))
        return bits

    if isinstance(law, RawLaw):
        law = agreed(law, lambda own: send(own, FLAG_CHANCE), sending=True)
    named = walk(law, len(cells), lambda asked: send(asked.answers(cells), asked.chance))
    if not np.array_equal(named, cells):
        raise ValueError(f"the model's range does not hold cell {cells[named != cells][0]} of y")
    return made
