"""The structures open to a series: what each costs to name, and which are next to which."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import product

from mmlfit.core.codes import subset_cost
from mmlfit.forecasting.arima import beliefs
from mmlfit.forecasting.arima.structure import Structure

Orders = tuple[int | None, int | None, int | None]
Odds = tuple[float, float]

MOST_ORDER, MOST_SEASONAL_ORDER = 5, 2
_LADDER = (0, 1, 2, 4, 6, 9, 13, 18, 26)


@dataclass(frozen=True)
class Space:
    """Options that are None are free; the rest are given, and cost nothing to name."""

    logs: tuple[bool, ...]
    order: Orders
    seasonal_order: Orders
    drift: bool | None
    period: int
    seasons: tuple[float, ...]
    regressors: int

    @cached_property
    def ladders(self) -> tuple[tuple[int, ...], ...]:
        """The numbers of harmonics that each season's pattern may have."""
        most = (min(int(season // 2), _LADDER[-1]) for season in self.seasons)
        return tuple((*(k for k in _LADDER if k < top), top) for top in most)

    @cached_property
    def trends(self) -> dict[bool, dict[tuple[int, int, bool], float]]:
        """For each transform, the probability of each (seasonal d, d, drift)."""
        return {log: self._trends(log) for log in self.logs}

    def _trends(self, log: bool) -> dict[tuple[int, int, bool], float]:
        odds = {}
        given = self.seasonal_order[1]
        for seasonal_d in (0, 1) if given is None else (given,):
            table = beliefs.TREND_ODDS[min(seasonal_d, 1), log]
            for (d, drift), value in zip(beliefs.TRENDS, table, strict=False):
                possible = not (drift and d + seasonal_d > 1)
                if possible and self.order[1] in (None, d) and self.drift in (None, drift):
                    share = beliefs.SEASONAL_DIFFERENCE_ODDS**seasonal_d
                    odds[seasonal_d, d, drift] = value * share
        if not odds and self.drift:
            raise ValueError("drift=True needs at most one difference: two remove any drift")
        if not odds:
            odds[given or 0, self.order[1] or 0, False] = 1.0
        return {key: value / sum(odds.values()) for key, value in odds.items()}

    def ladders_under(self, seasonal_d: int) -> tuple[tuple[int, ...], ...]:
        """A seasonal difference removes any fixed pattern of its own period."""
        pairs = zip(self.seasons, self.ladders, strict=True)
        return tuple((0,) if seasonal_d and s == self.period else ladder for s, ladder in pairs)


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


def _plain_costs(space: Space, s: Structure) -> dict[tuple[int, int], float]:
    kind = beliefs.kind_of(s)
    return _order_costs(space.order, beliefs.AR_ODDS[kind], beliefs.MA_ODDS[kind], MOST_ORDER)


def _seasonal_costs(space: Space, d: int) -> dict[tuple[int, int], float]:
    ar, ma = beliefs.SEASONAL_AR_ODDS[min(d, 1)], beliefs.SEASONAL_MA_ODDS[min(d, 1)]
    return _order_costs(space.seasonal_order, ar, ma, MOST_SEASONAL_ORDER)


@lru_cache(maxsize=16384)
def cost(space: Space, s: Structure) -> float:
    """The nats that name a structure. Over the whole space, ``exp(-cost)`` sums to 1."""
    nats = -math.log(space.trends[s.log][s.seasonal_d, s.d, s.drift])
    nats += _plain_costs(space, s)[s.p, s.q]
    nats += _seasonal_costs(space, s.seasonal_d)[s.seasonal_p, s.seasonal_q]
    if len(space.logs) == 2:
        odds = beliefs.LOG_ODDS[bool(space.seasons)]
        nats += math.log(1 + (1 / odds if s.log else odds))
    for count, ladder in zip(s.harmonics, space.ladders_under(s.seasonal_d), strict=True):
        if len(ladder) > 1:
            odds = beliefs.PATTERN_ODDS
            nats += math.log((1 + 1 / odds) * (len(ladder) - 1) if count else 1 + odds)
    return nats + subset_cost(space.regressors, len(s.regressors))


@lru_cache(maxsize=256)
def seeds(space: Space) -> list[Structure]:
    """One plain structure for each kind of trend and season, on the first transform."""
    structures = []
    for seasonal_d, d, drift in space.trends[space.logs[0]]:
        ladders = space.ladders_under(seasonal_d)
        for harmonics in {tuple(0 for _ in ladders), tuple(min(k[-1], 6) for k in ladders)}:
            plain = Structure(
                space.logs[0], 0, d, 0, 0, seasonal_d, 0, space.period, drift, harmonics, ()
            )
            structures.append(_usual_orders(space, plain))
    return sorted(structures, key=lambda structure: (cost(space, structure), structure))


def _usual_orders(space: Space, s: Structure) -> Structure:
    usual = int(s.d == 0), min(s.d, 2), 0, min(s.seasonal_d, 1)
    given = space.order[::2] + space.seasonal_order[::2]
    p, q, seasonal_p, seasonal_q = (
        a if b is None else b for a, b in zip(usual, given, strict=True)
    )
    return s._replace(p=p, q=q, seasonal_p=seasonal_p, seasonal_q=seasonal_q)


@lru_cache(maxsize=4096)
def neighbours(space: Space, s: Structure) -> list[Structure]:
    """The structures one change away, regressors aside."""
    return [other for other in dict.fromkeys(_moves(space, s)) if other != s]


@lru_cache(maxsize=4096)
def larger(space: Space, s: Structure) -> list[Structure]:
    """The structures with one more AR or MA term."""
    pairs = ((s.p + 1, s.q), (s.p, s.q + 1))
    return [s._replace(p=p, q=q) for p, q in pairs if (p, q) in _plain_costs(space, s)]


@lru_cache(maxsize=4096)
def four_lags(space: Space, s: Structure) -> list[Structure]:
    """Four AR terms and no MA: a leap that finds a dependence which the first lags hide."""
    return [s._replace(p=4, q=0)] if (4, 0) in _plain_costs(space, s) else []


def other_orders(space: Space, s: Structure) -> list[Structure]:
    """The structures with up to three AR and three MA terms, each after those that it extends."""
    return [s._replace(p=p, q=q) for p, q in _plain_costs(space, s) if max(p, q) <= 3]


@lru_cache(maxsize=4096)
def other_patterns(space: Space, s: Structure) -> list[Structure]:
    """The structures with one season's harmonics a rung up or down, or gone."""
    return [
        s._replace(harmonics=(*s.harmonics[:i], count, *s.harmonics[i + 1 :]))
        for i, ladder in enumerate(space.ladders_under(s.seasonal_d))
        for rung in [ladder.index(s.harmonics[i])]
        for count in (0, *ladder[max(rung - 1, 0) : rung + 2])
    ]


def _moves(space: Space, s: Structure) -> Iterator[Structure]:
    for log in space.logs:
        yield s._replace(log=log)
    for seasonal_d, d, drift in space.trends[s.log]:
        if (seasonal_d, d) == (s.seasonal_d, s.d):
            yield s._replace(drift=drift)
        elif seasonal_d == s.seasonal_d and abs(d - s.d) == 1:
            # A difference stands in for an AR term, or is undone by an MA term.
            for p, q in ((s.p - d + s.d, s.q), (s.p, s.q + d - s.d)):
                if (p, q) in _plain_costs(space, s) and (drift == s.drift or d == 2):
                    yield s._replace(p=p, d=d, q=q, drift=drift)
    for p, q in product(range(s.p - 1, s.p + 2), range(s.q - 1, s.q + 2)):
        if (p, q) in _plain_costs(space, s):
            yield s._replace(p=p, q=q)
    for up, across in ((1, 0), (-1, 0), (0, 1), (0, -1), (1, -1), (-1, 1)):
        p, q = s.seasonal_p + up, s.seasonal_q + across
        if (p, q) in _seasonal_costs(space, s.seasonal_d):
            yield s._replace(seasonal_p=p, seasonal_q=q)
    yield from other_patterns(space, s)
