"""The ball solver: ``penalty = min over d of [-ln Q(d) + r(d)]``, by three routes.

``Q(d)`` is the prior mass with divergence ``D <= d``, and ``r(d)`` the prior mean of ``D`` there.
MMLD is the same problem with the negative log-likelihood in place of ``D``.

With ``Z(b) = E exp(-b D)``, let ``h`` be the density of ``D + Gamma(2, 1)`` under the prior tilted
by ``exp(-D)``. Then ``penalty = -ln Z(1) - 1 - ln max h``, and the best radius is its mode.
The transform route finds that mode; the gamma form takes ``h`` to be a gamma density.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmlfit.core.arrays import ComplexArray, FloatArray, IntArray
from mmlfit.core.compiled import compiled

Transform = Callable[[ComplexArray], ComplexArray]
"""``ln Z(b)`` for a vector of complex ``b`` with real part 1, on any branch away from b = 1."""

# The gamma form's error, in nats, where D is quadratic under a normal prior, with or without an
# unknown noise scale. It is twice the worst that a search over such problems found.
_QUADRATIC_ERROR = 0.12
# The series for h starts this many of its sd below its mean, and its period leaves room above for
# a long tail, which would otherwise wrap round.
_SPREADS_BELOW, _PERIOD_SPREADS, _PERIOD_NATS = 6, 14, 12
_FIRST_TERMS = 32
# The last term is damped by this many nats, and the early ones hardly at all.
_DAMPING, _DAMPING_POWER = 30, 10
# A grid with this many points for each term is near enough the peak for a few of Newton's steps.
_OVERSAMPLING, _NEWTON_STEPS = 8, 3


@dataclass(frozen=True)
class Ball:
    """A coding cell: the nats that name it, the mean divergence inside, and their sum's error."""

    assertion: float
    round_off: float
    error: float = 0.0

    @property
    def penalty(self) -> float:
        return self.assertion + self.round_off

    @property
    def radius(self) -> float:
        """At the minimum, a point belongs to the ball if its divergence is at most this."""
        return self.round_off + 1


def best_ball(divergence: FloatArray, log_mass: FloatArray, replicates: int = 1) -> Ball:
    """Find the ball that minimises ``-log(mass) + mean divergence`` over weighted points.

    The objective can have several local minima, so every radius is tried. If the points are
    ``replicates`` independent samples of equal size laid end to end, with masses that together
    estimate the prior, the ball carries a standard error.
    """
    assertion, round_off = _scan(divergence, log_mass, np.argsort(divergence))
    if replicates == 1 or not math.isfinite(assertion):
        return Ball(assertion, round_off)
    error = _replicate_error(divergence, log_mass, assertion, round_off + 1, replicates)
    return Ball(assertion, round_off, error)


