"""Many series in plain arrays, and their results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmlfit.core.arrays import BoolArray, IntArray
from mmlfit.core.text import counted, listed, note
from mmlfit.times.calendar import mean_of_two, second_passes, time_text


class PanelSeries(NamedTuple):
    """One series in time order. ``values`` has a column for each that was asked for."""

    id: Any
    times: NDArray[Any]
    values: NDArray[Any]
    zone: tzinfo | None


@dataclass(frozen=True, eq=False)
class Panel:
    """Series ``i`` is rows ``bounds[i]`` to ``bounds[i + 1]``. With a zone, times are in UTC.

    ``faults`` says why some series, by index, are known to be unusable.
    """

    ids: Sequence[Any]
    bounds: IntArray
    times: NDArray[Any]
    values: NDArray[Any]
    zone: tzinfo | None = None
    faults: Mapping[int, str] = field(default_factory=dict)

    @classmethod
    def from_sorted(cls, ids: Sequence[Any], codes: NDArray[Any], *rest: Any) -> "Panel":
        """``codes`` gives each row's series, as an index into ``ids``."""
        return cls(ids, np.searchsorted(codes, np.arange(len(ids) + 1, dtype=codes.dtype)), *rest)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> PanelSeries:
        rows = slice(self.bounds[index], self.bounds[index + 1])
        return PanelSeries(self.ids[index], self.times[rows], self.values[rows], self.zone)


def repeated_rows(codes: NDArray[Any], times: NDArray[Any]) -> IntArray:
    """Of sorted rows, those with the series and the time of the one before."""
    return np.flatnonzero((times[1:] == times[:-1]) & (codes[1:] == codes[:-1])) + 1


def without_second_passes(
    codes: NDArray[Any], times: NDArray[Any], values: NDArray[Any], zone: tzinfo | None
) -> tuple[BoolArray | None, NDArray[Any]]:
    """Average the sorted rows of an hour that came twice. Return the rows kept, unless all are."""
    repeats = repeated_rows(codes, times)
    again = repeats[second_passes(times, repeats, zone)]
    if not len(again) or values.dtype.kind != "f":
        return None, values
    note_second_passes(times[again])
    values[again - 1] = mean_of_two(values[again - 1], values[again])
    kept = np.ones(len(times), dtype=bool)
    kept[again] = False
    return kept, values[kept]


def note_second_passes(times: NDArray[Any]) -> None:
    note(
        f"{time_text(times[0])} comes twice, as when clocks go back: "
        f"averaged {counted(len(times), 'such pair')} of rows"
    )


def note_lookalikes(ids: Sequence[Any]) -> None:
    """Series whose names differ only in capitals or spaces may be one, typed in two ways."""
    first: dict[str, Any] = {}
    for id in ids:
        like = first.setdefault(str(id).strip().casefold(), id)
        if like is not id:
            note(f"{listed([like, id])} are kept as two series, though their names are alike")
            return


@dataclass(frozen=True)
class Outcome:
    """The results by each series' index, and the reasons for failure by each series' id."""

    results: dict[int, Any]
    failures: dict[Any, str]

    def stack(
        self, columns_of: Callable[[Any], Mapping[str, Any]] = lambda result: result
    ) -> tuple[IntArray, dict[str, NDArray[Any]]]:
        """Join results that are columns of equal length. Also return each row's series."""
        blocks = [columns_of(result) for result in self.results.values()]
        names = list(blocks[0])
        lengths = [len(block[names[0]]) for block in blocks]
        columns = {name: np.concatenate([block[name] for block in blocks]) for name in names}
        return np.repeat(list(self.results), lengths), columns
