"""A column of values, with the columns that say how often each was seen and which are censored."""

from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.text import quoted
from mmlfit.tables.reading.columns import read_values, value_column
from mmlfit.tables.reading.table import Table

# The side on which the true value lies, for words that are not a plain yes or no.
_SIDES = {"right": 1, ">": 1, "censored": 1, "left": -1, "<": -1, "exact": 0, "=": 0}


class ColumnSample(NamedTuple):
    """``sides`` is 1 where the true value lies above the one given, -1 where below, and else 0."""

    name: str
    values: FloatArray
    weights: FloatArray | None
    sides: FloatArray | None

    @property
    def total(self) -> float:
        return len(self.values) if self.weights is None else float(self.weights.sum())

    def observations(self) -> Any:
        """The values, or intervals if some can be censored."""
        from mmlfit.core.intervals import Intervals  # It would load SciPy, even for --help.

        if self.sides is None:
            return self.values
        low = np.where(self.sides < 0, -np.inf, self.values)
        return Intervals.between(low, np.where(self.sides > 0, np.inf, self.values))


def read_column(
    table: Table, column: str | None, weights: str | None, censored: str | None = None
) -> ColumnSample:
    weights, censored = (table.find(name) if name else None for name in (weights, censored))
    name = value_column(table, column, [weights, censored])
    for other, role in ((weights, "their weights"), (censored, "which are censored")):
        if name == other:
            raise ValueError(f"the column {quoted(name)} cannot be both the values and {role}")
    seen = ~np.isnan(table.numbers(name))
    frequencies = sides = None
    if weights:
        frequencies = table.numbers(weights)
        _require(table, weights, ~seen | (frequencies >= 0), "is not a weight of 0 or more")
    if censored:
        sides = _sides(table, censored)
        rule = "write 1, yes or right if the true value is higher, left if lower, and else 0 or no"
        _require(table, censored, ~seen | ~np.isnan(sides), f"is unclear: {rule}")
    others = (None if part is None else part[seen] for part in (frequencies, sides))
    return ColumnSample(*read_values(table, name), *others)


def _sides(table: Table, name: str) -> FloatArray:
    """NaN for a cell that says neither. Codes such as 1 and 2 differ between programs."""
    numbers = table.numbers_and_faults(name)[0]
    words = table.text(name).cast(str).str.strip_chars().str.to_lowercase()
    named = words.replace_strict(_SIDES, default=None).cast(float).to_numpy()
    return np.where(np.isin(numbers, (0, 1)), numbers, named)


def _require(table: Table, name: str, sound: Any, fault: str) -> None:
    if not sound.all():
        raise ValueError(f"{table.place(name, int(sound.argmin()))} {fault}")
