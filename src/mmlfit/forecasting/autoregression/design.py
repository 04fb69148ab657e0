"""What an autoregression is made of, and its columns for one history."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from mmlfit.core.arrays import ComplexArray, FloatArray, IntArray
from mmlfit.forecasting.autoregression.lags import Lags, lags_of
from mmlfit.forecasting.history import History
from mmlfit.forecasting.patterns import Waves, waves

LEVEL, DRIFT, FIRST_WAVE = range(3)  # the first columns; two are each a group of their own
_BAND = 2.5  # Harmonics within this factor of each other share a prior variance.


@dataclass(frozen=True)
class LagForm:
    seasons: tuple[float, ...]
    harmonics: tuple[int, ...]  # of each season's fixed pattern
    lagged: tuple[float, ...]  # the seasons that also have lags
    rows: int  # of the fitted series, past which no lag reaches

    @property
    def waves(self) -> Waves:
        return waves(self.seasons, self.harmonics)

    @property
    def lags(self) -> Lags:
        return lags_of(self.lagged, self.rows)

    def columns(self, history: History) -> FloatArray:
        """(k, rows): the level, the drift, the patterns and the regressors."""
        time = np.arange(history.y.size, dtype=np.float64)
        pattern = self.waves.at(history.first, time.size)
        return np.vstack([np.ones(time.size), time, pattern.T, history.regressors.T])

    def column_groups(self, regressors: int) -> IntArray:
        bands = np.floor(np.log(self.waves.harmonics) / math.log(_BAND))
        starts = (np.diff(bands, prepend=-1) != 0) | (np.diff(self.waves.seasons, prepend=0) != 0)
        groups = np.r_[LEVEL, DRIFT, DRIFT + np.cumsum(starts)]
        return np.append(groups, np.full(regressors, groups[-1] + 1))


class LagDesign:
    """The coefficients are those of the columns, then those of the lags."""

    def __init__(self, history: History, form: LagForm) -> None:
        self.form, self.columns, self.kernels = form, form.columns(history), form.lags.kernels
        own = form.column_groups(len(history.names))
        self.groups = np.append(own, own[-1] + 1 + form.lags.groups)
        self.of_columns, self.of_lags = slice(own.size), slice(own.size, None)
        self._size = fft.next_fast_len(history.y.size + self.kernels.shape[1], real=True)
        self._columns, self._lags = (fft.rfft(x, self._size) for x in (self.columns, self.kernels))

    def weights(self, coefficients: FloatArray) -> FloatArray:
        """Of each earlier value in a prediction. The lags predict the change from the last."""
        weights = coefficients[self.of_lags] @ self.kernels
        weights[1] += 1
        return weights

    def column_slopes(self, weights: FloatArray) -> FloatArray:
        """(k, rows) derivatives of the predictions in the columns' coefficients."""
        return self._rows(self._columns * (1 - fft.rfft(weights, self._size)))

    def lag_slopes(self, rest: FloatArray) -> FloatArray:
        """The same in the lags' coefficients, where the columns leave ``rest`` of the series."""
        return self._rows(self._lags * fft.rfft(rest, self._size))

    def _rows(self, spectra: ComplexArray) -> FloatArray:
        return fft.irfft(spectra, self._size, overwrite_x=True)[:, : self.columns.shape[1]]
