"""Each column's own terms, as many as there is room for."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmlfit.regression.additive.columns import Column, NumberColumn
from mmlfit.regression.additive.fitting import AdditiveFit
from mmlfit.regression.additive.terms import Curve, GapFlag, Levels, SizedTerm, Slope, Term

# Where room is short, these kinds are cut in turn and in steps, to no fewer features than this.
_FEWEST: list[tuple[type[SizedTerm], int]] = [(Levels, 200), (Curve, 6), (Levels, 20)]
_CUT = 0.85
_ALIKE, _COPY_ROWS, _MOST_COMPARED = 0.998, 5000, 1000  # a copy's correlation, on so many rows


def own_terms(table: Sequence[Column], empty: AdditiveFit, room: int, bends: bool) -> list[Term]:
    """Where even the smallest do not fit, those that say most alone are named one by one."""
    terms = [term for at, column in enumerate(table) for term in _terms(at, column, bends)]

    def width(terms: Sequence[Term]) -> int:
        return sum(term.width(table) for term in terms)

    for kind, fewest in _FEWEST:
        most = max((term.size for term in terms if isinstance(term, kind)), default=0)
        while most > fewest and width(terms) > room:
            most = max(int(_CUT * most), fewest)
            terms = [
                replace(term, size=min(term.size, most)) if isinstance(term, kind) else term
                for term in terms
            ]
    if width(terms) <= room:
        return terms
    order = np.argsort([-_promise(term, table, empty) for term in terms], kind="stable")
    chosen = []
    for at in order:
        if terms[at].width(table) <= room:
            chosen.append(at)
            room -= terms[at].width(table)
    return [replace(terms[at], cost=math.log(len(terms))) for at in sorted(chosen)]


def near_copies(table: Sequence[Column]) -> list[int]:
    """The numbers that all but repeat an earlier one, up to scale."""
    numbers = {
        at: column.standard[:: len(column.values) // _COPY_ROWS + 1]
        for at, column in enumerate(table[:_MOST_COMPARED])
        if isinstance(column, NumberColumn) and column.scale.bins > 1
    }
    if len(numbers) < 2:
        return []
    values = np.array(list(numbers.values()))
    products = values @ values.T
    alike = np.tril(products**2 > _ALIKE**2 * np.outer(*[products.diagonal()] * 2), -1).any(axis=1)
    return np.array(list(numbers))[alike].tolist()


def _terms(at: int, column: Column, bends: bool) -> list[Term]:
    if not isinstance(column, NumberColumn):
        levels = column.scale.shares.size
        return [Levels((at,), 0.0, levels) if levels > 2 else Slope((at,), 0.0)]
    terms: list[Term] = [Slope((at,), 0.0)] * (column.scale.bins > 1)
    terms += [Curve((at,), 0.0, column.scale.waves)] * (bends and column.scale.waves > 0)
    return terms + [GapFlag((at,), 0.0)] * column.scale.gaps


def _promise(term: Term, table: Sequence[Column], empty: AdditiveFit) -> float:
    """The score statistic for each feature. A curve's first wave is much like its slope."""
    features = term.features(table)[isinstance(term, Curve) :]
    features = features - features.mean(axis=1, keepdims=True)
    sizes = empty.own_information @ features.T**2
    return float(((empty.slope @ features.T) ** 2 / (sizes + 1e-300)).mean())
