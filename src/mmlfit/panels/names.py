"""What a panel's series are called, and a plot of the few that matter most."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.text import listed, quoted

MOST_PLOTTED = 8  # More would be too small to read in one figure,
_MOST_CHOSEN = 40  # and more than this too tall, even for one who asks.


class SeriesNames(NamedTuple):
    """``keys`` holds the columns that name the series, with an entry for each of ``ids``."""

    ids: Sequence[Any]
    keys: Mapping[str, Sequence[Any]]

    def title(self, index: int) -> str:
        """A bare number says little, so it follows its column's name: "store 3 / tea"."""
        parts = ((name, str(column[index])) for name, column in self.keys.items())
        return " / ".join(
            part if any(map(str.isalpha, part)) else f"{name} {part}" for name, part in parts
        )

    def find(self, wanted: Any) -> list[int]:
        """The indices of one id, or of a list of them."""
        places = {id: index for index, id in enumerate(self.ids)}
        several = np.iterable(wanted) and not isinstance(wanted, str | tuple)
        wanted = list(wanted) if several else [wanted]
        if lacking := [id for id in wanted if id not in places]:
            raise ValueError(f"there is no series {quoted(lacking[0])}, only {listed(self.ids)}")
        if len(wanted) > _MOST_CHOSEN:
            raise ValueError(f"a plot holds at most {_MOST_CHOSEN} series, not {len(wanted):,}")
        return [places[id] for id in wanted]

    def plot(
        self,
        heading: str,
        values: Mapping[int, FloatArray],
        draw: Callable[[int, Any], Any],
        chosen: Sequence[int] = (),
    ) -> Any:
        """Draw the chosen series, or the largest. ``values`` has those that gave a result."""
        from mmlfit.plots.panel import plot_panel

        shown, total = [index for index in chosen or values if index in values], len(self.ids)
        if not shown:
            raise ValueError("none of the series to draw gave a result")
        which = f"all {total}" if len(shown) == total else f"{len(shown)} of {total:,}"
        if not chosen and len(shown) > MOST_PLOTTED:
            shown = sorted(shown, key=lambda i: -np.nanmean(np.abs(values[i])))[:MOST_PLOTTED]
            which = f"the {MOST_PLOTTED} largest of {total:,}"
        drawings = [(self.title(index), partial(draw, index)) for index in shown]
        return plot_panel(drawings, heading + f": {which} series" * (total > 1))
