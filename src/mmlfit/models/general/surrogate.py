"""Spare a slow function most of a sampler's calls, by interpolating those made so far.

The calls near a batch are dealt into two halves, and each half predicts the distribution's
arguments. A point is spared if both give nearly one likelihood. Of the rest, some are called and
all are tried again. A few of the spared are called too, and if they miss, so is the whole batch.
"""

from collections.abc import Callable

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.models.general.arguments import ArgumentMap
from mmlfit.models.general.forms import Arguments

# In more, too many calls would be needed to fill the posterior.
MOST_DIMENSIONS = 8
# Smaller batches are differences and tests, which need the function itself.
_FEWEST_POINTS = 128
# Moves of so many prior deviations show on which coordinates each argument depends.
_TRIAL_STEP = 0.3
# The calls before any point is spared, and those that the two halves share.
_FIRST_CALLS, _MOST_KNOTS = 256, 1000
# A round calls so many points, or this share of those that are left.
_ROUND_CALLS, _ROUND_SHARE = 24, 0.25
# The halves may differ by so many nats, and by this share of a point's depth below the usual ones,
# which a tempered chain discounts as much. Such errors are of either sign, and mostly cancel.
_NATS, _DEPTH_SHARE = 0.1, 0.15
# So many spared points are checked. Their median miss must be within the same limit.
_CHECKS = 5
# The metric is that of this nearest share of a batch, as the rest may come from the prior.
_CORE = 0.75
# A solver's results are a little rough, and a flat direction must not divide by zero.
_SMOOTHING, _RIDGE = 1e-4, 1e-12


class Surrogate:
    """``log_likelihood`` takes arguments, and may give NaN."""

    def __init__(
        self, source: ArgumentMap, log_likelihood: Callable[[Arguments], FloatArray]
    ) -> None:
        self.source, self.log_likelihood, layout = source, log_likelihood, source.layout
        self.rng, size = np.random.default_rng(0), layout.dimension
        trial = self.rng.normal(0, _TRIAL_STEP, size) + _TRIAL_STEP * np.eye(size + 1, size, -1)
        moved = source.of(layout.from_latent(trial))
        self.fixed = {name: rows for name, rows in moved.items() if len(rows) == 1}
        self.axes = {
            name: (rows[1:] != rows[0]).any(axis=1) for name, rows in moved.items() if len(rows) > 1
        }
        self.latent = np.empty((0, size))
        self.steady = True  # Whether the arguments that seemed fixed have stayed so.
        self.known = {name: moved[name][:0] for name in self.axes}

    def of(self, points: FloatArray) -> Arguments:
        """As `ArgumentMap.of`."""
        if len(points) < _FEWEST_POINTS or not self.axes or not self.steady:
            return self.source.of(points)
        latent = self.source.layout.to_latent(points)
        found = {name: np.empty((len(points), rows.shape[1])) for name, rows in self.known.items()}
        logs, called = np.full(len(points), np.nan), np.zeros(len(points), dtype=bool)

        def call(chosen: IntArray) -> None:
            arguments = self._called(points[chosen], latent[chosen])
            logs[chosen], called[chosen] = self.log_likelihood(arguments | self.fixed), True
            for name, rows in found.items():
                rows[chosen] = arguments[name]

        def allowed(chosen: IntArray) -> FloatArray:
            depth = np.fmax.reduce(logs) - logs[chosen] - latent.shape[1]
            return _NATS + _DEPTH_SHARE * np.maximum(depth, 0)

        left, metrics = self.rng.permutation(len(points)), self._metrics(latent)
        while len(left):
            if len(self.latent) >= _FIRST_CALLS and (halves := self._halves(latent[left], metrics)):
                first, second = (self.log_likelihood(half | self.fixed) for half in halves)
                for name, rows in found.items():
                    rows[left] = (halves[0][name] + halves[1][name]) / 2
                apart = np.abs(first - second)
                logs[left] = np.minimum(first, second)
                spared = apart < allowed(left)
                logs[left[~spared]], left = np.nan, left[~spared]
            count = max(
                _ROUND_CALLS, int(_ROUND_SHARE * len(left)), _FIRST_CALLS - len(self.latent)
            )
            if len(left):
                call(left[:count])
            left = left[count:]
        if len(others := self.rng.permutation(np.flatnonzero(~called))) > _CHECKS:
            checked = others[:_CHECKS]
            expected = self.log_likelihood({k: v[checked] for k, v in found.items()} | self.fixed)
            call(checked)
            if not np.median(np.abs(expected - logs[checked]) / allowed(checked)) < 1:
                call(others[_CHECKS:])
        return found | self.fixed if self.steady else self.source.of(points)

    def _called(self, points: FloatArray, latent: FloatArray) -> Arguments:
        every = self.source.of(points)
        self.steady &= not any(
            (np.abs(every[k] - rows) > 0).any() for k, rows in self.fixed.items()
        )
        new = {
            k: np.broadcast_to(every[k], (len(points), v.shape[1])) for k, v in self.known.items()
        }
        sound = np.isfinite(np.hstack(list(new.values()))).all(axis=1)
        self.latent = np.vstack([self.latent, latent[sound]])
        self.known = {
            name: np.vstack([rows, new[name][sound]]) for name, rows in self.known.items()
        }
        return new

    def _metrics(self, latent: FloatArray) -> dict[str, FloatArray]:
        """For each argument, the matrix that whitens the coordinates on which it depends."""
        offsets = np.abs(latent - np.median(latent, axis=0))
        distances = (offsets / (np.median(offsets, axis=0) + _RIDGE)).max(axis=1)
        core = latent[distances <= np.quantile(distances, _CORE)]
        return {name: _whitening(core, axes) for name, axes in self.axes.items()}

    def _halves(self, latent: FloatArray, metrics: dict[str, FloatArray]) -> list[Arguments] | None:
        from scipy.interpolate import RBFInterpolator
        from scipy.spatial import KDTree

        halves: list[Arguments] = [{}, {}]
        for name, metric in metrics.items():
            places, wanted, known = self.latent @ metric, latent @ metric, self.known[name]
            some = wanted[: _MOST_KNOTS // 2]
            count = min(4 * _MOST_KNOTS // len(some), len(places))
            nearest = KDTree(places).query(some, count)[1].T.ravel()
            knots = nearest[np.sort(np.unique(nearest, return_index=True)[1])][:_MOST_KNOTS]
            in_logs = name != "loc" and (known[knots] > 0).all()
            for half, own in zip(halves, (knots[::2], knots[1::2]), strict=True):
                values = np.log(known[own]) if in_logs else known[own]
                try:
                    fitted = RBFInterpolator(
                        places[own], values, None, _SMOOTHING, "cubic", degree=2
                    )
                except (np.linalg.LinAlgError, ValueError):  # The knots are too few, or in a plane.
                    return None
                half[name] = np.exp(fitted(wanted)) if in_logs else fitted(wanted)
        return halves


def _whitening(latent: FloatArray, axes: BoolArray) -> FloatArray:
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(latent[:, axes].T)))
    return np.eye(len(axes))[:, axes] @ directions / np.sqrt(np.abs(variances) + _RIDGE)
