"""``tr(S^-1 S*)`` for a series with gaps, where the covariances are not Toeplitz.

The trace is the sum, over the innovations of the stated process, of each one's response filtered
by the other. Innovations `_SPACING` apart share one series, with random signs: exact up to that
many values, and beyond it off only by what the two filters disagree on at such lags.
"""

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.forecasting.arima.design import ArimaDesign
from mmlfit.forecasting.arima.posterior import ArmaProcesses
from mmlfit.kernels.arma.filters import colour, general_filter, whiten
from mmlfit.kernels.lanes import LANES, exp, lanes, matrix

_SPACING = 61  # a prime, so that no season lines up with it


def traces_with_gaps(
    design: ArimaDesign, stated: ArmaProcesses, sampled: ArmaProcesses, seed: int
) -> FloatArray:
    """The trace for each sampled process, as (blocks, LANES). ``stated`` is one in every lane."""
    times = np.flatnonzero(design.observed)
    impulses = np.zeros((design.observed.size, min(_SPACING, times.size)))
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], times.size)
    impulses[times, times % _SPACING if times.size > _SPACING else np.arange(times.size)] = signs
    return _run(design, sampled, responses(design, stated, impulses), False)


def responses(design: ArimaDesign, process: ArmaProcesses, innovations: FloatArray) -> FloatArray:
    """What the first lane's process makes of standardised innovations in the design's last rows."""
    return _run(design, process, innovations, True)


@compiled
def _run(design: ArimaDesign, process: ArmaProcesses, data: FloatArray, undo: bool) -> FloatArray:
    """Whitened squares or, to ``undo``, responses. In one kernel, the filter compiles once."""
    squares, observed = np.zeros((len(process.ar), 1, 1, LANES)), design.observed
    for block in range(len(squares)):
        ar, ma = lanes(process.ar)[block], lanes(process.ma)[block]
        variance = exp(lanes(process.log_start_variance)[block])
        arma = general_filter(ar, ma, observed, design.differencing, design.unknown, variance)
        if undo:
            return colour(arma, data, observed.size - len(data))
        whiten(arma, data, observed, lanes(squares)[block], matrix(0, 0))
    return squares.reshape(-1, LANES)
