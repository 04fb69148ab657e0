"""Turn the best fit into what users read, in their own units and positions."""

from datetime import tzinfo
from typing import Any

import numpy as np

from mmlfit.changes.counts import CountFit
from mmlfit.changes.fits import Fit
from mmlfit.changes.length import Ranking
from mmlfit.changes.normal import NormalFit
from mmlfit.changes.result import Changes, Drawing
from mmlfit.changes.tails import describe_tail
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.estimates import fields, least_squares
from mmlfit.kernels.cutpoints.moments import summarise
from mmlfit.kernels.cutpoints.segments import NORMAL
from mmlfit.kernels.cutpoints.track import NO_ROWS, white_filters
from mmlfit.kernels.cutpoints.windows import find_windows


def report(ranking: Ranking, size: int, times: Any, zone: tzinfo | None) -> Changes:
    _, _, fit, windows = ranking.best
    data = fit.data
    table = fit.table
    if fit.family.order or isinstance(fit, CountFit):
        # Under strong autocorrelation the likelihood says little of a level: give the data's own.
        value = data.value if isinstance(fit, CountFit) else fit.track.value
        plain = fit.track._replace(value=value, filters=white_filters(len(value)))
        table = summarise(plain, fit.bounds)
    cuts = data.in_y(fit.cuts)
    even = fit.even_track()
    places = windows if even is fit.track else find_windows(even, fit.cuts, move=False)
    # A change just after a gap may have come anywhere in it.
    intervals = np.column_stack([data.in_y(places.low - 1) + 1, data.in_y(places.high)])
    pattern = fit.noise.pattern if isinstance(fit, NormalFit) else NO_ROWS
    return Changes(
        change_points=cuts,
        intervals=intervals,
        savings=_savings(fit, windows.evidence),
        segments=_segments(fit, table, np.concatenate(((0,), cuts, (size,)))),
        segment_type=fit.family.shape,
        noise_type=fit.family.noise,
        params=_shared_parameters(fit),
        ranking=ranking,
        times=None if times is None else np.asarray(times),
        zone=zone,
        drawing=Drawing(data, size, fit.bounds, least_squares(table), pattern),
    )


def _savings(fit: Fit, evidence: FloatArray) -> FloatArray:
    if fit.track.kind == NORMAL:
        # Without the cut, the noise would be taken to be larger.
        half = fit.data.observed.sum() / 2
        evidence = np.where(evidence > 0, half * np.log1p(np.abs(evidence) / half), evidence)
    return fit.margins(evidence)


def _segments(fit: Fit, table: FloatArray, bounds: IntArray) -> list[dict[str, Any]]:
    data, shape = fit.data, fit.family.shape
    count, weight, time, mean, _, slope, squares = fields(table)
    level = mean
    if shape == "line":
        level = mean + slope * (data.time[fit.bounds[:-1], None] - time)
    values = {"level": level * data.unit + data.origin}
    if shape == "line":
        values["slope"] = slope * data.pace * data.unit
    free = np.maximum(count - (2 if shape == "line" else 1), 1)
    values["sd"] = np.sqrt(np.maximum(squares, 0) / free) * data.unit
    columns = {"start": bounds[:-1].tolist(), "end": bounds[1:].tolist()}
    columns |= {name: _per_column(np.where(weight > 0, v, np.nan).T) for name, v in values.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _shared_parameters(fit: Fit) -> dict[str, Any]:
    if not isinstance(fit, NormalFit):
        return {name: _per_column(np.array(value)) for name, value in fit.details.items()}
    data, noise, values = fit.data, fit.noise, {}
    if fit.family.shape != "variance":
        values["sd"] = _per_column(data.unit / np.sqrt(noise.precision))
    if fit.family.order:
        values["ar"] = _per_row(fit.track.filters[:, -1, : fit.family.order])
    if fit.family.heavy:
        tails = [describe_tail(tail) for tail in fit.details["tails"]]
        values |= tails[0] if len(tails) == 1 else {"tails": tails}
    if fit.family.season > 1:
        values["season"] = _per_row(noise.pattern * data.unit[:, None])
    return values


def _per_column(values: FloatArray) -> Any:
    """Lists with the columns innermost, or plain numbers if there is one column."""
    return (values[0] if len(values) == 1 else values.T).tolist()


def _per_row(values: FloatArray) -> Any:
    return (values[0] if len(values) == 1 else values).tolist()
