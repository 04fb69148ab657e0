"""Log-densities of SciPy's families, at many points and values at once."""

from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.models.scipy_families import scipy_name

# SciPy expands every argument to full size first. These families' formulas need no such copies.
BROADCASTING = ("cauchy", "gumbel_r", "laplace", "logistic", "lomax", "t", "weibull_min")


def log_density(family: Any, x: FloatArray, /, **arguments: Any) -> FloatArray:
    """The family's ``logpdf`` or ``logpmf``, with all its arguments by name."""
    if scipy_name(family) in BROADCASTING:
        return _broadcast(family, x, **arguments)
    return (family.logpmf if hasattr(family, "pmf") else family.logpdf)(x, **arguments)


def _broadcast(family: Any, x: FloatArray, loc: Any, scale: Any, **shapes: Any) -> FloatArray:
    z = (x - loc) / scale
    # Shapes that are not valid have a support of NaN, so they too are left to SciPy.
    low, high = family.support(**shapes)
    if not (np.all(scale > 0) and np.all(z.min() > low) and np.all(z.max() < high)):
        return family.logpdf(x, loc=loc, scale=scale, **shapes)
    if family.name == "weibull_min":
        # One logarithm serves both terms, where SciPy takes a power as well.
        log_z, c = np.log(z), shapes["c"]
        return (c - 1) * log_z - np.exp(c * log_z) + np.log(c / scale)
    return family._logpdf(z, *shapes.values()) - np.log(scale)
