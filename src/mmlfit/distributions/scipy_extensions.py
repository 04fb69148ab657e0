"""Distributions that SciPy lacks, written as SciPy's own are."""

from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln, ndtr, pdtr, pdtrc, xlogy

from mmlfit.core.extremes import TINY
from mmlfit.distributions.quantiles import spiked_quantiles


class _ZeroInflatedPoisson(stats.rv_discrete):
    """Zero with probability ``zeros``, and otherwise Poisson with mean ``mu``."""

    def _argcheck(self, zeros: Any, mu: Any) -> Any:
        return (zeros >= 0) & (zeros <= 1) & (mu > 0)

    def _logpmf(self, k: Any, zeros: Any, mu: Any) -> Any:
        counted = np.log1p(-zeros) + xlogy(k, mu) - mu - gammaln(k + 1)
        return np.where(k == 0, np.log(zeros + (1 - zeros) * np.exp(-mu)), counted)

    def _pmf(self, k: Any, zeros: Any, mu: Any) -> Any:
        return np.exp(self._logpmf(k, zeros, mu))

    def _cdf(self, k: Any, zeros: Any, mu: Any) -> Any:
        return zeros + (1 - zeros) * pdtr(np.floor(k), mu)

    def _sf(self, k: Any, zeros: Any, mu: Any) -> Any:
        return (1 - zeros) * pdtrc(np.floor(k), mu)

    def _ppf(self, q: Any, zeros: Any, mu: Any) -> Any:
        return stats.poisson.ppf(np.maximum((q - zeros) / (1 - zeros), TINY), mu) * (q > zeros)

    def _stats(self, zeros: Any, mu: Any) -> Any:
        return (1 - zeros) * mu, (1 - zeros) * mu * (1 + zeros * mu), None, None


zero_inflated_poisson = _ZeroInflatedPoisson(name="zero_inflated_poisson")


class _WithParts(stats.rv_continuous):
    """A distribution made of ``parts``, which SciPy hands on when it freezes a copy."""

    def __init__(self, parts: tuple[Any, ...], **options: Any) -> None:
        self.parts = parts
        super().__init__(**options)

    def _updated_ctor_param(self) -> dict[str, Any]:
        return super()._updated_ctor_param() | {"parts": self.parts}


class _Spiked(_WithParts):
    def _pdf(self, x: Any) -> Any:
        rest, _, share = self.parts
        return (1 - share) * (rest.pmf if hasattr(rest.dist, "pmf") else rest.pdf)(x)

    def _cdf(self, x: Any) -> Any:
        rest, value, share = self.parts
        return (1 - share) * rest.cdf(x) + share * (x >= value)

    def _ppf(self, q: Any) -> Any:
        rest, value, share = self.parts
        return spiked_quantiles(q, rest.ppf, rest.cdf(value), value, share)

    def _munp(self, n: Any) -> Any:
        rest, value, share = self.parts
        return (1 - share) * rest.moment(n) + share * value**n


class _StandardMixture(_WithParts):
    def _pdf(self, x: Any) -> Any:
        weight, mean, sd = self.parts
        return stats.norm.pdf(np.asarray(x)[..., None], mean, sd) @ weight

    def _cdf(self, x: Any) -> Any:
        weight, mean, sd = self.parts
        return ndtr((np.asarray(x)[..., None] - mean) / sd) @ weight

    def _sf(self, x: Any) -> Any:
        weight, mean, sd = self.parts
        return ndtr((mean - np.asarray(x)[..., None]) / sd) @ weight

    def _stats(self) -> Any:
        return 0.0, 1.0, None, None

    def _rvs(self, size: Any = None, random_state: Any = None) -> Any:
        weight, mean, sd = self.parts
        chosen = random_state.choice(len(weight), size, p=weight)
        return random_state.normal(mean[chosen], sd[chosen])


class _LogMixture(_WithParts):
    """The exponential of a mixture of normals, whose frozen form is the first part."""

    def _pdf(self, x: Any) -> Any:
        positive = np.maximum(x, TINY)
        return self.parts[0].pdf(np.log(positive)) / positive

    def _cdf(self, x: Any) -> Any:
        return self.parts[0].cdf(np.log(x))

    def _sf(self, x: Any) -> Any:
        return self.parts[0].sf(np.log(x))

    def _ppf(self, q: Any) -> Any:
        return np.exp(self.parts[0].ppf(q))

    def _munp(self, n: Any) -> Any:
        _, weight, mean, sd = self.parts
        return weight @ np.exp(n * mean + (n * sd) ** 2 / 2)

    def _rvs(self, size: Any = None, random_state: Any = None) -> Any:
        return np.exp(self.parts[0].rvs(size=size, random_state=random_state))


def with_spike(rest: Any, value: float, share: float) -> Any:
    """A frozen distribution that gives one value with this share, and otherwise ``rest``."""
    return _Spiked((rest, value, share), name="spiked")()


def normal_mixture(weight: Any, mean: Any, sd: Any) -> Any:
    """A frozen distribution. It is built in standard units, where SciPy's root finder is exact."""
    centre = weight @ mean
    spread = np.sqrt(weight @ (sd**2 + (mean - centre) ** 2))
    parts = weight, (mean - centre) / spread, sd / spread
    return _StandardMixture(parts, name="normal_mixture")(loc=centre, scale=spread)


def lognormal_mixture(weight: Any, mean: Any, sd: Any) -> Any:
    """A frozen distribution, whose logarithm is that normal mixture."""
    parts = normal_mixture(weight, mean, sd), weight, mean, sd
    return _LogMixture(parts, a=0, name="lognormal_mixture")()
