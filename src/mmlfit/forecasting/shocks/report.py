"""What users are told of a shock, and the chance that one which is still going on will last."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.times.calendar import time_text
from mmlfit.times.clocks import zone_offsets

_PERMANENT = 0.12  # With this prior, a new level is likelier than the old from its third row on.
_PRIOR_SHOCKS = 2  # That prior is worth so many earlier shocks.
_MOST_PERMANENT = 0.25  # so that one odd row is always likelier to pass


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
    zone : the series' time zone. With one, the dates are in UTC, and are printed in local time.
    """

    kind: str
    start: Any
    end: Any
    size: float = np.nan
    lasting: float | None = None
    zone: tzinfo | None = None

    def __repr__(self) -> str:
        first, last = self._text(self.start), self._text(self.end)
        when = f"at {first}" if first == last else f"from {first} to {last}"
        what = _NAMES.get(self.kind) or f"A {self.kind} of {self.size:+.4g}"
        if self.lasting is None:
            return f"{what} {when}" + (" has lasted." if self.kind == "shift" else ": set aside.")
        return f"{what} {when}: the chance that it lasts another step is {self.lasting:.1%}."

    def to_dict(self) -> dict[str, Any]:
        start, end = (
            self._text(one) if one.dtype.kind in "mM" else one.item()
            for one in (self.start, self.end)
        )
        size = None if np.isnan(self.size) else self.size
        return {
            "kind": self.kind,
            "start": start,
            "end": end,
            "size": size,
            "lasting": self.lasting,
        }

    def _text(self, time: Any) -> str:
        if self.zone:
            moment = np.array([time], dtype="M8[us]")
            time = (moment + zone_offsets(moment.astype(np.int64), self.zone))[0]
        return time_text(time)


_NAMES = {"launch": "Zeros before a launch", "pause": "A pause in sales", "end": "An end of sales"}


def lasting_chance(rows: int, ahead: Any, passed: int = 0, stayed: int = 0) -> FloatArray:
    """That a shock which has held for so many rows holds for ``ahead`` more.

    It is permanent, or else lasts at least l rows with a chance of 1 / l**2. The first is likelier
    where earlier shocks ``stayed``, and the second where they ``passed``.
    """
    permanent = (_PRIOR_SHOCKS * _PERMANENT + stayed) / (_PRIOR_SHOCKS + stayed + passed)
    odds = min(permanent, _MOST_PERMANENT) / (1 - min(permanent, _MOST_PERMANENT))
    return (odds + (rows + ahead) ** -2.0) / (odds + rows**-2.0)
