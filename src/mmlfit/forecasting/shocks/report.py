"""What users are told of a shock, and the chance that one which is still going on will last."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.times.calendar import time_text

_PERMANENT = 0.12  # With this prior, a new level is likelier than the old from its third row on.


@dataclass(frozen=True, repr=False)
class Shock:
    """Rows that the models do not take as usual.

    Attributes
    ----------
    kind : "spike" or "dip" for rows that were set aside; "shift" for a lasting change of level;
        "launch", "pause" or "end" for zeros before, between or after the sales.
    start, end : the first and last dates, or without dates the rows' numbers from 0. A shift
        has one date.
    size : the change from the usual level, in the series' units; NaN for zeros.
    lasting : for a shock that reaches the last row, the chance that it holds for the next.
    """

    kind: str
    start: Any
    end: Any
    size: float = np.nan
    lasting: float | None = None

    def __repr__(self) -> str:
        first, last = time_text(self.start), time_text(self.end)
        when = f"at {first}" if first == last else f"from {first} to {last}"
        what = _NAMES.get(self.kind) or f"A {self.kind} of {self.size:+.4g}"
        if self.lasting is None:
            return f"{what} {when}" + (" has lasted." if self.kind == "shift" else ": set aside.")
        return f"{what} {when}: the chance that it lasts another step is {self.lasting:.1%}."

    def to_dict(self) -> dict[str, Any]:
        times = {"start": self.start, "end": self.end}
        plain = {k: time_text(v) if v.dtype.kind == "M" else v.item() for k, v in times.items()}
        return {**vars(self), **plain, "size": None if np.isnan(self.size) else self.size}


_NAMES = {"launch": "Zeros before a launch", "pause": "A pause in sales", "end": "An end of sales"}


def lasting_chance(rows: int, ahead: Any) -> FloatArray:
    """That a shock which has held for so many rows holds for ``ahead`` more.

    It is permanent, or else lasts at least l rows with a chance of 1 / l**2.
    """
    return (_PERMANENT + (1 - _PERMANENT) / (rows + ahead) ** 2.0) / (
        _PERMANENT + (1 - _PERMANENT) / rows**2
    )
