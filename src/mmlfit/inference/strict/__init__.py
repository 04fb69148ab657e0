"""Strict MML: the two-part code whose expected length over all possible data is least.

`solve` chooses the route. One parameter: `lines`, by `intervals` for counts and `boundaries` for
measurements. Finitely many outcomes: `count_vectors`, by `subsets` if few and `local` otherwise.
"""

from mmlfit.inference.strict.solve import strict_mml

__all__ = ["strict_mml"]
