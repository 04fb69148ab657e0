"""Find the evenly spaced grid on which inexact values lie, whatever its units and origin."""

import math

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray

NOISE_ULPS = 4
"""A little arithmetic, such as a change of units, moves a float by up to so many last bits."""

# Gaps examined: enough that a grid which fits them all is no accident.
_MOST_GAPS = 2000
# Every round shrinks or sharpens the step, so this only ends a search that rounding has stalled.
_MOST_ROUNDS = 200
# A step, and a remainder taken for zero, must stand so many times clear of their errors.
_CLEAR_STEP, _CLEAR_REMAINDER = 8, 64
# The multiples to which people round.
_ROUND_FACTORS = (2, 4, 5, 10, 12, 20, 25, 50, 60, 100, 1000, 10**4, 10**5, 10**6)
# A comb needs so many teeth and so many nats of evidence: one spike, as at zero, is no rounding.
_FEWEST_TEETH, _COMB_EVIDENCE = 4, 12.0
# In a large sample any ripple is significant, so teeth must also hold this multiple of their fair
# share plus this margin, and each stand this many times as high as its neighbours.
_SHARE_RATIO, _SHARE_MARGIN, _TOOTH_HEIGHT = 1.25, 0.03, 1.5
# Strays lie off a grid that holds this share of the distinct values, and at least so many. So many
# of the commonest gaps are tried as its step.
_ON_GRID_SHARE, _FEWEST_ON_GRID, _GAPS_TRIED = 0.9, 12, 3
# A hidden lattice is sought if so many pairs of repeated neighbours have empty cells between them.
_FEWEST_HOLES = 4
# It is sought within so many cells of the commonest value, in a spectrum that is this much finer
# than their span resolves. A rounded value is half a cell from its place, plus the fit's error.
_WINDOW, _PADDING, _FARTHEST_CELLS = 1 << 14, 8, 0.65


def grid_step(values: FloatArray, noise: float) -> float:
    """The greatest common divisor of sorted values' gaps, or 0 if none is well above the noise."""
    if len(values) < 2:
        return 0.0
    gaps = np.diff(values)
    sizes = np.maximum(np.abs(values[1:]), np.abs(values[:-1]))
    # Data that were once float32 carry that type's noise, unless they fit a grid without it.
    step = _common_step(gaps, np.maximum(noise, NOISE_ULPS * np.spacing(sizes)))
    with np.errstate(over="ignore"):
        single = (values.astype(np.float32) == values).all()
    if single and step <= NOISE_ULPS * np.spacing(np.float32(sizes.max())) and (values % 1).any():
        return _common_step(gaps, np.spacing(sizes.astype(np.float32)).astype(float)) or step
    return step


def coarser_step(values: FloatArray, counts: FloatArray, step: float) -> float:
    """The multiple of the step to which a part of the values was rounded, or the step itself."""
    cells = np.rint((values - values[0]) / step)
    while (factor := _comb(cells, counts)) > 1:
        origin = cells[np.argmax(counts)]
        cells, index = np.unique(np.floor((cells - origin) / factor + 0.5), return_inverse=True)
        counts, step = np.bincount(index, counts).astype(np.float64), step * factor
    return step


