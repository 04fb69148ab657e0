"""The structures open to a series: what each costs to name, and which are next to which."""

import math
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

from mmlfit.core.codes import subset_cost
from mmlfit.forecasting.arima import priors as priors
from mmlfit.forecasting.arima.structure import Structure
from mmlfit.forecasting.transforms import TRANSFORMS

Orders = tuple[int | None, int | None, int | None]
Odds = tuple[float, float]

MOST_ORDER, MOST_SEASONAL_ORDER = 5, 2  # The prior leaves almost nothing for more terms.
# Counts of harmonics: about half as many again on each rung, so that few steps reach any.
_LADDER = (0, 1, 2, 4, 6, 9, 13, 18, 26)
_FIRST_HARMONICS = 6  # where a search starts: enough for any pattern of months


class StructureSpace(NamedTuple):
    """Options that are None are free; the rest are given, and cost nothing to name."""

    transforms: tuple[str, ...]
    order: Orders
    seasonal_order: Orders
    drift: bool | None
    period: int
    seasons: tuple[float, ...]
    regressors: int


@lru_cache(maxsize=1024)
def trends(space: StructureSpace, transform: str) -> dict[tuple[int, int, bool], float]:
    """The probability of each (seasonal d, d, drift)."""
    odds, given = {}, space.seasonal_order[1]
    for seasonal_d in (0, 1) if given is None else (given,):
        table = priors.TREND_ODDS[min(seasonal_d, 1), TRANSFORMS[transform].compounds]
        for (d, drift), value in zip(priors.TRENDS, table, strict=False):
            possible = not (drift and d + seasonal_d > 1)
            if possible and space.order[1] in (None, d) and space.drift in (None, drift):
                odds[seasonal_d, d, drift] = value * priors.SEASONAL_DIFFERENCE_ODDS**seasonal_d
    if not odds and space.drift:
        raise ValueError("drift=True needs at most one difference: two remove any drift")
    odds = odds or {(given or 0, space.order[1] or 0, False): 1.0}
    return {key: value / sum(odds.values()) for key, value in odds.items()}


