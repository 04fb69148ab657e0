"""Format 2: a law that both sides hold to the last bit, though they compute it only to ten digits.

SciPy's functions and a user's own differ in their last digits between processors and releases.
Rounding hides that, except near a rounding edge. So each number is sent with a flag, nearly always
0, that says it is near one; both sides then take the edge itself.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.inference.random_code.arithmetic import exp, log
from mmlfit.inference.random_code.laws import FARTHEST_CELL, CellLaw, RawLaw

# A tail is rounded in ln(1 + tail / floor). The floor is for tails computed as 1 - cdf, whose error
# does not shrink with them.
_TAIL_FLOOR, _STEPS_A_NAT = 1 / (1 << 8), 1 << 18
_FLAT = 1 / (1 << 10)  # A node that is not flat spans 256 steps, so rounding wastes 1e-5 nats.
_CENTRES_A_SPREAD = 4
_QUARTILES = np.array([[0.2613], [0.7541]])  # Uneven, so that no simple law puts one on an edge.

# A number is flagged within this many steps of an edge, which is 6e-11 of a tail.
_GUARD = 1 / (1 << 16)
FLAG_CHANCE = np.array([2 * _GUARD])
# The guard grows by this much for each spread between the law and zero: a location that is out by
# 16 units in its last place moves the tails so far.
_GUARD_A_SPREAD = _STEPS_A_NAT / (1 << 48)
_WIDEST_GUARD = 0.25  # Beyond this a number could be near an edge and near a whole step at once.

Flags = Callable[[BoolArray], BoolArray]
"""Takes the flags that this side would raise, and gives those that the sender did."""


def agreed(law: RawLaw, flags: Flags, sending: bool) -> CellLaw:
    lower, upper = _smooth_quartiles(law)
    middle, spread = (lower + upper) / 2, np.maximum(upper - lower, 1.0)
    guard = _GUARD + _GUARD_A_SPREAD * np.abs(middle) / spread
    if sending and guard.max() > _WIDEST_GUARD:
        raise ValueError(
            f"the model's distribution lies {np.max(np.abs(middle) / spread):.1e} times its spread "
            "from zero, where another processor may round it differently and be unable to decode "
            "the message: subtract a constant from the data and the model"
        )
    settle, total = partial(_settle, flags), np.broadcast_to(law.total, middle.shape)
    stride = np.ldexp(1.0, settle(log(spread) / log(2.0), guard).astype(np.int32))
    unit = np.maximum(stride / _CENTRES_A_SPREAD, 1.0)

    def tail(cell: IntArray, sign: IntArray, row: IntArray) -> FloatArray:
        rough = np.clip(np.nan_to_num(law.tail(cell, sign, row) / total[row]), 0.0, 1.0)
        steps = settle(log(1 + rough / _TAIL_FLOOR) * _STEPS_A_NAT, guard[row])
        return (exp(steps / _STEPS_A_NAT) - 1) * _TAIL_FLOOR

    centre = settle(middle / unit, guard) * unit
    return CellLaw(tail, centre, stride, law.low, law.high, flat=_FLAT, floor=_TAIL_FLOOR)


def _settle(flags: Flags, steps: FloatArray, guard: FloatArray) -> FloatArray:
    whole = np.rint(steps)
    return np.where(flags(np.abs(steps - whole) > 0.5 - guard), np.floor(steps) + 0.5, whole)


def _smooth_quartiles(law: RawLaw) -> FloatArray:
    """With each cell's mass spread evenly over it, so that a small error cannot make them jump."""
    nearest = np.rint(np.nan_to_num(law.quantiles(_QUARTILES)))
    cells = np.clip(nearest, -FARTHEST_CELL, FARTHEST_CELL).astype(np.int64)
    rows = np.broadcast_to(np.arange(cells.shape[1]), cells.shape).ravel()
    before, through = (
        law.tail(cell.ravel(), np.full(cell.size, -1), rows).reshape(cell.shape) / law.total
        for cell in (cells - 1, cells)
    )
    return cells - 0.5 + np.clip(np.nan_to_num((_QUARTILES - before) / (through - before)), 0, 1)