def without_strays(values: FloatArray, step: float, noise: float) -> BoolArray:
    """Which sorted values lie on a coarser grid than ``step`` that holds all but a few.

    One mean among rounded values would otherwise set the step.
    """
    everything = np.ones(len(values), dtype=bool)
    if len(values) <= _FEWEST_ON_GRID:
        return everything
    gaps = np.sort(np.diff(values))
    first = np.flatnonzero(np.diff(gaps, prepend=-np.inf) > 4 * noise)
    sizes = np.diff(first, append=len(gaps))
    for run in np.argsort(-sizes, kind="stable")[:_GAPS_TRIED]:
        gap = gaps[first[run] + sizes[run] // 2]
        if sizes[run] < 2 or gap < max(1.5 * step, _CLEAR_REMAINDER * noise):
            break
        origin = values[np.argmax(np.diff(values) == gap)]
        multiples = np.rint((values - origin) / gap)
        slack = np.minimum(2 * noise * (1 + np.abs(multiples)), gap / _CLEAR_REMAINDER)
        on = np.abs(values - origin - multiples * gap) <= slack
        if on.sum() >= max(_ON_GRID_SHARE * len(values), _FEWEST_ON_GRID):
            return on
    return everything


def hidden_lattice(
    values: FloatArray, counts: FloatArray, step: float
) -> tuple[float, float] | None:
    """The step and one place of a wider lattice whose values were rounded again, to ``step``.

    Tenths of a degree Celsius fill only five in nine tenths of a degree Fahrenheit.
    """
    centre = values[np.argmax(counts)]
    cells = np.rint((values - centre) / step)
    gaps = np.diff(cells)[np.minimum(counts[1:], counts[:-1]) > 1]
    if np.count_nonzero(gaps > 1) < _FEWEST_HOLES:
        return None
    cells = cells[np.abs(cells) < _WINDOW]
    size = _PADDING << int(np.ptp(cells)).bit_length()
    filled = np.zeros(size)
    filled[cells.astype(np.int64)] = 1
    # The lattice's period is within a cell of the usual gap, and so is never a slow wave.
    slowest = math.ceil(size / (2 * np.median(gaps) + 2))
    slowest = max(slowest, 2 * _FEWEST_TEETH * _PADDING)
    spectrum = np.fft.rfft(filled)[slowest:]
    if not len(spectrum):
        return None
    peak = int(np.abs(spectrum).argmax())
    rate, phase = (slowest + peak) / size, np.angle(spectrum[peak]) / (2 * math.pi)
    # Cells cannot tell a wave from its mirror image above half a cycle each.
    for turns in (cells * rate + phase, cells * (1 - rate) - phase):
        places = np.rint(turns)
        period, origin = np.polyfit(places, cells, 1)
        miss = np.abs(cells - origin - period * places).max()
        evidence = len(cells) * math.log(period / max(2 * miss, 1))
        if np.diff(places).all() and miss < _FARTHEST_CELLS and evidence > _COMB_EVIDENCE:
            slack = step * (_FARTHEST_CELLS - 0.5) / np.ptp(places)
            return _tidy(step * period, slack, 3), float(centre + step * origin)
    return None


def _common_step(gaps: FloatArray, errors: FloatArray) -> float:
    """Euclid's algorithm on inexact gaps. Short gaps come first, and sharpen the step."""
    order = np.argsort(gaps)[:: max(1, len(gaps) // _MOST_GAPS)]
    gaps, errors = gaps[order], errors[order]
    step, error = gaps[0], errors[0]
    for _ in range(_MOST_ROUNDS):
        if step < _CLEAR_STEP * error:
            return 0.0
        multiples = np.rint(gaps / step)
        slack = errors + multiples * error
        missed = np.abs(gaps - multiples * step) > slack
        if missed.any():
            first = np.argmax(missed)
            step, error = _euclid(gaps[first], errors[first], step, error)
            continue
        sure = slack < step / 4  # Of which multiple the gap is.
        sharpest = np.argmin(np.where(sure, errors / multiples, np.inf))
        if errors[sharpest] / multiples[sharpest] >= error:
            return _tidy(step, error) if sure.mean() > 0.5 else 0.0
        step, error = gaps[sharpest] / multiples[sharpest], errors[sharpest] / multiples[sharpest]
    return 0.0


def _euclid(large: float, large_error: float, step: float, error: float) -> tuple[float, float]:
    while True:
        times = round(large / step)
        rest, rest_error = abs(large - times * step), large_error + times * error
        if rest <= rest_error:
            return (step, error) if rest_error < step / _CLEAR_REMAINDER else (0.0, math.inf)
        large, large_error, step, error = step, error, rest, rest_error


def _tidy(step: float, error: float, digits: int = 2) -> float:
    """Prefer 0.1 to 0.09999999999999987."""
    short = float(f"{step:.{digits}g}")
    return short if abs(short - step) <= error else float(step)


def _comb(cells: FloatArray, counts: FloatArray) -> int:
    """The spacing of grid cells that hold far more than their share, or 1."""
    counts = np.minimum(counts, np.sort(counts)[-min(_FEWEST_TEETH, len(counts))])
    total, best, evidence = counts.sum(), 1, _COMB_EVIDENCE
    for factor in _ROUND_FACTORS:
        residues, index = np.unique(cells % factor, return_inverse=True)
        teeth = index == np.argmax(np.bincount(index, counts))
        share, fair = counts[teeth].sum() / total, 1 / factor
        crowded = len(residues) > 1 and share >= _SHARE_RATIO * fair + _SHARE_MARGIN
        if not (crowded and _stand_out(cells, counts, teeth)):
            continue
        gain = share * math.log(share / fair) + (1 - share) * math.log((1 - share) / (1 - fair))
        if total * gain - math.log(factor) > evidence:
            best, evidence = factor, total * gain - math.log(factor)
    return best


def _stand_out(cells: FloatArray, counts: FloatArray, teeth: BoolArray) -> bool:
    """Whether the teeth top their neighbours. Two narrow peaks also favour one residue."""
    adjacent = np.diff(cells) == 1
    beside = (np.append(0, counts[:-1] * adjacent) + np.append(counts[1:] * adjacent, 0))[teeth] / 2
    excess = np.sort(counts[teeth] - _TOOTH_HEIGHT * beside)[:-2]
    repeated = (counts[teeth] > 1).sum()
    return bool(repeated >= _FEWEST_TEETH and excess.sum() > math.sqrt(beside.sum()))
