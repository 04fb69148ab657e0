"""The law of a `Model.from_functions`, read from its log-likelihood at each value in a range."""

from collections.abc import Callable

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.inference.random_code import laws
from mmlfit.inference.random_code.arithmetic import exp
from mmlfit.models.general.functions import FunctionsProblem

MOST_CELLS, MOST_ENTRIES = 10**5, 2 * 10**7  # Each cell takes a call of the user's function.
_SUM_ROUNDING = 1e-8  # Two orders of summing the same terms differ by less.


class Tabulated:
    """Data that repeat one value give that value's log-probability, at every observation."""

    def __init__(self, problem: FunctionsProblem, span: tuple[int, int]) -> None:
        self.problem, self.step = problem, problem.precision or 1.0
        self.first, self.count = span[0], span[1] - span[0] + 1
        if self.count > MOST_CELLS or self.count * problem.y.size > MOST_ENTRIES:
            raise ValueError(
                f"a table of {self.count:,} values for each of {problem.y.size:,} observations is "
                f"past the limits of {MOST_CELLS:,} values and {MOST_ENTRIES:,} entries for "
                "Model.from_functions: send the data in shorter pieces, or at a coarser precision"
            )

    def laws_at(self, point: FloatArray) -> Callable[[slice], laws.RawLaw]:
        logs = self._logs(point)
        masses = exp(logs - logs.max(axis=1, keepdims=True))
        return lambda rows: laws.raw_table(masses[rows] if len(masses) > 1 else masses, self.first)

    def require_independence(self, cells: IntArray, point: FloatArray) -> None:
        logs = np.broadcast_to(self._logs(point), (len(cells), self.count))
        apart = logs[np.arange(len(cells)), cells - self.first].sum()
        if not np.isclose(apart, self._terms(cells, point).sum(), rtol=_SUM_ROUNDING):
            raise ValueError(
                "the random code serves independent observations, and this log-likelihood is not "
                "a sum over them; if they are independent but differ, return shape (m, n)"
            )

    def _logs(self, point: FloatArray) -> FloatArray:
        """Shape (observations or 1, values)."""
        size, values = self.problem.y.size, range(self.first, self.first + self.count)
        terms = np.column_stack([self._terms(np.full(size, cell), point) for cell in values])
        return terms if len(terms) == size else terms.sum(axis=0, keepdims=True) / size

    def _terms(self, cells: IntArray, point: FloatArray) -> FloatArray:
        y = (cells.astype(np.float64) * self.step).reshape(self.problem.y.shape)
        return self.problem.terms(y, point[None])[0]
