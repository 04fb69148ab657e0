"""``mmlfit histogram``."""

from typing import Annotated

import numpy as np
from cyclopts import Parameter

from mmlfit.cli.options import DEFAULTS, Column, File, Options
from mmlfit.cli.output import deliver
from mmlfit.cli.printing import table_text
from mmlfit.cli.samples import read_column
from mmlfit.core.arrays import FloatArray
from mmlfit.core.text import counted, note
from mmlfit.tables.reading.files import read_table

Range = Annotated[tuple[float, float] | None, Parameter(allow_leading_hyphen=True)]

# A bar's characters, and the times that the tallest may outdo the next before it is cut short.
_BAR_WIDTH, _SPIKE = 30, 3
# Edges show so many digits of the gap to a neighbour, within limits; 17 tell any two floats apart.
_GAP_DIGITS, _DIGITS, _MOST_ROWS = 3, (5, 17), 40


def histogram(
    file: File,
    /,
    *,
    column: Column = None,
    weights: str | None = None,
    range: Range = None,
    precision: float | None = None,
    options: Options = DEFAULTS,
) -> None:
    """Choose the bins of a histogram.

    Parameters
    ----------
    weights
        A column that says how many times each value was seen.
    range
        The lowest and highest edge. Values outside are left out.
    precision
        The step to which values were rounded; by default it is inferred.
    """
    from mmlfit.histograms.binning import find_bins

    sample = read_column(read_table(file, options), column, weights)
    name, x = sample.name, sample.values
    found = find_bins(x, range, sample.weights, precision)
    if range and (outside := np.count_nonzero((x < range[0]) | (x > range[1]))):
        note(f"{counted(int(outside), 'row')} outside --range, and left out")
    edges, densities = found.edges, found.densities
    table = {"from": edges[:-1], "to": edges[1:], "count": found.counts, "density": densities}
    shown = table | {"from": _texts(edges)[:-1], "to": _texts(edges)[1:], " ": _bars(densities)}
    facts = f"{counted(round(found.counts.sum()), 'value')} in {found.candidates[0].name}"
    facts += f", recorded to {found.precision:.6g}" if found.precision else ""
    deliver(
        options,
        text=f"{name}: {facts}\n\n{table_text(shown, _MOST_ROWS)}",
        data={"column": name, **found.to_dict()},
        table=table,
        plot=lambda: found.plot(name=name),
        candidates=found.candidates,
    )


def _texts(edges: FloatArray) -> list[str]:
    """Each edge with enough digits to tell it from its neighbours."""
    gaps = np.pad(np.diff(edges), 1, mode="edge")
    ratio = np.abs(edges) / np.minimum(gaps[1:], gaps[:-1])
    digits = np.clip(np.log10(ratio + 1).astype(int) + _GAP_DIGITS, *_DIGITS)
    texts = [f"{edge:.{count}g}" for edge, count in zip(edges, digits, strict=True)]
    return [text.rjust(max(map(len, texts))) for text in texts]


def _bars(densities: FloatArray) -> list[str]:
    """Bars in proportion to density. One spike is cut short, so that the rest keep their shape."""
    top = min(densities.max(), _SPIKE * np.sort(densities)[-2:][0] or np.inf)
    lengths = np.rint(_BAR_WIDTH * densities / top).clip(max=_BAR_WIDTH + 1).astype(int).tolist()
    return ["#" * min(length, _BAR_WIDTH) + ">" * (length > _BAR_WIDTH) for length in lengths]
