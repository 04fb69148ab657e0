"""How the divergences within one SciPy family are computed: in closed form, or on nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.models.general.censoring import Censoring
from mmlfit.models.general.forms import DIVERGENCES, FORMS, Arguments, Form
from mmlfit.models.general.nodes import Outcomes, place_outcomes
from mmlfit.models.scipy_families import scipy_name

Prepared = Callable[[Arguments], FloatArray]
"""From the arguments of s stated points to their divergences from m prepared ones, (s, m)."""

# The nodes for one observation, and how many normal deviations they reach. There are fewer where
# each observation needs its own. Shared nodes for counts are cheap, so most counts get one.
_SHARED_NODES, _SHARED_COUNTS, _OWN_NODES = (48, 6.0), (128, 6.0), (24, 5.0)


@dataclass(frozen=True)
class DivergenceRule:
    """Divergences over n observations, in a family whose ``fixed`` arguments never vary.

    ``fineness`` multiplies the usual number of nodes.
    """

    family: Any
    fixed: set[str]
    n: int
    identical: bool
    censoring: Censoring | None = None
    fineness: int = 1

    @property
    def discrete(self) -> bool:
        return hasattr(self.family, "pmf")

    @property
    def form(self) -> Form | None:
        form = FORMS.get(scipy_name(self.family))
        return form if form and self.fixed.issuperset(form.fixed) else None

    @property
    def closed(self) -> Callable[[Arguments, Arguments], FloatArray] | None:
        divergence, needs = DIVERGENCES.get(scipy_name(self.family), (None, ()))
        return divergence if self.fixed.issuperset(needs) else None

    @property
    def nodes(self) -> int:
        """The outcomes for each observation, or about so many; 1 for a closed form."""
        if self.censoring is not None:
            return self._grid[0] + min(len(self.censoring.chance), self._grid[0])
        return 1 if self.form or self.closed else self._grid[0]

    @property
    def _grid(self) -> tuple[int, float]:
        shared = _SHARED_COUNTS if self.discrete else _SHARED_NODES
        count, reach = shared if self.identical else _OWN_NODES
        return count * self.fineness, reach

    def around(self, anchor: Arguments) -> Callable[[Arguments], Prepared]:
        """What prepares points. On nodes, the stated points must be near the anchor."""
        if self.nodes > 1:
            censoring = self.censoring and self.censoring.pooled(self._grid[0])
            return partial(
                self._on_nodes, place_outcomes(self.family, anchor, *self._grid, censoring)
            )
        if self.form is not None:
            return partial(self._by_products, self.form, anchor)
        return partial(self._in_closed_form, self.closed)

    def total(self, terms: Any) -> FloatArray:
        """Sum over observations, for which one column may stand."""
        terms = np.atleast_2d(terms)
        return terms.sum(axis=1) * (self.n / terms.shape[1])

    def inner(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """The sums over observations of each left row times each right row."""
        if left.shape[1] == right.shape[1] > 1:
            return left @ right.T
        return np.outer(self.total(left), self.total(right) / self.n)

    def _in_closed_form(self, closed: Any, points: Arguments) -> Prepared:
        return lambda stated: np.array([self.total(closed(a, points)) for a in _rows(stated)])

    def _by_products(self, form: Form, anchor: Arguments, points: Arguments) -> Prepared:
        natural, partition = form.natural(moved(points, anchor["loc"]))
        partition = self.total(partition)

        def divergences(stated: Arguments) -> FloatArray:
            stated = moved(stated, anchor["loc"])
            expected, (own, own_partition) = form.expected(stated), form.natural(stated)
            entropy = self.total(own_partition - sum(map(np.multiply, expected, own)))
            return partition - sum(map(self.inner, expected, natural)) - entropy[:, None]

        return divergences

    def _on_nodes(self, outcomes: Outcomes, points: Arguments) -> Prepared:
        """Sum ``p ln(p / q) - p + q`` over the outcomes, and add q's mass beyond them.

        No term is negative, and each is of second order, so n times the error stays small.
        """
        weights = outcomes.weights.ravel() * (self.n / outcomes.weights.shape[1])

        def on_nodes(arguments: Arguments) -> tuple[FloatArray, FloatArray, FloatArray]:
            logs = outcomes.log_probabilities(arguments).reshape(-1, len(weights))
            chances = np.exp(logs)
            return logs, chances, chances @ weights + self.total(outcomes.beyond(arguments))

        log_q, _, mass = on_nodes(points)
        low, high = self.family.support(**points)

        def divergences(stated: Arguments) -> FloatArray:
            log_p, p, own_mass = on_nodes(stated)
            own = (p * log_p) @ weights - own_mass
            values = own[:, None] + mass - (weights * p) @ log_q.T
            ends = self.family.support(**stated)
            own_low, own_high = (np.atleast_2d(end)[:, None] for end in ends)
            below, above = (chance > 0 for chance in outcomes.exact)
            uncovered = (below & (own_low < low)) | (above & (own_high > high))
            return np.where(uncovered.any(axis=2), np.inf, values)

        return divergences


def moved(arguments: Arguments, origin: Any) -> Arguments:
    return arguments | {"loc": arguments["loc"] - origin}


def _rows(arguments: Arguments) -> list[Arguments]:
    count = max(map(len, arguments.values()))
    return [
        {k: v[i : i + 1] if len(v) > 1 else v for k, v in arguments.items()} for i in range(count)
    ]
