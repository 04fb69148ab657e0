"""The prior of a model's cuts: every choice of places is as likely."""

from typing import Any

import numpy as np
from scipy.special import gammaln, log_ndtr

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.models.prior_maps import Prior, tails_to_latent


class Positions(Prior):
    """``count`` rising whole numbers from 1 to ``size - 1``. Each is drawn given the last."""

    discrete = True

    def __init__(self, count: int, size: int) -> None:
        super().__init__((count,))
        self.count, self.size = count, size

    def from_latent(self, latent: FloatArray) -> FloatArray:
        cuts, last = np.empty(latent.shape), np.zeros(len(latent))
        for m, wanted in enumerate(log_ndtr(-latent.T)):
            # The chance is a product of `left` ratios, whose least and greatest bracket the cut.
            left = self.count - m
            share, room = np.exp(wanted / left), self.size - last
            low = np.maximum(np.floor(self.size - left - share * (room - left)) - 1, last)
            high = np.minimum(np.ceil(self.size - share * (room - 1)), self.size - left)
            high = np.maximum(high, low + 1)
            while (high - low > 1).any():
                middle = np.floor((low + high) / 2)
                beyond = (self._log_beyond(middle, last, m) > wanted) | (middle == low)
                low, high = np.where(beyond, middle, low), np.where(beyond, high, middle)
            cuts[:, m] = last = high
        return cuts

    def to_latent(self, values: FloatArray) -> FloatArray:
        last, m = np.insert(values, 0, 0, axis=1)[:, :-1], np.arange(self.count)
        above = np.exp([self._log_beyond(values - shift, last, m) for shift in (0, 1)]).mean(axis=0)
        return tails_to_latent(1 - above, above)

    def check(self, name: str, value: FloatArray) -> None:
        if (value % 1).any() or (np.diff(value, prepend=0, append=self.size) < 1).any():
            raise ValueError(
                f"{name} must be rising whole numbers from 1 to {self.size - 1}, not {value}"
            )

    def _log_beyond(self, place: FloatArray, last: FloatArray, m: Any) -> FloatArray:
        """The chance that cut m lies past a place, given the last: a ratio of two counts."""
        left, room, whole = self.count - m, self.size - place, self.size - last
        return gammaln(room) - gammaln(room - left) - gammaln(whole) + gammaln(whole - left)


def as_cuts(given: Any, count: int, size: int) -> Prior | FloatArray:
    """The prior of the cuts, or their known places."""
    prior = Positions(count, size)
    if given is None and count:
        return prior
    if hasattr(given, "rvs") or isinstance(given, str):
        raise ValueError("cuts are equally likely anywhere: leave them out, or give their places")
    known = (
        np.empty(0) if given is None or not np.size(given) else as_floats(np.ravel(given), "cuts")
    )
    if len(known) != count:
        raise ValueError(f"cuts must be {count} places, not {len(known)}")
    prior.check("cuts", known)
    return known
