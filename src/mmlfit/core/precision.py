"""The precision to which data were recorded, inferred from the values alone."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray

# Gaps examined: enough that a grid which fits them all is no accident.
_SAMPLE = 2000


def recording_precision(x: FloatArray) -> float:
    """The step of the coarsest grid that holds the values, whatever its units and origin.

    Values that lie on no grid get the noise of their floats, `float_noise`.
    """
    noise = float_noise(x)
    values = _distinct(x, noise)[0]
    return _grid_step(values, noise) or noise


def coarsest_precision(x: FloatArray) -> float:
    """As `recording_precision`, but where rounding is mixed, the step of the coarser part.

    At any finer step the coarsely rounded values would stand out as a comb of spikes.
    """
    noise = float_noise(x)
    values, counts = _distinct(x, noise)
    step = _grid_step(values, noise)
    if not step:
        # Some values may be rounded and the rest not: then only the rounded ones repeat.
        repeated = values[counts > 1]
        step = _grid_step(repeated, noise) if len(repeated) >= 5 else 0.0
        return step if step and counts[counts > 1].sum() > 0.1 * len(x) else noise
    cells = np.rint((values - values[0]) / step)
    while (factor := _comb(cells, counts)) > 1:
        origin = cells[np.argmax(counts)]
        cells, index = np.unique(np.floor((cells - origin) / factor + 0.5), return_inverse=True)
        counts, step = np.bincount(index, counts).astype(np.float64), step * factor
    return step


def float_noise(x: FloatArray) -> float:
    """The difference below which two typical values are the same number, but for arithmetic."""
    sizes = np.abs(x[:: max(1, len(x) // _SAMPLE)])
    sizes = sizes[sizes > 0] if sizes.any() else np.abs(x[x != 0])
    return 4 * float(np.spacing(np.quantile(sizes, 0.9, method="lower") if sizes.size else 1.0))


def _distinct(x: FloatArray, noise: float) -> tuple[FloatArray, FloatArray]:
    """Sorted values and their counts, with those that differ only by noise merged."""
    ordered = np.sort(x)
    first = np.flatnonzero(np.append(True, np.diff(ordered) > noise))
    return ordered[first], np.diff(first, append=len(x)).astype(np.float64)


def _grid_step(values: FloatArray, noise: float) -> float:
    """The greatest common divisor of the gaps, or 0 if there is none well above the noise."""
    if len(values) < 2:
        return 0.0
    gaps = np.diff(values)
    sizes = np.maximum(np.abs(values[1:]), np.abs(values[:-1]))
    # Data that were once float32 carry that type's noise, unless they fit a grid without it.
    step = _common_step(gaps, np.maximum(noise, 4 * np.spacing(sizes)))
    with np.errstate(over="ignore"):
        single = (values.astype(np.float32) == values).all()
    if single and step <= 4 * np.spacing(np.float32(sizes.max())) and (values % 1).any():
        return _common_step(gaps, np.spacing(sizes.astype(np.float32)).astype(float)) or step
    return step


def _common_step(gaps: FloatArray, errors: FloatArray) -> float:
    """Euclid's algorithm on inexact gaps. Short gaps come first, and sharpen the step."""
    order = np.argsort(gaps)[:: max(1, len(gaps) // _SAMPLE)]
    gaps, errors = gaps[order], errors[order]
    step, error = gaps[0], errors[0]
    for _ in range(200):
        if step < 8 * error:
            return 0.0
        multiples = np.rint(gaps / step)
        slack = errors + multiples * error
        missed = np.abs(gaps - multiples * step) > slack
        if missed.any():
            first = np.argmax(missed)
            step, error = _euclid(gaps[first], errors[first], step, error)
            continue
        sure = slack < step / 4
        sharpest = np.argmin(np.where(sure, errors / multiples, np.inf))
        if errors[sharpest] / multiples[sharpest] >= error:
            return _tidy(step, error) if sure.mean() > 0.5 else 0.0
        step, error = gaps[sharpest] / multiples[sharpest], errors[sharpest] / multiples[sharpest]
    return 0.0


def _euclid(gap: float, gap_error: float, step: float, step_error: float) -> tuple[float, float]:
    large, large_error = gap, gap_error
    while True:
        times = round(large / step)
        rest, rest_error = abs(large - times * step), large_error + times * step_error
        if rest <= rest_error:
            # A remainder hidden by an error near the step's own size proves nothing.
            return (step, step_error) if rest_error < step / 64 else (0.0, math.inf)
        large, large_error, step, step_error = step, step_error, rest, rest_error


def _tidy(step: float, error: float) -> float:
    """Prefer 0.1 to 0.09999999999999987."""
    short = float(f"{step:.2g}")
    return short if abs(short - step) <= error else float(step)


def _comb(cells: FloatArray, counts: FloatArray) -> int:
    """The spacing of grid cells that hold far more than their share, or 1.

    Counts are capped, so that one spike, as at zero, is not taken for rounding.
    """
    counts = np.minimum(counts, np.sort(counts)[-min(4, len(counts))])
    total, best, evidence = counts.sum(), 1, 12.0
    for factor in (2, 4, 5, 10, 12, 20, 25, 50, 60, 100, 1000, 10**4, 10**5, 10**6):
        residues, index = np.unique(cells % factor, return_inverse=True)
        tooth = np.argmax(np.bincount(index, counts))
        share, fair = counts[index == tooth].sum() / total, 1 / factor
        if (
            len(residues) < 2
            or share < 1.25 * fair + 0.03
            or not _teeth(cells, counts, index == tooth)
        ):
            continue
        gain = share * math.log(share / fair) + (1 - share) * math.log((1 - share) / (1 - fair))
        if total * gain - math.log(factor) > evidence:
            best, evidence = factor, total * gain - math.log(factor)
    return best


def _teeth(cells: FloatArray, counts: FloatArray, chosen: np.ndarray) -> bool:
    """Whether several cells stand above their neighbours. Narrow peaks also favour one residue."""
    adjacent = np.diff(cells) == 1
    beside = (np.append(0, counts[:-1] * adjacent) + np.append(counts[1:] * adjacent, 0))[
        chosen
    ] / 2
    excess = np.sort(counts[chosen] - 1.5 * beside)[:-2]
    return bool((counts[chosen] > 1).sum() >= 4 and excess.sum() > math.sqrt(beside.sum()))
