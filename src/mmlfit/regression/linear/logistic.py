"""Logistic regression: a path of supports and the dense candidate, weighed together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.regression.average import Average, count_columns
from mmlfit.regression.design import Design
from mmlfit.regression.linear.stepwise import Member, Search
from mmlfit.regression.losses import Softmax, contrasts, probabilities
from mmlfit.regression.priors import TWO_FAMILIES
from mmlfit.regression.rows import Matrix, Rows


class LogisticFit(Average[Member]):
    """The coefficients are the weighted average of the candidates' modes."""

    def __init__(self, rows: Rows, classes: int, keep: Sequence[int] = ()) -> None:
        design = Design(rows, keep)
        search = Search(design, Softmax(rows.y, rows.weight, classes))
        super().__init__(design, None, search.members(), TWO_FAMILIES)
        self.paths = {"sparse": np.array(sorted(search.path.items())) + np.array([0, TWO_FAMILIES])}
        fixed, free = np.zeros((classes - 1, search.fixed)), np.zeros((classes - 1, design.size))
        for weight, member in self.members:
            fixed += weight * member.weights[:, : search.fixed]
            free[:, member.support] += weight * member.weights[:, search.fixed :]
        self._coef, self._intercept = self.units.restore(fixed, free)
        # As in scikit-learn: the log odds for two classes, else a score for each class.
        scores = contrasts(classes) if classes > 2 else np.ones((1, 1))
        self.coef, self.intercept = scores @ self._coef, scores @ self._intercept

    def name(self, member: Member) -> str:
        count = self.columns(member).size
        return f"{member.family} logistic on " * (count > 0) + count_columns(count)

    def details(self, member: Member) -> dict[str, Any]:
        columns = self.columns(member).tolist()
        return {"family": member.family, "columns": columns, "alpha": float(member.alpha)}

    def predict(self, X: Matrix) -> FloatArray:
        return probabilities((X @ self._coef.T + self._intercept).T).T
