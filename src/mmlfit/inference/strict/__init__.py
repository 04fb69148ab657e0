"""Strict MML: the two-part code whose expected length over all possible data is least."""

from mmlfit.inference.strict.result import Cell, StrictCode
from mmlfit.inference.strict.solve import strict_mml

__all__ = ["Cell", "StrictCode", "strict_mml"]
