"""Which families to search, and from where."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from mmlfit.changes.counts import Counts, fit_counts
from mmlfit.changes.data import LONG
from mmlfit.changes.families import NORMAL_SHAPES, Family
from mmlfit.changes.finds import Finds, Found
from mmlfit.changes.fitting import fit_normal
from mmlfit.changes.noise import Noise, first_noise
from mmlfit.changes.normal import NormalFit

# A fit gets its MML08 length if its quick length is this near the best.
_REACH, _MOST_SCORED = 5.0, 6
# On a long series, these stretches of this many rows show which families are worth the whole.
_STRETCHES, _STRETCH = 5, 1000
_EXCERPT_REACH = 60.0


def search(finds: Finds, counts: Counts | None) -> list[Found]:
    """The fits that could be best, likeliest first."""
    data = finds.data
    normal = [family for family in finds.costs if family.shape in NORMAL_SHAPES]
    explore = _explore_long if data.n > LONG and len(normal) > 1 else _explore
    explore(finds, normal)
    for family in finds.costs:
        if counts is not None and family.shape not in NORMAL_SHAPES:
            uncut = finds.keep(fit_counts(data, counts, family, np.array([0, data.n]))).fit
            finds.descend(uncut)
    finds.try_moves(finds.best().fit)
    if data.n <= LONG:
        finds.try_neighbours(finds.best().fit)
    best, least = finds.matching()[:_MOST_SCORED], 3 if data.n <= LONG else 1
    return best[:least] + [
        found for found in best[least:] if found.length < best[0].length + _REACH
    ]


def _explore(finds: Finds, families: list[Family]) -> None:
    """Try each noise in turn, if a simpler noise's residuals hint at it."""
    for _, group in groupby(families, lambda family: replace(family, shape="")):
        kin = list(group)
        simpler = finds.matching(season=kin[0].season)
        if not simpler:
            noise = first_noise(finds.data, kin[0])
            for family in kin:
                _start(finds, family, noise)
        elif _is_hinted(simpler, kin[0]):
            _try_noise(finds, kin, simpler[0])


def _is_hinted(simpler: list[Found], family: Family) -> bool:
    """Cuts can hide a noise's traits, and so can variances, so plainer fits are asked as well."""
    plain = [found for found in simpler if found.fit.family.shape != "variance"] or simpler
    fewest = min(plain, key=lambda found: len(found.fit.cuts))
    return any(found.fit.hints_at(family) for found in (simpler[0], plain[0], fewest))


def _try_noise(finds: Finds, kin: list[Family], lead: Found) -> None:
    """If a noise changes nothing with the best shape so far, the other shapes are spared."""
    first, *others = sorted(kin, key=lambda family: family.shape != lead.fit.family.shape)
    noise = first_noise(finds.data, first)
    _start(finds, first, noise)
    own = finds.matching(**vars(first))
    if not own or own[0].length < lead.length or len(own[0].fit.cuts) != len(lead.fit.cuts):
        for family in others:
            _start(finds, family, noise)


def _start(finds: Finds, family: Family, noise: Noise) -> None:
    """Come at a family from many cuts and from none, since either may hide the other."""
    data, fit = finds.data, None
    lead = next(iter(finds.matching(season=family.season)), None)
    if not family.order:
        fit = finds.descend_from_noise(family, noise)
    elif lead and len(lead.fit.cuts):
        fit = finds.descend(fit_normal(data, family, lead.fit.bounds, noise))
    if fit and (data.n > LONG or not (family.order or len(fit.cuts))):
        return
    uncut = finds.keep(fit_normal(data, family, np.array([0, data.n]), noise))
    own = min([uncut, *finds.matching(**vars(family))], key=lambda found: found.length)
    # Autocorrelation that the best cuts leave no trace of is not worth a second start.
    futile = lead and own.length > lead.length and uncut.length > own.length + 4 * _REACH
    if own is uncut or (family.order and not futile):
        finds.descend(uncut.fit)


def _explore_long(finds: Finds, families: list[Family]) -> None:
    """Search each shape with the noise that suits it on an excerpt."""
    data = finds.data
    trial = Finds(data.excerpt(_STRETCHES, _STRETCH), finds.costs)
    if trial.data.observed.min() < _STRETCH:
        _explore(finds, families)
        return
    _explore(trial, families)
    for shape in dict.fromkeys(family.shape for family in families):
        # With no cut in the excerpt, there is no fit of variances: that of the level serves.
        length, _, fit, _ = (trial.matching(shape=shape) or trial.matching(shape="level"))[0]
        if length < trial.best().length + _EXCERPT_REACH:
            assert isinstance(fit, NormalFit)
            family = replace(fit.family, shape=shape)
            noise = replace(first_noise(data, family), pacf=fit.noise.pacf)
            finds.descend_from_noise(family, replace(noise, precision=fit.noise.precision))
            finds.forget(_REACH)
    _try_richer_noises(finds, families)


def _try_richer_noises(finds: Finds, families: list[Family]) -> None:
    """An excerpt may miss rare outliers, or a faint autocorrelation."""
    for family in families:
        lead = finds.best().fit
        richer = family.order >= lead.family.order and family.heavy >= lead.family.heavy
        # Variances may only be standing in for heavy tails.
        alike = lead.family.shape == family.shape or (
            lead.family.shape == "variance" and family.heavy
        )
        alike = alike and family.season == lead.family.season
        if richer and alike and family != lead.family and lead.hints_at(family):
            _start(finds, family, first_noise(finds.data, family))
            finds.forget(_REACH)
