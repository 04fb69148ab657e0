"""How the divergences within one SciPy family are computed: in closed form, or on nodes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.models.general.censoring import Censoring
from mmlfit.models.general.densities import blurred
from mmlfit.models.general.forms import DIVERGENCES, FORMS, Arguments, Form
from mmlfit.models.general.nodes import Lattice, Outcomes, place_outcomes
from mmlfit.models.scipy_families import scipy_name

Prepared = Callable[[Any], FloatArray]
"""From a summary of s stated points to their divergences from m prepared ones, (s, m)."""

# The nodes for one observation, and how many normal deviations they reach. There are fewer where
# each observation needs its own. Shared nodes for counts are cheap, so most counts get one.
_SHARED_NODES, _SHARED_COUNTS, _OWN_NODES = (48, 6.0), (128, 6.0), (24, 5.0)
# Rounding counts if a cell could hold the share between two of these levels, in any of so many
# rows. A normal's does up to an sd of 8 steps, where it saves 0.001 nats a parameter.
_LEVELS, _ROWS_TRIED = np.linspace(0.025, 0.975, 20), 16


@dataclass(frozen=True)
class DivergenceRule:
    """Divergences over n observations, in a family whose ``fixed`` arguments never vary.

    ``fineness`` multiplies the usual number of nodes. The ``lattice`` is that of rounded data.
    """

    family: Any
    fixed: set[str]
    n: int
    identical: bool
    censoring: Censoring | None = None
    lattice: Lattice | None = None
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
        """The outcomes for each observation, or at most about so many; 1 for a closed form."""
        if self.censoring is not None:
            return self._grid[0] + min(len(self.censoring.chance), self._grid[0])
        return 1 if (self.form or self.closed) and not self.lattice else self._grid[0]

    @property
    def _grid(self) -> tuple[int, float]:
        shared = _SHARED_COUNTS if self.discrete or self.lattice else _SHARED_NODES
        count, reach = shared if self.identical else _OWN_NODES
        return count * self.fineness, reach

    def around(self, anchor: Arguments) -> tuple[Callable[..., Any], Callable[..., Prepared]]:
        """What summarises the arguments of stated points, and what prepares those of the others.

        On nodes, the stated points must be near the anchor.
        """
        if self.lattice is not None:
            step, plain = self.lattice.step, replace(self, lattice=None)
            normal = scipy_name(self.family) == "norm" and self.censoring is None
            if normal and anchor["scale"].min() >= step:
                first, second = (partial(_blurring, use, step) for use in plain.around(anchor))
                return first, second
            if not self._shows_rounding(anchor, step):
                return plain.around(anchor)
        if self.nodes > 1:
            censoring = self.censoring and self.censoring.pooled(self._grid[0])
            outcomes = place_outcomes(self.family, anchor, *self._grid, censoring, self.lattice)
            return partial(self._at_nodes, outcomes), partial(self._on_nodes, outcomes)
        if (form := self.form) is not None:
            return partial(self._expected, form, anchor), partial(self._by_products, form, anchor)
        return _rows, partial(self._in_closed_form, self.closed)

    def _shows_rounding(self, anchor: Arguments, step: float) -> bool:
        some = {k: v[0, :: 1 + v.shape[1] // _ROWS_TRIED, None] for k, v in anchor.items()}
        return bool((np.diff(self.family.ppf(_LEVELS, **some)) < step).any())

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
        return lambda stated: np.array([self.total(closed(a, points)) for a in stated])

    def _expected(self, form: Form, anchor: Arguments, stated: Arguments) -> tuple[Any, FloatArray]:
        """The expected statistics, and the entropy but for a constant."""
        stated = moved(stated, anchor["loc"])
        expected, (own, partition) = form.expected(stated), form.natural(stated)
        return expected, self.total(partition - sum(map(np.multiply, expected, own)))[:, None]

    def _by_products(self, form: Form, anchor: Arguments, points: Arguments) -> Prepared:
        natural, partition = form.natural(moved(points, anchor["loc"]))
        partition = self.total(partition)
        return lambda stated: partition - sum(map(self.inner, stated[0], natural)) - stated[1]

    def _at_nodes(self, outcomes: Outcomes, arguments: Arguments) -> "_AtNodes":
        logs = outcomes.log_probabilities(arguments)
        masses, repeats = np.exp(logs) * outcomes.weights, self.n / logs.shape[1]
        low, high = map(np.atleast_2d, self.family.support(**arguments))
        total = self.total(masses.sum(axis=2) + outcomes.beyond(arguments, masses, (low, high)))
        logs, masses = logs.reshape(len(logs), -1), masses.reshape(len(logs), -1)
        masses *= repeats
        return _AtNodes(logs, masses, total, np.einsum("ij,ij->i", masses, logs), low, high)

    def _on_nodes(self, outcomes: Outcomes, points: Arguments) -> Prepared:
        """Sum ``p ln(p / q) - p + q`` over the outcomes, and add q's mass beyond them.

        No term is negative, and each is of second order, so n times the error stays small.
        """
        log_q, _, mass, _, low, high = self._at_nodes(outcomes, points)
        below, above = (chance > 0 and not outcomes.step for chance in outcomes.exact)

        def divergences(own: _AtNodes) -> FloatArray:
            values = (own.mean_log - own.total)[:, None] + mass - own.masses @ log_q.T
            uncovered = below & (own.low[:, None] < low) | above & (own.high[:, None] > high)
            return np.where(uncovered.any(axis=2), np.inf, values)

        return divergences


class _AtNodes(NamedTuple):
    """Distributions over all observations' outcomes, and the ends of their supports."""

    logs: FloatArray
    masses: FloatArray
    total: FloatArray
    mean_log: FloatArray
    low: FloatArray
    high: FloatArray


def _blurring(use: Callable[[Arguments], Any], step: float, arguments: Arguments) -> Any:
    return use(arguments | {"scale": blurred(arguments["scale"], step)})


def moved(arguments: Arguments, origin: Any) -> Arguments:
    return arguments | {"loc": arguments["loc"] - origin}


def _rows(arguments: Arguments) -> list[Arguments]:
    count = max(map(len, arguments.values()))
    return [
        {k: v[i : i + 1] if len(v) > 1 else v for k, v in arguments.items()} for i in range(count)
    ]
