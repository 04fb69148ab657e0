"""A fitted additive model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.mixture import Law
from mmlfit.regression.additive.columns import Scale, view
from mmlfit.regression.additive.terms import Term
from mmlfit.regression.model import Doubt, FittedModel
from mmlfit.regression.quadratic import quadratic_form


@dataclass(frozen=True, eq=False)
class AdditiveModel(FittedModel):
    """``weights`` has a row for each output: the intercept's, then each term's in turn.

    ``triangle`` is the lower one of their covariance. ``sizes`` counts each term's features, and
    ``savings`` has the nats that each named term saves, net of its name.
    """

    scales: Sequence[Scale]
    terms: Sequence[Term]
    sizes: Sequence[int]
    savings: dict[Term, float]
    weights: FloatArray
    triangle: FloatArray
    freedom: float

    @property
    def columns(self) -> IntArray:
        return np.unique([at for term in self.terms for at in term.columns]).astype(np.int64)

    def interacts(self, column: int) -> bool:
        return any(column in term.columns and len(term.columns) > 1 for term in self.terms)

    def features(self, X: FloatArray) -> FloatArray:
        table = view(self.scales, X)
        return np.vstack([np.ones(len(X)), *(term.features(table) for term in self.terms)])

    def places(self, term: Term) -> slice:
        """Of a term's features."""
        at = self.terms.index(term)
        return slice(1 + sum(self.sizes[:at]), 1 + sum(self.sizes[: at + 1]))

    def outputs(self, X: FloatArray) -> FloatArray:
        table, weights = view(self.scales, X), np.hsplit(self.weights, np.cumsum([1, *self.sizes]))
        outputs = np.repeat(weights[0], len(X), axis=1)
        for term, own in zip(self.terms, weights[1:-1], strict=True):
            outputs += term.outputs(table, own)
        return outputs

    def swapped_outputs(self, X: FloatArray, others: FloatArray) -> Iterator[FloatArray]:
        table, features = view(self.scales, X), self.features(X)
        swaps, usual = view(self.scales, others), self.weights @ features
        for at in self.columns:
            swapped, outputs = [*table[:at], swaps[at], *table[at + 1 :]], usual.copy()
            for term in self.terms:
                if at in term.columns:
                    own = self.places(term)
                    outputs += self.weights[:, own] @ (term.features(swapped) - features[own])
            yield outputs

    def law(self, X: FloatArray, doubt: Doubt = 0.0) -> Law:
        features = self.features(X)
        variance = quadratic_form(self.triangle, features.T).clip(0) + doubt
        return self.likelihood.law(self.weights @ features, variance, self.freedom)

    def contrast_variance(self, X: FloatArray, mix: FloatArray, heads: FloatArray) -> FloatArray:
        return self.variance_of(mix @ self.features(X).T, heads)

    def variance_of(self, features: FloatArray, heads: FloatArray) -> FloatArray:
        """Shape (heads, rows), for rows of features."""
        return np.array([quadratic_form(self.triangle, np.kron(head, features)) for head in heads])
