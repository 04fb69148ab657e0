"""Codes for integers and subsets, and the lattice constants of MML87. Lengths are in nats."""

import math

HALF_LOG_TAU = math.log(2 * math.pi) / 2
"""The length of a standard normal's mean, by its density."""

# The sum of 2**-log*(d). The customary 2.865064 falls short and breaks Kraft's inequality.
_LOG_STAR_SUM = 2.8651084

# The best known normalised second moments of quantising lattices in 1 to 16 dimensions.
_LATTICE = (
    1 / 12, 0.0801875374, 0.0785432812, 0.0766032346, 0.0756254425, 0.074243697, 0.0731164934,
    0.0716820988, 0.071622594, 0.070813818, 0.070426259, 0.0700956, 0.071034583, 0.071455542,
    0.071709124, 0.0683,
)  # fmt: skip


def log_star(d: int) -> float:
    """The length of Rissanen's universal code for the positive integer ``d``."""
    if d < 1:
        raise ValueError(f"log-star codes the integers from 1, not {d}")
    bits, term = math.log2(_LOG_STAR_SUM), math.log2(d)
    while term > 0:
        bits += term
        term = math.log2(term)
    return bits * math.log(2)


def log_choose(n: float, k: float) -> float:
    """The length of a choice of ``k`` things out of ``n``, with ``k`` known."""
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def subset_cost(n: int, k: int) -> float:
    """The length of a subset of ``n`` things: its size ``k``, then its members."""
    return math.log(n + 1) + log_choose(n, k)


def lattice_cost(k: int) -> float:
    """MML87's ``(k / 2) ln kappa``; past 16 dimensions, by Wallace's approximation."""
    if k == 0:
        return 0.0
    if k <= len(_LATTICE):
        return k / 2 * math.log(_LATTICE[k - 1])
    return -k / 2 * (1 + math.log(2 * math.pi)) + math.log(k * math.pi) / 2 - 0.5772157
