"""A very long series is cut to its latest rows, which the fast models can hold in memory."""

from typing import Self

import numpy as np

from mmlfit.forecasting.history import History
from mmlfit.forecasting.treatments import Treatment, TreatmentOptions


class LatestRows(Treatment):
    """Every candidate codes the rows from ``start`` on, so their lengths still compare."""

    def __init__(self, history: History, most: int) -> None:
        super().__init__(history)
        self.start = history.first + history.y.size - most
        self.notes = (f"The models were fitted to the latest {most:,} rows.",)

    @classmethod
    def needed(cls, history: History, options: TreatmentOptions) -> Self | None:
        most = options.most_rows
        if most is None or history.y.size <= most:
            return None
        # A series that is mostly gaps has no values to spare.
        return cls(history, most) if 2 * np.count_nonzero(history.observed[-most:]) > most else None

    def apply(self, history: History) -> History:
        skipped = max(self.start - history.first, 0)
        return history.rows(skipped) if history.observed[skipped:].sum() > 1 else history
