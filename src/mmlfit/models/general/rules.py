"""How the divergences within one SciPy family are computed: in closed form, or on nodes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr, xlogy

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import LARGEST_EXPONENT, LOG_ZERO
from mmlfit.models.general.densities import log_density
from mmlfit.models.general.forms import DIVERGENCES, FORMS, Arguments, Form
from mmlfit.models.scipy_families import scipy_name

Prepared = Callable[[Arguments], FloatArray]
"""From the arguments of s stated points to their divergences from m prepared ones, (s, m)."""

# The nodes for one observation, and how many normal deviations they reach. There are fewer where
# each observation needs its own. Counts get a node each, unless they span more than the last.
_SHARED_NODES, _OWN_NODES, _MOST_COUNTS = (48, 6.0), (24, 5.0), 128


class DivergenceRule:
    """Divergences over n observations, in a family whose ``fixed`` arguments never vary."""

    def __init__(self, family: Any, fixed: set[str], n: int, identical: bool) -> None:
        self.family, self.name, self.fixed, self.n = family, scipy_name(family), fixed, n
        self.discrete = hasattr(family, "pmf")
        nodes, self.reach = _SHARED_NODES if identical else _OWN_NODES
        self.nodes = 1 if self.form or self.closed else nodes

    @property
    def form(self) -> Form | None:
        form = FORMS.get(self.name)
        return form if form and self.fixed.issuperset(form.fixed) else None

    @property
    def closed(self) -> Callable[[Arguments, Arguments], FloatArray] | None:
        divergence, needs = DIVERGENCES.get(self.name, (None, ()))
        return divergence if self.fixed.issuperset(needs) else None

    def prepare(self, points: Arguments, anchor: Arguments) -> Prepared:
        """Do the work that the points share. On nodes, stated points must be near the anchor."""
        if self.form is not None:
            return self._by_products(self.form, points, anchor)
        if (closed := self.closed) is not None:
            return lambda stated: np.array([self.total(closed(a, points)) for a in _rows(stated)])
        return self._on_nodes(points, anchor)

    def total(self, terms: Any) -> FloatArray:
        """Sum over observations, for which one column may stand."""
        terms = np.atleast_2d(terms)
        return terms.sum(axis=1) * (self.n / terms.shape[1])

    def inner(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """The sums over observations of each left row times each right row."""
        if left.shape[1] == right.shape[1] > 1:
            return left @ right.T
        return np.outer(self.total(left), self.total(right) / self.n)

    def _by_products(self, form: Form, points: Arguments, anchor: Arguments) -> Prepared:
        natural, partition = form.natural(moved(points, anchor["loc"]))
        partition = self.total(partition)

        def divergences(stated: Arguments) -> FloatArray:
            stated = moved(stated, anchor["loc"])
            expected, (own, own_partition) = form.expected(stated), form.natural(stated)
            entropy = self.total(own_partition - sum(map(np.multiply, expected, own)))
            return partition - sum(map(self.inner, expected, natural)) - entropy[:, None]

        return divergences

    def _on_nodes(self, points: Arguments, anchor: Arguments) -> Prepared:
        """Sum ``p ln(p / q) - p + q`` over the anchor's nodes, and add q's mass beyond them.

        No term is negative, and each is of second order, so n times the error stays small.
        """
        nodes, widths, edges = self._nodes(anchor)

        def on_nodes(a: Arguments) -> tuple[FloatArray, FloatArray]:
            log_p = log_density(self.family, nodes, **{k: v[..., None] for k, v in a.items()})
            beyond = self.family.cdf(edges[0], **a) + self.family.sf(edges[1], **a)
            log_p = np.broadcast_to(log_p, (len(log_p), *nodes.shape[1:]))
            return np.clip(log_p, LOG_ZERO, LARGEST_EXPONENT), self.total(beyond)

        log_q, beyond = on_nodes(points)
        mass = self.total((widths * np.exp(log_q)).sum(axis=2)) + beyond
        low, high = self.family.support(**points)
        log_q, repeats = log_q.reshape(len(log_q), -1), self.n / nodes.shape[1]

        def divergences(stated: Arguments) -> FloatArray:
            log_p, own_beyond = on_nodes(stated)
            p = np.exp(log_p)
            own = self.total((widths * (xlogy(p, p) - p)).sum(axis=2)) - own_beyond
            values = own[:, None] + mass - repeats * (widths * p).reshape(len(p), -1) @ log_q.T
            ends = self.family.support(**stated)
            own_low, own_high = (np.atleast_2d(end)[:, None] for end in ends)
            return np.where(((own_low < low) | (own_high > high)).any(axis=2), np.inf, values)

        return divergences

    def _nodes(self, anchor: Arguments) -> tuple[FloatArray, FloatArray, list[FloatArray]]:
        """Nodes (1, observations or 1, count), the width that each stands for, and their ends."""
        reach, spread = self.reach, {name: value[..., None] for name, value in anchor.items()}
        if not self.discrete:
            middles = np.linspace(-reach, reach, 2 * self.nodes + 1)[1::2]
            depth = np.concatenate([[-reach], middles, [reach]])
            places = self.family.ppf(ndtr(depth), **spread)
            nodes, shares = places[..., 1:-1], np.exp(-(middles**2) / 2)
            widths = shares / shares.sum() * np.exp(-log_density(self.family, nodes, **spread))
            return nodes, np.nan_to_num(widths, posinf=0), [places[..., 0], places[..., -1]]
        ends = self.family.ppf(ndtr([-reach, reach]), **spread)
        span = np.nan_to_num(np.diff(ends).max())
        if span < _MOST_COUNTS:
            nodes = ends[..., :1] + np.arange(span + 1)
        else:
            nodes = self.family.ppf(ndtr(np.linspace(-reach, reach, _MOST_COUNTS)), **spread)
        padded = np.concatenate([nodes[..., :1] - 1, nodes, nodes[..., -1:] + 1], axis=2)
        return nodes, (padded[..., 2:] - padded[..., :-2]) / 2, [nodes[..., 0] - 1, nodes[..., -1]]


def moved(arguments: Arguments, origin: Any) -> Arguments:
    return arguments | {"loc": arguments["loc"] - origin}


def _rows(arguments: Arguments) -> list[Arguments]:
    count = max(map(len, arguments.values()))
    return [
        {k: v[i : i + 1] if len(v) > 1 else v for k, v in arguments.items()} for i in range(count)
    ]
