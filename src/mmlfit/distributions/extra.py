"""Distributions that SciPy lacks, written as SciPy's own are."""

from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln, ndtr, pdtr, pdtrc, xlogy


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
        return stats.poisson.ppf(np.maximum((q - zeros) / (1 - zeros), 1e-300), mu) * (q > zeros)

    def _stats(self, zeros: Any, mu: Any) -> Any:
        return (1 - zeros) * mu, (1 - zeros) * mu * (1 + zeros * mu), None, None


zero_inflated_poisson = _ZeroInflatedPoisson(name="zero_inflated_poisson")


def with_spike(rest: Any, value: float, share: float) -> Any:
    """A frozen distribution that gives one value with this share, and otherwise ``rest``."""
    below = (1 - share) * rest.cdf(value)

    class Spiked(stats.rv_continuous):
        def _pdf(self, x: Any) -> Any:
            return (1 - share) * (rest.pmf if hasattr(rest.dist, "pmf") else rest.pdf)(x)

        def _cdf(self, x: Any) -> Any:
            return (1 - share) * rest.cdf(x) + share * (x >= value)

        def _ppf(self, q: Any) -> Any:
            others = rest.ppf(np.where(q > below, np.maximum(q - share, below), q) / (1 - share))
            return np.where((q > below) & (q <= below + share), value, others)

        def _munp(self, n: Any) -> Any:
            return (1 - share) * rest.moment(n) + share * value**n

    return Spiked(name="spiked")()


def normal_mixture(weight: Any, mean: Any, sd: Any) -> Any:
    """A frozen distribution. It is built in standard units, where SciPy's root finder is exact."""
    centre = weight @ mean
    spread = np.sqrt(weight @ (sd**2 + (mean - centre) ** 2))
    mean, sd = (mean - centre) / spread, sd / spread

    class NormalMixture(stats.rv_continuous):
        def _pdf(self, x: Any) -> Any:
            return stats.norm.pdf(np.asarray(x)[..., None], mean, sd) @ weight

        def _cdf(self, x: Any) -> Any:
            return ndtr((np.asarray(x)[..., None] - mean) / sd) @ weight

        def _stats(self) -> Any:
            return 0.0, 1.0, None, None

        def _rvs(self, size: Any = None, random_state: Any = None) -> Any:
            chosen = random_state.choice(len(weight), size, p=weight)
            return random_state.normal(mean[chosen], sd[chosen])

    return NormalMixture(name="normal_mixture")(loc=centre, scale=spread)