def transform_ball(log_z: Transform, tolerance: float = 1e-7, most_terms: int = 4096) -> Ball:
    """Find the best ball from ``ln Z(b)``, by a trapezoid Bromwich integral along Re b = 1.

    One set of terms gives every radius, so the minimum is the global one. Their number doubles
    until the penalty settles to ``tolerance``; the last change is the ball's error.
    """
    log_z1, mean, variance = transform_moments(log_z)
    spread = math.sqrt(variance + 2)
    start, period = mean - _SPREADS_BELOW * spread, _PERIOD_SPREADS * spread + _PERIOD_NATS
    terms = np.ones(1, dtype=np.complex128)
    count, last = _FIRST_TERMS, math.inf
    while True:
        b = 1 + 2j * np.pi / period * np.arange(terms.size, count)
        terms = np.append(terms, np.exp(log_z(b) - log_z1 + (b - 1) * start) / b**2)
        if last == math.inf:
            last = math.log(_series_peak(terms[: count // 2])[1])
        place, height = _series_peak(terms)
        error, last = abs(math.log(height) - last), math.log(height)
        if error <= tolerance or count >= most_terms:
            break
        count *= 2
    round_off = start + place * period - 1
    return Ball(-log_z1 - 1 - math.log(height / period) - round_off, round_off, error)


def gamma_ball(log_z1: float, mean: float, variance: float, quadratic: float = 0.0) -> Ball:
    """Approximate the best ball from ``ln Z(1)`` and the moments of D under the tilted prior.

    It is exact where Q is a power of d, and smooth in the stated point, so it suits search.
    ``quadratic`` is the share of the variance that comes from parameters in which D is about
    quadratic. The rest, from cuts or separate basins, mixes shifted copies of their h. No mixture
    peaks higher than its parts, so the error is all that the rest adds to the penalty.
    """
    penalty = gamma_penalty(log_z1, variance)
    round_off, least = min(mean, penalty), gamma_penalty(log_z1, float(quadratic * variance))
    return Ball(penalty - round_off, round_off, _QUADRATIC_ERROR + max(penalty - least, 0.0))


@compiled
def gamma_penalty(log_z1: float, variance: float) -> float:
    """The gamma form's penalty alone, for use inside kernels."""
    return -log_z1 + math.lgamma(variance + 1) - variance * math.log1p(variance) + variance


def transform_moments(log_z: Transform) -> tuple[float, float, float]:
    """Return ``ln Z(1)``, and the mean and variance of D under the prior tilted by exp(-D)."""
    tiny, small = 1e-9, 1e-2
    centre, near, far = log_z(np.array([1, 1 + tiny * 1j, 1 + small * 1j]))
    variance = 2 * (centre.real - far.real) / small**2
    return float(centre.real), float((centre.imag - near.imag) / tiny), max(float(variance), 0.0)


@compiled
def _scan(divergence: FloatArray, log_mass: FloatArray, order: IntArray) -> tuple[float, float]:
    # Masses are summed relative to the largest so far, since they reach exp(-1000).
    scale, mass, mean = -np.inf, 0.0, 0.0
    assertion, round_off = np.inf, 0.0
    for i in order:
        if not divergence[i] < np.inf:
            break
        if log_mass[i] == -np.inf:
            continue
        if log_mass[i] > scale:
            mass *= math.exp(scale - log_mass[i])
            scale = log_mass[i]
        weight = math.exp(log_mass[i] - scale)
        mass += weight
        mean += weight / mass * (divergence[i] - mean)
        cost = -scale - math.log(mass)
        if cost + mean < assertion + round_off:
            assertion, round_off = cost, mean
    return assertion, round_off


@compiled
def _replicate_error(
    divergence: FloatArray, log_mass: FloatArray, assertion: float, radius: float, replicates: int
) -> float:
    # To first order the penalty moves as -ln of the integral of max(radius - D, 0), which is Q.
    size = divergence.size // replicates
    squares = 0.0
    for replicate in range(replicates):
        share = 0.0
        for i in range(replicate * size, (replicate + 1) * size):
            if divergence[i] < radius:
                share += math.exp(log_mass[i] + assertion) * (radius - divergence[i])
        squares += (share - 1 / replicates) ** 2
    return math.sqrt(squares * replicates / (replicates - 1))


def _series_peak(terms: ComplexArray) -> tuple[float, float]:
    """Locate the highest point on [0, 1) of the real Fourier series with these coefficients."""
    index = np.arange(terms.size)
    # A smooth cut-off does the work of Euler summation, at every radius at once.
    terms = terms * np.exp(-_DAMPING * (index / terms.size) ** _DAMPING_POWER)
    size = _OVERSAMPLING * terms.size
    place = np.argmax(np.fft.irfft(terms, size)) / size
    turn = 2j * np.pi * index
    for _ in range(_NEWTON_STEPS):
        waves = terms * np.exp(turn * place)
        place -= (waves @ turn).real / (waves @ turn**2).real
    return float(place), float(2 * (terms @ np.exp(turn * place)).real - 1)
