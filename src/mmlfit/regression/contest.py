"""Linear models and networks, ranked on one scale for ``mmlfit regress``."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.score import rank
from mmlfit.regression.average import Average, interval
from mmlfit.regression.linear.logistic import LogisticFit
from mmlfit.regression.linear.normal import LinearFit
from mmlfit.regression.networks.ensemble import NetworkFit
from mmlfit.regression.rows import gather_rows

_NEGLIGIBLE = 1e-3
_SAMPLE_ROWS = 500


class Contest:
    """``model`` is "linear", "network" or "auto" for both. ``y`` holds numbers or class codes."""

    def __init__(self, X: FloatArray, y: FloatArray, classes: int, model: str) -> None:
        self.linear: LinearFit | LogisticFit = (
            LogisticFit(gather_rows(X, y), classes) if classes else LinearFit(gather_rows(X, y))
        )
        families: list[Average[Any]] = [] if model == "network" else [self.linear]
        if model != "linear":
            families.append(NetworkFit(gather_rows(X, y), classes, hidden_only=model == "auto"))
        cost = math.log(len(families))
        self.candidates = rank(
            replace(one, model_cost=cost + one.model_cost)
            for family in families
            for one in family.candidates
        )
        networks = sum(one.weight for one in self.candidates if one["family"] == "network")
        shares = [1 - networks if family is self.linear else networks for family in families]
        pairs = [pair for pair in zip(shares, families, strict=True) if pair[0] > _NEGLIGIBLE]
        total = sum(share for share, _ in pairs)
        self.families = [(share / total, family) for share, family in pairs]
        rows = np.random.default_rng(0).permutation(len(y))[:_SAMPLE_ROWS]
        self._sample, self._rows = X[rows], len(y)
        self._observed = np.eye(classes)[y[rows].astype(np.int64)] if classes else y[rows, None]

    def predict(self, X: FloatArray) -> FloatArray:
        """A column of predictions, or one of probabilities for each class."""
        return np.sum([share * family.predict(X) for share, family in self.families], axis=0)

    def interval(self, X: FloatArray, centre: FloatArray, level: float) -> FloatArray:
        squares = [share * family.spread(X, centre) ** 2 for share, family in self.families]
        freedom = min(family.freedom for _, family in self.families)
        return interval(centre, np.sqrt(np.sum(squares, axis=0)), freedom, level)

    def influence(self, groups: Sequence[list[int]], means: FloatArray) -> dict[str, Any]:
        """For each group of features: the weight of the candidates that use it, how far the
        predictions move when it is held at its mean, and whether that stands out from the noise.
        """
        owner = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        inclusion, effect = np.zeros((2, len(groups)))
        for candidate in self.candidates:
            inclusion[np.unique(owner[candidate.details["columns"]])] += candidate.weight
        X, fitted = self._sample.copy(), self.predict(self._sample)
        for place in np.flatnonzero(inclusion > _NEGLIGIBLE).tolist():
            X[:, groups[place]] = means[groups[place]]
            effect[place] = np.sqrt(np.mean((self.predict(X) - fitted) ** 2))
            X[:, groups[place]] = self._sample[:, groups[place]]
        standard_error = np.sqrt(np.mean((fitted - self._observed) ** 2) / self._rows)
        matters = (inclusion > 0.5) & (effect > 2 * standard_error)
        return {"inclusion": inclusion.clip(max=1), "effect": effect, "matters": matters}
