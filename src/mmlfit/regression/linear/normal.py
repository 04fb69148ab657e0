"""Linear regression: the sparse candidates, the dense one, or both, weighed together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.regression.average import Average, count_columns
from mmlfit.regression.design import Design
from mmlfit.regression.linear.lasso import lasso_members
from mmlfit.regression.linear.members import Member
from mmlfit.regression.linear.ridge import empty_member, ridge_member
from mmlfit.regression.linear.squares import Squares
from mmlfit.regression.priors import TWO_FAMILIES, Target
from mmlfit.regression.rows import Matrix, Rows


class LinearFit(Average[Member]):
    """With one family the coefficients are the best candidate's stated point. With both they
    are the weighted average of the candidates' posterior means.

    ``paths`` holds for each family its rows of (size or penalty, rough score).
    """

    def __init__(
        self, rows: Rows, keep: Sequence[int] = (), families: Sequence[str] = ("sparse", "dense")
    ) -> None:
        design, target = Design(rows, keep), Target.of(rows)
        squares = Squares(design, target.values * design.root_weight, target.scale)
        if squares.freedom < 0.5:
            raise ValueError(f"{squares.fixed - 1} kept columns need more than {design.n:g} rows")
        members, self.paths = _search(squares, families)
        cost = TWO_FAMILIES * (len(families) - 1)
        for path in self.paths.values():
            path[:, 1] += cost
        super().__init__(design, target, members, cost)
        self.fixed_coef, free = squares.fixed_coef, np.zeros(design.size)
        if len(families) == 1:
            free[self.best.support] = self.best.coef
        else:
            for weight, member in self.members:
                free[member.support] += weight * member.mean
        coef, intercept = self.units.restore(self.fixed_coef[None], free[None])
        self.coef, self.intercept = coef * target.scale, intercept * target.scale + target.mean

    def name(self, member: Member) -> str:
        count, kind = self.columns(member).size, "lasso" if member.family == "sparse" else "ridge"
        return f"{kind} on " * (count > 0) + count_columns(count)

    def details(self, member: Member) -> dict[str, Any]:
        # The lasso's penalty is in the target's units, as in scikit-learn. The ridge's has none.
        alpha = member.alpha * (self.scale if member.family == "sparse" else 1.0)
        return {
            "family": member.family,
            "columns": self.columns(member).tolist(),
            "alpha": float(alpha),
            "noise": float(member.noise * self.scale),
        }

    def moments(
        self, member: Member, fixed: FloatArray, free: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        free = free[:, member.support]
        mean = fixed @ self.fixed_coef + free @ member.mean
        leverage = (fixed**2).sum(axis=1) / self.n + member.leverage(free)
        return mean[:, None], member.noise**2 * (1 + leverage[:, None])

    def predict(self, X: Matrix) -> FloatArray:
        return X @ self.coef.T + self.intercept


def _search(
    squares: Squares, families: Sequence[str]
) -> tuple[list[Member], dict[str, FloatArray]]:
    members, paths = [], {}
    if "dense" in families and squares.size:
        ridge, paths["dense"] = ridge_member(squares)
        members.append(ridge)
    if "sparse" in families:
        lassos, paths["sparse"] = lasso_members(squares)
        members += lassos
    return members or [empty_member(squares)], paths
