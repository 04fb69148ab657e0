"""The yardstick for the best family: the length of a histogram's message for the same data."""

import math

import numpy as np
from scipy.special import gammaln, xlogy

from mmlfit.core.arrays import FloatArray
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.distributions.sample import SampleValues
from mmlfit.distributions.summary import censored_among
from mmlfit.histograms.binning import find_bins
from mmlfit.models.general.censoring import edges

# Up to each of these numbers of limits serve as edges. So many rounds of EM fit the bins.
_EDGES, _ROUNDS = (4, 8, 16, 32, 64, 128), 200
# Stand-ins become at most so many values. More would hardly change the bins' cost.
_MOST_SPREAD = 100_000


def histogram_length(data: SampleValues) -> float:
    # The histogram takes its range as known. Like a family, it must name a scale; and each end.
    naming = math.log(SCALE_LOG_WIDTH) + 2 * math.log(data.n)
    if data.censored:
        return _grouped_length(data) if data.censored == data.n else naming + _censored_length(data)
    values, counts = data.observed.values, data.observed.counts
    bins = find_bins(values, None, counts, data.precision if data.rounded else None)
    cells = 0.0 if bins.precision else -data.n * math.log(data.precision)
    return bins.candidates[0].score + cells + naming


def _censored_length(data: SampleValues) -> float:
    """Bins are named as for the stand-ins, which need more digits than censored values would."""
    # The stand-ins are few, so each is spread out, or it would make a bin of its own.
    size, counts = min(round(data.n), _MOST_SPREAD), data.filled.counts
    ranks = (np.arange(size) + 0.5) * (data.n / size)
    values = np.interp(ranks, counts.cumsum() - counts / 2, data.filled.values)
    values, counts = values.clip(data.low, data.high), np.full(size, data.n / size)
    bins = find_bins(values, None, counts, data.precision if data.rounded else None)
    inner = bins.edges[(bins.edges > data.low) & (bins.edges < data.high)]
    bounds = np.array([data.low - data.precision / 2, *inner, data.high + data.precision / 2])
    penalty = bins.candidates[0].model_cost + bins.codelength.assertion + bins.codelength.round_off
    return penalty - _fitted(data, bounds)[1]


def _grouped_length(data: SampleValues) -> float:
    """With no exact value the limits are the edges, or some of them, and only that is named."""
    limits = np.unique(np.concatenate(edges(data.observed)))
    limits, lengths = limits[np.isfinite(limits)], []
    for count in {min(count, len(limits)) for count in _EDGES}:
        # Limits are sparse in the tails, so more of those are taken.
        ranks = np.sin(np.linspace(0, math.pi / 2, count)) ** 2 * (len(limits) - count)
        shared, log_likelihood = _fitted(data, limits[ranks.round().astype(int) + np.arange(count)])
        shared = shared[shared > 0]
        # What the Dirichlet's mixture code for these counts takes beyond their own best code.
        ways = gammaln(data.n + len(shared)) - gammaln(len(shared)) - gammaln(shared + 1).sum()
        lengths.append(ways + shared @ np.log(shared / data.n) - log_likelihood)
    # A family's wide scale would otherwise count against it.
    return float(min(lengths)) + math.log(len(lengths) * SCALE_LOG_WIDTH)


def _fitted(data: SampleValues, bounds: FloatArray) -> tuple[FloatArray, float]:
    """The likeliest counts in these bins and in one beyond each end, and the log-likelihood."""
    span = bounds[-1] - bounds[0]
    bounds = np.array([bounds[0] - span, *bounds, bounds[-1] + span])
    whole, brief, widths = data.observed, data.summary, np.diff(bounds)
    single, wide = ~censored_among(whole, data.precision), censored_among(brief, data.precision)
    seen = np.histogram(whole.values[single], bounds, weights=whole.counts[single])[0]
    # The share of each bin that each of the summary's intervals covers.
    low, high = (ends[wide, None] for ends in edges(brief))
    shares = np.diff(np.clip(bounds, low, high)) / widths
    masses = np.full(len(widths), 1 / len(widths))
    for _ in range(_ROUNDS):
        masses = (seen + masses * ((brief.counts[wide] / (shares @ masses)) @ shares)) / data.n
    low, high = (np.interp(ends, bounds, np.append(0, masses.cumsum())) for ends in edges(whole))
    # An interval that the summary hid may find its bins empty. It then has about its own share.
    chances = np.where(high > low, high - low, 1 / data.n)[~single]
    of_values = xlogy(seen, masses * data.precision / widths).sum()
    return data.n * masses, float(of_values + np.log(chances) @ whole.counts[~single])
