"""What cuts cost in each noise. The noise is named first, so their prior may depend on it."""

import math
from functools import lru_cache
from typing import NamedTuple

from mmlfit.changes.cut_code import CutCode
from mmlfit.changes.running.families import RunningFamily

# A shift costs more to state than an independent level does, so the first few cuts have this boost.
# For many it would let them follow any misfit of the noise. A memory makes steps by chance, so it
# has less.
_BOOST, _MEMORY_BOOST = 0.8, 0.4
# A memory can take over many steps, though hardly one. So later cuts are cheaper in it:
# their rate is times this power of the memory's rows, up to the second figure.
_DENSER, _DENSEST = 0.5, 2.15
# Chance cuts would often pay at such a discount, so each must save this many times it.
_MARGIN = 1.5
# In noise that wanders, whose own tails make jumps, steps have this share of the usual rate.
_WANDERING_RATE = 0.4
# Noise with a memory makes a jump by chance at any row, but has few distinct places for a bend. So
# lines in it are cut at this rate, however short.
_BENDING_RATE = 0.62


class CutCosts(NamedTuple):
    """What a code asks for some number of cuts, and for their places.

    Each cut must save the ``margin``. With that, the last and one more have these prices.
    """

    code: CutCode
    number: float
    placings: float
    margin: float
    last: float
    next: float


def memory_rows(root: float) -> float:
    """The rows of such an AR(1) that say as much of a level as one row of white noise.

    It is rounded down to a power of the root of 2, so that few codes need working out.
    """
    return 2 ** (int(2 * math.log2((1 + root) / (1 - root))) / 2)


@lru_cache(maxsize=4096)
def cut_costs(usual: CutCode, family: RunningFamily, memory: float, k: int) -> CutCosts:
    """``memory`` is the noise's `memory_rows`, or infinite if it wanders."""
    code = _cut_code(usual, family, memory)
    plain = _cut_code(usual, family, 1.0) if memory < math.inf else code
    last, following = (code.price(j) for j in (max(k, 1), k + 1))
    margin, more = (
        _MARGIN * (plain.price(j) - code.price(j)) if j > 1 else 0.0 for j in (k, k + 1)
    )
    costs = code.number_cost(k), code.log_placings(k)
    return CutCosts(code, *costs, margin + code.relief(k), last + margin, following + more)


def _cut_code(usual: CutCode, family: RunningFamily, memory: float) -> CutCode:
    if family.memory and family.sloped:
        return CutCode(usual.n, usual.min_size, _BENDING_RATE)
    if family.varied:
        return usual
    if memory == math.inf:
        return CutCode(usual.n, usual.min_size, _WANDERING_RATE * usual.rate)
    kept = min(memory**_DENSER, _DENSEST)
    first = 1 + (_MEMORY_BOOST if family.memory else _BOOST)
    crowds = not family.sloped
    return CutCode(usual.n, usual.min_size, usual.rate * kept, first / kept - 1, memory, crowds)
