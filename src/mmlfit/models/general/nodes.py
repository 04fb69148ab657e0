"""The outcomes of one observation over which a divergence is summed, placed for one point."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import LARGEST_EXPONENT, LOG_ZERO, TINY
from mmlfit.core.intervals import Intervals
from mmlfit.models.general.censoring import Censoring
from mmlfit.models.general.counts import count_nodes, count_quantiles, count_tail
from mmlfit.models.general.densities import log_density, log_masses
from mmlfit.models.general.forms import Arguments
from mmlfit.models.prior_maps import BELOW_ONE

# Half of the nodes for counts lie below the quantile at so many normal deviations, where the
# terms of a skewed family are largest.
_MIDDLE_DEPTH = 0.5
# A tail of counts is summed to so many times the span of the nodes.
_TAIL_SPANS = 16
# Where an observation's last node has under this share of the mean mass, that beyond is left out.
_NEGLIGIBLE_MASS = 1e-3


class Lattice(NamedTuple):
    """Values are recorded as ``origin`` plus a multiple of ``step``."""

    origin: float
    step: float


class Outcomes(NamedTuple):
    """Exact values, then any intervals, with the weights that make a sum over them a mean.

    ``values`` and ``weights`` are (1, observations or 1, count). The mass beyond the ``ends`` is
    left over, and counts by the chance that a value so far out would be ``exact``. With a ``step``,
    each value stands for a cell of that width.
    """

    family: Any
    values: FloatArray
    intervals: Intervals | None
    weights: FloatArray
    ends: tuple[FloatArray, FloatArray]
    exact: tuple[float, float]
    step: float

    def log_probabilities(self, arguments: Arguments) -> FloatArray:
        """Of each outcome, (points, observations or 1, count)."""
        spread = {name: value[..., None] for name, value in arguments.items()}
        rows = max(map(len, arguments.values())), self.weights.shape[1]
        parts = []
        if self.values.size and self.step:
            cells = Intervals(self.values, self.weights).rounded(self.step)
            parts.append(log_masses(self.family, cells, spread))
        elif self.values.size:
            parts.append(log_density(self.family, self.values, **spread))
        if self.intervals is not None:
            parts.append(log_masses(self.family, self.intervals, spread))
        parts = [np.broadcast_to(part, (*rows, part.shape[-1])) for part in parts]
        logs = np.concatenate(parts, axis=2) if len(parts) > 1 else parts[0]
        return np.clip(logs, LOG_ZERO, LARGEST_EXPONENT)

    def beyond(self, arguments: Arguments, masses: FloatArray, support: Any) -> FloatArray:
        """The mass past the ends, given that of each outcome. Tails are slow, and mostly nil."""
        total, discrete = np.zeros(masses.shape[:2]), hasattr(self.family, "pmf")
        astray = masses.sum(axis=2) < 1 / 2
        sides = (-1, 1), (0, self.values.shape[2] - 1), support, self.ends, self.exact
        for side, node, edge, end, chance in zip(*sides, strict=True):
            # With one row any mass counts n times, and at an edge a density need not fade.
            always = masses.shape[1] == 1 or (np.isfinite(edge).any() and not discrete)
            least = -1 if always else _NEGLIGIBLE_MASS / masses.shape[2]
            room = side * (edge - end) if chance else 0
            if not (wanted := (astray | (masses[..., node] > least)) & (room > 0)).any():
                continue
            given = end, room, self.ends[1] - self.ends[0] + 1, *arguments.values()
            end, room, span, *values = (np.broadcast_to(v, total.shape)[wanted] for v in given)
            at = dict(zip(arguments, values, strict=True))
            if discrete:
                tail = count_tail(self.family, end, side, np.minimum(room, _TAIL_SPANS * span), at)
            else:
                tail = (self.family.sf if side > 0 else self.family.cdf)(end, **at)
            total[wanted] += chance * tail
        return total


def place_outcomes(
    family: Any,
    anchor: Arguments,
    count: int,
    reach: float,
    censoring: Censoring | None,
    lattice: Lattice | None,
) -> Outcomes:
    """So many nodes, out to so many normal deviations of the anchor's distribution."""
    spread = {name: value[..., None] for name, value in anchor.items()}
    discrete, rows = hasattr(family, "pmf"), max(value.shape[1] for value in anchor.values())
    (origin, step), levels = lattice or (0.0, 0.0), ndtr([-reach, _MIDDLE_DEPTH, reach])
    if censoring is not None and not censoring.exact.any():
        values = weights = np.empty((1, rows, 0))
        ends = np.empty(0), np.empty(0)
    elif discrete or lattice:
        if lattice:  # A spare cell on each side serves the stated points near the anchor.
            cells = np.rint((family.ppf(levels, **spread) - origin) / step) + np.arange(-1, 2)
            cells, weights = count_nodes(cells, count)
            values = origin + step * cells
        else:
            values, weights = count_nodes(count_quantiles(family, levels, spread), count)
        ends = values[..., 0] - step / 2, values[..., -1] + step / 2
        weights = weights if censoring is None else weights * censoring.exact_at(values)
    else:
        places, weights = _quantiles(family, spread, count, reach, censoring)
        values, ends = places[..., 1:-1], (places[..., 0], places[..., -1])
    if censoring is None:
        return Outcomes(family, values, None, weights, ends, (1.0, 1.0), step)
    low, high = censoring.low, censoring.high
    intervals = Intervals.between(*(np.floor([low, high]) if discrete else (low, high)))
    chances = np.broadcast_to(censoring.chance, (1, rows, len(low)))
    exact = censoring.exact[0], censoring.exact[-1]
    return Outcomes(family, values, intervals, np.dstack([weights, chances]), ends, exact, step)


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
    standard = family.ppf(np.clip(levels, TINY, BELOW_ONE), **spread | {"loc": 0, "scale": 1})
    places = spread["loc"] + spread["scale"] * standard
    widths = shares * np.exp(-log_density(family, places[..., 1:-1], **spread))
    return places, np.nan_to_num(widths, posinf=0)
