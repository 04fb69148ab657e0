"""Bins whose masses are uniform on the simplex, as a track: one row for each cell."""

import math
from typing import Any

import numpy as np
from scipy.special import loggamma, xlogy

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.priors import MassPrior, new_track
from mmlfit.kernels.cutpoints.recursion import Chain
from mmlfit.kernels.cutpoints.stated import per_row
from mmlfit.kernels.cutpoints.track import NO_PLACES, Track


def bin_track(counts: FloatArray, widths: FloatArray, log_mass: FloatArray = NO_PLACES) -> Track:
    return new_track(MassPrior(), (counts / widths)[None], weight=widths[None], log_mass=log_mass)


def expected_counts(widths: FloatArray, bounds: IntArray, mass: FloatArray, n: float) -> FloatArray:
    """What these bins and masses expect in each cell."""
    return n * widths * per_row((mass / bin_totals(widths, bounds))[:, None], bounds)[0]


def bin_totals(cells: FloatArray, bounds: IntArray) -> FloatArray:
    return np.add.reduceat(cells, bounds[:-1])


def log_likelihood(counts: FloatArray, widths: FloatArray, bounds: IntArray, mass: Any) -> float:
    return float(xlogy(bin_totals(counts, bounds), mass / bin_totals(widths, bounds)).sum())


def simplex_sum(chain: Chain, n: float, b: Any) -> Any:
    """``ln`` of the sum over cuts of ``E likelihood^b``, with the factor that ties the masses."""
    bins = len(chain.anchors) - 1
    return chain.log_sum(b) + math.lgamma(bins) - loggamma(bins + b * n)


def stated_masses(counts: FloatArray) -> FloatArray:
    """Half a count more in each bin, which is where the message is shortest or nearly."""
    return (counts + 0.5) / (counts.sum() + len(counts) / 2)
