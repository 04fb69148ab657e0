"""The outcomes of one observation over which a divergence is summed, placed for one point."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import LARGEST_EXPONENT, LOG_ZERO, TINY
from mmlfit.core.intervals import Intervals
from mmlfit.models.general.censoring import Censoring
from mmlfit.models.general.densities import log_density, log_masses
from mmlfit.models.general.forms import Arguments

# Half of the nodes for counts lie below the quantile at so many normal deviations, where the
# terms of a skewed family are largest. Their spacing grows as a power within this range.
_MIDDLE_DEPTH, _POWERS = 0.5, (1, 12)
# Where an observation's last node has under this share of the mean mass, that beyond is left out.
_NEGLIGIBLE_MASS = 1e-3
# The nearest that a quantile is read to 1.
_BELOW_ONE = 1 - 1e-15


class Outcomes(NamedTuple):
    """Exact values, then any intervals, with the weights that make a sum over them a mean.

    ``values`` and ``weights`` are (1, observations or 1, count). The mass beyond the ``ends`` is
    left over, and counts by the chance that a value so far out would be ``exact``.
    """

    family: Any
    values: FloatArray
    intervals: Intervals | None
    weights: FloatArray
    ends: tuple[FloatArray, FloatArray]
    exact: tuple[float, float]

    def log_probabilities(self, arguments: Arguments) -> FloatArray:
        """Of each outcome, (points, observations or 1, count)."""
        spread = {name: value[..., None] for name, value in arguments.items()}
        rows = max(map(len, arguments.values())), self.weights.shape[1]
        parts = [log_density(self.family, self.values, **spread)] if self.values.size else []
        if self.intervals is not None:
            parts.append(log_masses(self.family, self.intervals, spread))
        parts = [np.broadcast_to(part, (*rows, part.shape[-1])) for part in parts]
        logs = np.concatenate(parts, axis=2) if len(parts) > 1 else parts[0]
        return np.clip(logs, LOG_ZERO, LARGEST_EXPONENT)

    def beyond(self, arguments: Arguments, masses: FloatArray, support: Any) -> FloatArray:
        """The mass past the ends, given that of each outcome. Tails are slow, and mostly nil."""
        total = np.zeros(masses.shape[:2])
        astray = masses.sum(axis=2) < 1 / 2
        tails = (self.family.cdf, self.family.sf), (0, self.values.shape[2] - 1), support
        for tail, node, edge, end, chance in zip(*tails, self.ends, self.exact, strict=True):
            # With one row any mass counts n times, and at an edge a density need not fade.
            always = masses.shape[1] == 1 or (
                np.isfinite(edge).any() and hasattr(self.family, "pdf")
            )
            least = -1 if always else _NEGLIGIBLE_MASS / masses.shape[2]
            if chance and (wanted := astray | (masses[..., node] > least)).any():
                at = {k: np.broadcast_to(v, total.shape)[wanted] for k, v in arguments.items()}
                total[wanted] += chance * tail(np.broadcast_to(end, total.shape)[wanted], **at)
        return total


def place_outcomes(
    family: Any, anchor: Arguments, count: int, reach: float, censoring: Censoring | None
) -> Outcomes:
    """So many nodes, out to so many normal deviations of the anchor's distribution."""
    spread = {name: value[..., None] for name, value in anchor.items()}
    discrete, rows = hasattr(family, "pmf"), max(value.shape[1] for value in anchor.values())
    if censoring is not None and not censoring.exact.any():
        values = weights = np.empty((1, rows, 0))
        ends = np.empty(0), np.empty(0)
    elif discrete:
        values, weights = _counts(family, spread, count, reach)
        ends = values[..., 0] - 1, values[..., -1]
        weights = weights if censoring is None else weights * censoring.exact_at(values)
    else:
        places, weights = _quantiles(family, spread, count, reach, censoring)
        values, ends = places[..., 1:-1], (places[..., 0], places[..., -1])
    if censoring is None:
        return Outcomes(family, values, None, weights, ends, (1.0, 1.0))
    low, high = censoring.low, censoring.high
    intervals = Intervals.between(*(np.floor([low, high]) if discrete else (low, high)))
    chances = np.broadcast_to(censoring.chance, (1, rows, len(low)))
    exact = censoring.exact[0], censoring.exact[-1]
    return Outcomes(family, values, intervals, np.dstack([weights, chances]), ends, exact)


def _quantiles(
    family: Any, spread: Arguments, count: int, reach: float, censoring: Censoring | None
) -> tuple[FloatArray, FloatArray]:
    """Nodes at even normal scores of the exact values, between their two ends; and their widths."""
    middles = np.linspace(-reach, reach, 2 * count + 1)[1::2]
    levels, shares = ndtr(np.concatenate([[-reach], middles, [reach]])), np.exp(-(middles**2) / 2)
    shares /= shares.sum()
    if censoring is not None:
        steps = family.cdf(np.concatenate([[-np.inf], censoring.steps, [np.inf]]), **spread)[0]
        masses = np.cumsum(np.diff(steps, prepend=0) * np.append(0, censoring.exact), axis=1)
        shares, wanted = shares * masses[:, -1:], levels * masses[:, -1:]
        step = (masses[:, None, 1:-1] < wanted[..., None]).sum(axis=2)
        start, before = (np.take_along_axis(part, step, axis=1) for part in (steps, masses))
        levels = start + (wanted - before) / np.maximum(censoring.exact[step], TINY)
    # Quantiles are slow, and observations that differ only in place and scale share them.
    standard = family.ppf(np.clip(levels, TINY, _BELOW_ONE), **spread | {"loc": 0, "scale": 1})
    places = spread["loc"] + spread["scale"] * standard
    widths = shares * np.exp(-log_density(family, places[..., 1:-1], **spread))
    return places, np.nan_to_num(widths, posinf=0)


def _counts(
    family: Any, spread: Arguments, count: int, reach: float
) -> tuple[FloatArray, FloatArray]:
    """Every count within reach, or if there are too many, counts that grow further apart."""
    levels = ndtr([-reach, _MIDDLE_DEPTH, reach])
    low, middle, high = np.split(np.nan_to_num(family.ppf(levels, **spread)), 3, axis=2)
    places = np.arange(min((high - low).max() + 1, count))
    last = max(places[-1], 1)
    skipped = np.maximum(high - low - last, 0)
    early = np.maximum(middle - low - last / 2, 1) / np.maximum(skipped, 1)
    power = np.clip(-np.log2(early), *_POWERS)
    nodes = low + places + np.rint(skipped * (places / last) ** power)
    return nodes, _sum_weights(nodes)


def _sum_weights(nodes: FloatArray) -> FloatArray:
    """Weights for a sum over all whole numbers: trapezoids, less what curvature adds to them."""
    gaps = np.diff(nodes, prepend=nodes[..., :1] - 1, append=nodes[..., -1:] + 1)
    before, after = gaps[..., :-1], gaps[..., 1:]
    # Over a gap g, a chord exceeds the sum by (g**3 - g) / 12 times the second derivative.
    excess = (gaps**3 - gaps) / 12
    bend = (excess[..., :-1] + excess[..., 1:]) / (before + after)
    bend[..., [0, -1]] = 0
    weights = (before + after) / 2 + bend / before + bend / after
    weights[..., :-1] -= (bend / before)[..., 1:]
    weights[..., 1:] -= (bend / after)[..., :-1]
    return np.maximum(weights, 0)
