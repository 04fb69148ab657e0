"""Find the evenly spaced grid on which inexact values lie, whatever its units and origin."""

import math

import numpy as np
from scipy.special import gammaln

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray

NOISE_ULPS = 4
"""A little arithmetic, such as a change of units, moves a float by up to so many last bits."""

# Gaps examined: enough that a grid which fits them all is no accident.
_MOST_GAPS = 2000
# Every round shrinks or sharpens the step, so this only ends a search that rounding has stalled.
_MOST_ROUNDS = 200
# A step, and a remainder taken for zero, must stand so many times clear of their errors.
_CLEAR_STEP, _CLEAR_REMAINDER = 8, 64
# A float32 that was written to a file keeps fifteen digits.
_WRITTEN = 1e-14
# The multiples to which people round.
_ROUND_FACTORS = (2, 4, 5, 10, 12, 20, 25, 50, 60, 100, 1000, 10**4, 10**5, 10**6)
# A comb needs so many teeth: one spike, as at zero, is no rounding. It must save so many nats:
# five that name its spacing and its chance of rounding, and four to be fifty times as probable.
_FEWEST_TEETH, _COMB_EVIDENCE = 4, 9.0
# In a large sample any ripple is significant, so teeth must also hold this multiple of their fair
# share plus this margin, and at least this share. Fewer round values are only heaps.
_SHARE_RATIO, _SHARE_MARGIN, _LEAST_SHARE = 1.25, 0.03, 0.15
# A coarse step may not hide the shape of finely recorded values, by lumping this share of the data.
_MOST_LUMPED = 1 / 6
# The weights of a new value against one earlier value, from nearly always repeating to never; and
# the chances that a new value was rounded, of which the first stands for no comb.
_NOVELTIES = np.geomspace(0.1, 1e6, 22)[:, None]
_ROUNDED = np.array([0, 0.03, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9, 0.98])[:, None, None]
# Strays lie off a grid that holds this share of the distinct values, and at least so many. So many
# of the commonest gaps are tried as its step.
_ON_GRID_SHARE, _FEWEST_ON_GRID, _GAPS_TRIED = 0.9, 12, 3
# A hidden lattice is sought if so many pairs of repeated neighbours have empty cells between them.
# Its period is fitted freely, so it needs so many nats of evidence.
_FEWEST_HOLES, _LATTICE_EVIDENCE = 4, 12.0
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
        single = (np.abs(values.astype(np.float32) - values) <= _WRITTEN * np.abs(values)).all()
    if single and step <= NOISE_ULPS * np.spacing(np.float32(sizes.max())) and (values % 1).any():
        return _common_step(gaps, np.spacing(sizes.astype(np.float32)).astype(float)) or step
    return step


def coarser_grid(values: FloatArray, counts: FloatArray, step: float) -> tuple[float, float]:
    """The step and one place of the grid to which some values were rounded, or of their own."""
    cells, origin = np.rint((values - values[0]) / step), values[0]
    while comb := _comb(cells, counts):
        factor, tooth = comb
        cells, first = np.unique(_blocks(cells, factor, tooth), return_index=True)
        counts, origin, step = np.add.reduceat(counts, first), origin + tooth * step, step * factor
    return step, float(origin + step * cells[counts.argmax()])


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
        if np.diff(places).all() and miss < _FARTHEST_CELLS and evidence > _LATTICE_EVIDENCE:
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


def _comb(cells: FloatArray, counts: FloatArray) -> tuple[int, float] | None:
    """The spacing and one place of cells that hold far more than their share, if there are any."""
    capped = np.minimum(counts, np.sort(counts)[-min(_FEWEST_TEETH, len(counts))])
    total, votes, best, evidence = capped.sum(), np.sqrt(capped), None, _COMB_EVIDENCE
    for factor in _ROUND_FACTORS:
        if cells[-1] - cells[0] < (_FEWEST_TEETH - 1) * factor:
            break
        residues = cells - factor * np.floor(cells / factor)
        tooth = _commonest(residues.astype(np.int64), votes)
        teeth = residues == tooth
        share, fair = capped @ teeth / total, 1 / factor
        # Without repeats the comb would gain at most this, and with them it gains less.
        most = total * share * math.log(share / fair)
        least = max(_SHARE_RATIO * fair + _SHARE_MARGIN, _LEAST_SHARE)
        if teeth.all() or share < least or most < evidence:
            continue
        first = np.flatnonzero(np.diff(_blocks(cells, factor, tooth), prepend=-np.inf))
        if np.add.reduceat(counts * ~teeth, first).max() > _MOST_LUMPED * counts.sum():
            continue
        if (gain := _rounding_gain(capped, first, teeth, factor)) > evidence:
            best, evidence = (factor, float(tooth)), gain
    return best


def _commonest(residues: IntArray, votes: FloatArray) -> int:
    if residues.max() < 10 * len(residues):
        return int(np.bincount(residues, votes).argmax())
    distinct, index = np.unique(residues, return_inverse=True)
    return int(distinct[np.bincount(index, votes).argmax()])


def _blocks(cells: FloatArray, factor: int, tooth: float) -> FloatArray:
    """The number of the tooth that is nearest to each cell."""
    return np.floor((cells - tooth) / factor + 0.5)


def _rounding_gain(counts: FloatArray, first: IntArray, teeth: BoolArray, factor: int) -> float:
    """The nats that a comb saves in coding each value, given the block of cells around its tooth.

    Blocks start at the indices ``first``. A value repeats an earlier one of its block, or is new,
    as in the Chinese restaurant process. A new one lies in any cell or, if there is a comb, was
    rounded to the tooth with some chance. So where values clump anyway, a clump that happens to lie
    on a tooth counts hardly more than one value.
    """

    def log_rising(weight: FloatArray, counts: FloatArray) -> FloatArray:
        sizes, times = np.unique(counts, return_counts=True)
        return (gammaln(weight + sizes) - gammaln(weight)) @ times

    totals, each = np.add.reduceat(counts, first), _NOVELTIES * (1 - _ROUNDED) / factor
    logs = log_rising(each, counts[~teeth]) - log_rising(_NOVELTIES, totals)
    logs += log_rising(each + _NOVELTIES * _ROUNDED, counts[teeth])
    return float(logs[1:].max() - logs[0].max() - math.log(factor))
