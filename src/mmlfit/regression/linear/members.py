"""One linear model among the candidates, in standard units."""

from collections.abc import Callable
from dataclasses import dataclass

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength


@dataclass(frozen=True)
class Member:
    """``coef`` is the stated point and ``mean`` the posterior mean, on the free columns in
    ``support``. ``leverage`` gives the variance of rows' fitted values, over that of the noise.
    """

    family: str
    cost: float
    length: Codelength
    support: IntArray
    coef: FloatArray
    mean: FloatArray
    alpha: float
    noise: float
    leverage: Callable[[FloatArray], FloatArray]
