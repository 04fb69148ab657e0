"""Which families of independent segments to search, and from where."""

from itertools import groupby

import numpy as np

from mmlfit.changes.contract import ChangeFamily, Finalist, SegmentType
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.descent import CutDescent, ScreenedFit
from mmlfit.changes.finalists import REACH
from mmlfit.changes.fits import Setup
from mmlfit.changes.noise.terms import SharedTerm
from mmlfit.core.arrays import IntArray
from mmlfit.kernels.cutpoints.windows import bounds_of

# A start from no cuts is futile if it is this far behind a fit that is itself behind.
_FUTILE = 4 * REACH
# On a long series, these stretches of this many rows show which families are worth the whole.
_STRETCHES, _STRETCH, _EXCERPT_REACH = 5, 1000, 60.0
_NO_CUTS = np.empty(0, np.int64)


def search_normal(descent: CutDescent, data: StandardSeries) -> list[Finalist]:
    families = list(descent.costs)
    (_explore_long if data.is_long and len(families) > 1 else _explore)(descent, data, families)
    return _polished(descent)


def search_own(
    descent: CutDescent, readings: dict[SegmentType, StandardSeries], bar: float
) -> list[Finalist]:
    """Segment types that each have their own reading of the series, against a length ``bar``."""

    def fitted(family: ChangeFamily, cuts: IntArray = _NO_CUTS) -> ScreenedFit:
        setup = family.segments.start(readings[family.segments], family)
        return descent.keep(setup.fit(bounds_of(setup.track, cuts)))

    termed = [one for one in descent.costs if one.noise and isinstance(one.noise[-1], SharedTerm)]
    plain = [one for one in descent.costs if one not in termed]
    for family in plain or termed:
        descent.descend(fitted(family).fit)
    # The cuts may only stand in for a trend or a memory.
    lead = descent.shortest()[0]
    for family in termed if plain and len(lead.cuts) and lead.length < bar + 2 * REACH else ():
        own = lead.fit.family
        if family.segments is own.segments and family.noise[:-1] in (own.noise, own.noise[:-1]):
            for cuts, reach in (_NO_CUTS, _FUTILE), (lead.cuts, REACH):
                if (found := fitted(family, cuts)).length < descent.shortest()[0].length + reach:
                    descent.descend(found.fit)
    return _polished(descent, bar)


def _polished(descent: CutDescent, bar: float = np.inf) -> list[Finalist]:
    if descent.shortest()[0].length < bar + REACH:
        descent.try_moves(descent.shortest()[0].fit)
        if not descent.shortest()[0].data.is_long:
            descent.try_neighbours(descent.shortest()[0])
    return list(descent.shortest())


def _explore(descent: CutDescent, data: StandardSeries, families: list[ChangeFamily]) -> None:
    """Try each noise in turn, if a simpler noise's residuals hint at it."""
    for _, group in groupby(families, lambda family: family.noise):
        kin = list(group)
        simpler = descent.shortest()
        if simpler and not _is_hinted(simpler, kin[0]):
            continue
        lead = simpler[0] if simpler else None
        leading = lead and lead.fit.family.segments
        first, *others = sorted(kin, key=lambda family: family.segments is not leading)
        _start(descent, guess := first.segments.start(data, first))
        own = descent.shortest(first.__eq__)
        # If a noise changes nothing with the best segment type so far, the others are spared.
        same_cuts = lead and own and len(own[0].fit.cuts) == len(lead.fit.cuts)
        for family in [] if lead and same_cuts and own[0].length >= lead.length else others:
            _start(descent, family.segments.adopt(guess, family))


def _is_hinted(simpler: list[ScreenedFit], family: ChangeFamily) -> bool:
    """Cuts can hide a noise's traits, and so can variances, so plainer fits are asked as well."""
    plain = [found for found in simpler if not found.fit.family.segments.varies_noise] or simpler
    fewest = min(plain, key=lambda found: len(found.fit.cuts))
    return any(found.fit.hints_at(family) for found in (simpler[0], plain[0], fewest))


def _start(descent: CutDescent, guess: Setup) -> None:
    """Come at a family from many cuts and from none, since either may hide the other."""
    family, fit = guess.family, None
    lead = next(iter(descent.shortest()), None)
    needs_cuts = any(noise.needs_cuts for noise in family.noise)
    if not needs_cuts:
        fit = descent.descend_from_guess(guess)
    elif lead and len(lead.fit.cuts):
        fit = descent.descend(guess.fit(lead.fit.bounds))
    if fit and (guess.data.is_long or not (needs_cuts or len(fit.cuts))):
        return
    uncut = descent.keep(guess.fit(np.array([0, guess.data.n])))
    own = min([uncut, *descent.shortest(family.__eq__)], key=lambda found: found.length)
    futile = lead and own.length > lead.length and uncut.length > own.length + _FUTILE
    if own is uncut or (needs_cuts and not futile):
        descent.descend(uncut.fit)


def _explore_long(descent: CutDescent, data: StandardSeries, families: list[ChangeFamily]) -> None:
    """Search each segment type with the noise that suits it on an excerpt."""
    excerpt = data.excerpt(_STRETCHES, _STRETCH)
    if excerpt.observed.min() < _STRETCH:
        _explore(descent, data, families)
        return
    trial = CutDescent(descent.code._replace(n=excerpt.n, min_size=excerpt.min_size), descent.costs)
    _explore(trial, excerpt, families)
    ranked = trial.shortest()
    guess = None
    for segments in dict.fromkeys(family.segments for family in families):
        # With no cut in the excerpt, a type may have no fit but that of the plainer type.
        names = segments.name, segments.plainer
        best = next(one for name in names for one in ranked if one.fit.family.segments.name == name)
        if best.length < ranked[0].length + _EXCERPT_REACH:
            family = best.fit.family._replace(segments=segments)
            if guess and guess.family.noise == family.noise:
                guess = segments.adopt(guess, family)
            else:
                guess = segments.start(data, family)
            descent.descend_from_guess(guess.with_noise_of(best.fit))
            descent.forget(REACH)
    # An excerpt may miss rare outliers, or a faint autocorrelation.
    for family in families:
        lead = descent.shortest()[0].fit
        if _is_richer(family, lead.family) and lead.hints_at(family):
            _start(descent, family.segments.start(data, family))
            descent.forget(REACH)


def _is_richer(family: ChangeFamily, lead: ChangeFamily) -> bool:
    mimicked = lead.segments.varies_noise and any(noise.varies_size for noise in family.noise)
    alike = family.segments is lead.segments or mimicked
    return alike and family != lead and all(map(family.includes, lead.noise))