def ladders(space: StructureSpace, seasonal_d: int) -> Iterator[tuple[int, ...]]:
    """The harmonics open to each season. A seasonal difference removes those of its own period."""
    for season in space.seasons:
        top = 0 if seasonal_d and season == space.period else min(int(season // 2), _LADDER[-1])
        yield (*(count for count in _LADDER if count < top), top)


@cache
def _order_costs(given: Orders, ar: Odds, ma: Odds, most: int) -> dict[tuple[int, int], float]:
    """The cost of each allowed (p, q). The free orders sum to ``most`` at most."""
    tables = [
        {order: 1.0}
        if order is not None
        else {k: first * further ** (k - 1) if k else 1.0 for k in range(most + 1)}
        for order, (first, further) in ((given[0], ar), (given[2], ma))
    ]
    odds = {
        (p, q): tables[0][p] * tables[1][q]
        for p, q in product(*tables)
        if p * (given[0] is None) + q * (given[2] is None) <= most
    }
    return {pair: math.log(sum(odds.values()) / value) for pair, value in odds.items()}


def _plain_costs(space: StructureSpace, s: Structure) -> dict[tuple[int, int], float]:
    kind = priors.kind_of(s)
    return _order_costs(space.order, priors.AR_ODDS[kind], priors.MA_ODDS[kind], MOST_ORDER)


def _seasonal_costs(space: StructureSpace, d: int) -> dict[tuple[int, int], float]:
    ar, ma = priors.SEASONAL_AR_ODDS[min(d, 1)], priors.SEASONAL_MA_ODDS[min(d, 1)]
    return _order_costs(space.seasonal_order, ar, ma, MOST_SEASONAL_ORDER)


@lru_cache(maxsize=16384)
def cost(space: StructureSpace, s: Structure) -> float:
    """The nats that name a structure. Given the transform, ``exp(-cost)`` sums to 1."""
    nats = -math.log(trends(space, s.transform)[s.seasonal_d, s.d, s.drift])
    nats += _plain_costs(space, s)[s.p, s.q]
    nats += _seasonal_costs(space, s.seasonal_d)[s.seasonal_p, s.seasonal_q]
    for count, ladder in zip(s.harmonics, ladders(space, s.seasonal_d), strict=True):
        if len(ladder) > 1:
            odds = priors.PATTERN_ODDS
            nats += math.log((1 + 1 / odds) * (len(ladder) - 1) if count else 1 + odds)
    return nats + subset_cost(space.regressors, len(s.regressors))


@lru_cache(maxsize=256)
def first_structures(space: StructureSpace) -> list[Structure]:
    """One plain structure for each kind of trend and season, on the first transform."""
    structures, transform = [], space.transforms[0]
    given = space.order[::2] + space.seasonal_order[::2]
    for seasonal_d, d, drift in trends(space, transform):
        usual = zip((int(d == 0), min(d, 2), 0, min(seasonal_d, 1)), given, strict=True)
        p, q, seasonal_p, seasonal_q = (own if fixed is None else fixed for own, fixed in usual)
        orders = p, d, q, seasonal_p, seasonal_d, seasonal_q, space.period
        full = tuple(min(rungs[-1], _FIRST_HARMONICS) for rungs in ladders(space, seasonal_d))
        for harmonics in {(0,) * len(full), full}:
            structures.append(Structure(transform, *orders, drift, harmonics, (), space.seasons))
    return sorted(structures, key=lambda structure: (cost(space, structure), structure))


@lru_cache(maxsize=4096)
def neighbours(space: StructureSpace, s: Structure) -> list[Structure]:
    """The structures one change away, regressors aside."""
    return [other for other in dict.fromkeys(_moves(space, s)) if other != s]


@lru_cache(maxsize=4096)
def larger(space: StructureSpace, s: Structure) -> list[Structure]:
    """The structures with one more AR or MA term."""
    return _with_orders(space, s, [(s.p + 1, s.q), (s.p, s.q + 1)])


@lru_cache(maxsize=4096)
def four_lags(space: StructureSpace, s: Structure) -> list[Structure]:
    """Four AR terms and no MA: a leap that finds a dependence which the first lags hide."""
    return _with_orders(space, s, [(4, 0)])


def other_orders(space: StructureSpace, s: Structure) -> list[Structure]:
    """The structures with up to three AR and three MA terms, each after those that it extends."""
    return _with_orders(space, s, product(range(4), repeat=2))


def _with_orders(space: StructureSpace, s: Structure, pairs: Iterable[Any]) -> list[Structure]:
    return [s._replace(p=p, q=q) for p, q in pairs if (p, q) in _plain_costs(space, s)]


@lru_cache(maxsize=4096)
def other_patterns(space: StructureSpace, s: Structure) -> list[Structure]:
    """The structures with one season's harmonics a rung up or down, or gone."""
    return [
        s._replace(harmonics=(*s.harmonics[:i], count, *s.harmonics[i + 1 :]))
        for i, ladder in enumerate(ladders(space, s.seasonal_d))
        for rung in [ladder.index(s.harmonics[i])]
        for count in (0, *ladder[max(rung - 1, 0) : rung + 2])
    ]


def _moves(space: StructureSpace, s: Structure) -> Iterator[Structure]:
    for transform in space.transforms:
        yield s._replace(transform=transform)
    for seasonal_d, d, drift in trends(space, s.transform):
        if (seasonal_d, d) == (s.seasonal_d, s.d):
            yield s._replace(drift=drift)
        elif seasonal_d == s.seasonal_d and abs(d - s.d) == 1:
            # A difference stands in for an AR term, or is undone by an MA term.
            for p, q in ((s.p - d + s.d, s.q), (s.p, s.q + d - s.d)):
                if (p, q) in _plain_costs(space, s) and (drift == s.drift or d == 2):
                    yield s._replace(p=p, d=d, q=q, drift=drift)
    yield from _with_orders(space, s, product(range(s.p - 1, s.p + 2), range(s.q - 1, s.q + 2)))
    for up, across in ((1, 0), (-1, 0), (0, 1), (0, -1), (1, -1), (-1, 1)):
        p, q = s.seasonal_p + up, s.seasonal_q + across
        if (p, q) in _seasonal_costs(space, s.seasonal_d):
            yield s._replace(seasonal_p=p, seasonal_q=q)
    yield from other_patterns(space, s)
