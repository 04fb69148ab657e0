"""The mean of a number, from the same terms fitted on several scales.

The scale that codes the targets best has the right shape of noise. It need not have the best mean:
logs heed the small targets, and a squared error the large ones. So the means are blended, by how
well each blend would have predicted the training rows had each been left out.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.regression.additive.fitting import AdditiveFit
from mmlfit.regression.likelihoods import Likelihood
from mmlfit.regression.quadratic import quadratic_form

_PARTS, _MOST_ROWS = 6, 5000  # Blends are tried in sixths, on so many rows.
_MOST_RATIO = 1.5  # of a blend's squared error to the best's: few rows cannot rule out a worse one
_HEAD_START = 4.0  # nats, for the first fit alone: its noise gave the shortest message
_MOST_LEVERAGE = 0.95  # A row that fixes its own fit is not left out further than this allows.


def blend_shares(
    fits: Sequence[AdditiveFit], likelihoods: Sequence[Likelihood], targets: FloatArray
) -> FloatArray:
    """The average of the blends, each weighed by how few standard errors it is from the best."""
    weight = fits[0].likelihood.weight
    rows = np.flatnonzero(weight)
    rows = rows[:: rows.size // _MOST_ROWS + 1]
    means = [
        one.predict(_left_out(fit, rows))[0] for fit, one in zip(fits, likelihoods, strict=True)
    ]
    grid = np.array(
        [one for one in product(range(_PARTS + 1), repeat=len(fits)) if sum(one) == _PARTS]
    )
    squares = (grid / _PARTS @ ((means - targets[rows]) / np.ptp(targets[rows]))) ** 2
    excess = squares - squares[np.argmin(squares @ weight[rows])]
    errors = excess @ weight[rows] / (np.sqrt(excess**2 @ weight[rows]) + 1e-300)
    totals = squares @ weight[rows]
    log_weights = _HEAD_START * grid[:, 0] / _PARTS - errors**2 / 2
    shares = (np.exp(log_weights) * (totals <= _MOST_RATIO * totals.min())) @ grid
    return shares / shares.sum()


def _left_out(fit: AdditiveFit, rows: IntArray) -> FloatArray:
    """Each row's output after one Newton step away from that row."""
    variance = quadratic_form(fit.normal.triangle, fit.features[:, rows].T)
    leverage = np.minimum(variance * fit.own_information[:, rows], _MOST_LEVERAGE)
    return fit.outputs[:, rows] + variance * fit.slope[:, rows] / (1 - leverage)
