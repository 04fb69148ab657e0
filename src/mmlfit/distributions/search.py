"""`fit_distribution`: fit every family that can describe the values, and rank them."""

import math
from collections.abc import Sequence
from typing import Any

from mmlfit.core.arrays import as_count, as_positive
from mmlfit.core.ensemble import Ensemble
from mmlfit.distributions.families import FAMILIES
from mmlfit.distributions.misfit import histogram_length
from mmlfit.distributions.ranking import MIXTURES, Ranking
from mmlfit.distributions.result import DistributionComparison
from mmlfit.distributions.sample import read_sample
from mmlfit.distributions.sketch import Sketch


def fit_distribution(
    x: Any,
    families: Sequence[str] | None = None,
    *,
    weights: Any = None,
    precision: float | None = None,
    max_components: int = 6,
    tolerance: float | None = None,
    seed: int = 0,
) -> DistributionComparison:
    """Rank common distributions, and mixtures, by the length of their message for x.

    x holds values, or is SciPy's ``CensoredData``. ``weights`` say how often each was seen.
    ``families`` names those to try, by default all. The values are coded at their recording
    ``precision``, inferred unless given, so that counts and densities compete fairly.
    """
    names, data = _names(families), read_sample(x, weights, precision)
    tolerance, seed = as_positive(tolerance, "tolerance"), as_count(seed, "seed", 0)
    most = as_count(max_components, "max_components", 2) if MIXTURES.keys() & names else 1
    rounded = data.rounded
    if (spike := data.spike()) is not None:
        data = data.without(spike[0])
    ranking = Ranking(data, math.log(len(names)), tolerance, seed)
    ranking.add_families([name for name in names if name in FAMILIES])
    ranking.add_mixtures([name for name in names if name in MIXTURES], most)
    ranking.fit_entrants()
    if not ranking.fitted:
        raise ValueError("; ".join(f"{name}: {why}" for name, why in ranking.left_out.items()))
    misfit = ranking.best - ranking.cost - histogram_length(data)
    return DistributionComparison(
        ensemble=Ensemble.of(ranking.fitted),
        precision=data.precision,
        rounded=rounded,
        left_out=ranking.left_out,
        spike=spike,
        misfit=misfit,
        censored=data.censored,
        _sketch=Sketch.of(data),
        _outsiders=tuple(ranking.outsiders),
    )


def _names(families: Sequence[str] | None) -> list[str]:
    known = [*FAMILIES, *MIXTURES]
    given = [families] if isinstance(families, str) else known if families is None else families
    # SciPy's name stands for the first family that it serves.
    spellings = {row.law.name: row.name for row in reversed(FAMILIES.values())}
    names = [str(name).lower().replace("generalized", "generalised") for name in given]
    names = [name if name in known else spellings.get(name, name) for name in names]
    unknown = [name for name in names if name not in known]
    if unknown or not names:
        raise ValueError(f"families must be among {', '.join(known)}; not {unknown}")
    return list(dict.fromkeys(names))
