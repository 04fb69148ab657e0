"""Closed-form transforms ``ln Z(b)`` that several models share. Independent parts add."""

import math

import numpy as np
from scipy.special import loggamma

from mmlfit.core.arrays import ComplexArray, FloatArray

SCALE_RANGE = (1e-10, 1e2)
"""A default scale parameter is log-uniform over this range, in units of the data's own scale."""

SCALE_LOG_WIDTH = math.log(SCALE_RANGE[1] / SCALE_RANGE[0])


def gaussian_transform(b: ComplexArray, curvature: FloatArray, offset: FloatArray) -> ComplexArray:
    """``ln Z(b)`` for ``D = sum(curvature * (z - offset)**2) / 2`` with standard normal ``z``.

    Any quadratic divergence under a normal prior takes this form in the eigenbasis of its
    curvature, whitened by the prior. A direction of zero curvature costs nothing.
    """
    scaled = np.multiply.outer(b, curvature)
    return -0.5 * (np.log1p(scaled) + scaled / (1 + scaled) * offset**2).sum(axis=-1)


def scale_transform(b: ComplexArray, n: float) -> ComplexArray:
    """``ln Z(b)`` for the noise scale of ``n`` normal values, well inside its default prior.

    With ``u = ln(sd / best sd)`` the divergence is ``n (exp(-2u) - 1 + 2u) / 2``.
    """
    shape = b * n / 2
    return loggamma(shape) - shape * np.log(shape) + shape - math.log(2 * SCALE_LOG_WIDTH)
