"""The message of weights under a normal prior, where the divergence is close to quadratic."""

import math

import numpy as np
from scipy.linalg.blas import dsymv, dtrmm
from scipy.linalg.lapack import dpotrf, dpotri

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.pruning import prune

# Shares of the diagonal to add, from the rounding of doubles to beyond that of singles.
_JITTERS = (0.0, 1e-13, 1e-10, 1e-7, 1e-4)


class WeightPosterior:
    """The normal distribution with precision ``curvature + diag(decay)``.

    It is proper even where the curvature is singular: such directions cost nothing.
    """

    def __init__(self, curvature: FloatArray, decay: FloatArray) -> None:
        self.decay, self.factor = decay, cholesky(curvature, decay)
        self.log_det = 2 * float(np.log(self.factor.diagonal()).sum())
        self.triangle = dpotri(self.factor, lower=1)[0]
        """The lower triangle of the covariance."""
        self.determined = 1 - decay * self.triangle.diagonal()
        """For each weight, the share of it that the data determine."""

    def covariance(self) -> FloatArray:
        return self.triangle + np.tril(self.triangle, -1).T

    def solve(self, vector: FloatArray) -> FloatArray:
        """The covariance times a vector."""
        return dsymv(1.0, self.triangle, vector, lower=1)

    def divergence_moments(self, offset: FloatArray, pull: FloatArray) -> tuple[float, float]:
        """The mean and variance of ``(t - point)' curvature (t - point) / 2``, where the mean of
        ``t`` is ``point + offset``, and ``pull`` is ``curvature @ offset``."""
        left = 1 - self.determined
        overlap = 2 * self.decay @ self.triangle**2 @ self.decay - left @ left
        variance = (left.size - 2 * left.sum() + overlap) / 2 + pull @ self.solve(pull)
        return float(self.determined.sum() + offset @ pull) / 2, max(float(variance), 0.0)

    def mixture_penalty(self, mode: FloatArray) -> float:
        """The one-part length less the negative log-likelihood, if the prior is normal around 0
        with precision ``decay``, and ``mode`` is the posterior's."""
        return float(self.log_det - np.log(self.decay).sum() + self.decay @ mode**2) / 2

    def transform_moments(self, point: FloatArray) -> tuple[float, float, float]:
        """``ln Z(1)`` under that prior, and the moments of the divergence from ``point``."""
        slope = self.decay * point
        offset = -self.solve(slope)
        log_z1 = -self.mixture_penalty(point) - float(slope @ offset) / 2
        return log_z1, *self.divergence_moments(offset, -slope - self.decay * offset)

    def drops(self, mode: FloatArray, groups: IntArray) -> tuple[IntArray, FloatArray, FloatArray]:
        """Set groups of weights to 0, the least useful first. Each row of ``groups`` lists one.

        Returns their order and, for each number that is gone, the mode and the rise of the
        one-part length (by the Savage-Dickey ratio).
        """
        entries = np.append(groups, np.delete(np.arange(mode.size), groups))
        covariance = self.covariance()[np.ix_(entries, entries)]
        log_prior = np.log(self.decay[groups]).sum(axis=1)
        mode, modes = mode[entries], np.zeros((len(groups), mode.size))
        order, squares, log_det, _ = prune(covariance, mode, groups.shape, log_prior, modes)
        rises = (squares + log_det + log_prior[order].cumsum() - log_prior[order]) / 2
        return order, modes[:, entries.argsort()], rises


def cholesky(curvature: FloatArray, decay: FloatArray) -> FloatArray:
    """The lower factor of ``curvature + diag(decay)``, with a jitter if rounding needs one."""
    for jitter in _JITTERS:
        matrix = curvature.astype(np.float64, order="C")
        diagonal = matrix.reshape(-1)[:: len(matrix) + 1]
        diagonal += decay + jitter * diagonal
        factor, failed = dpotrf(matrix.T, lower=1, overwrite_a=1)
        if not failed and math.isfinite(factor[-1, -1]):
            return factor
    raise ValueError("the fit overflowed: rescale the columns or the sample weights")


def quadratic_form(triangle: FloatArray, rows: FloatArray) -> FloatArray:
    """``x' S x`` for each row ``x``, from the lower triangle of the symmetric ``S``."""
    if not rows.size:
        return np.zeros(len(rows))
    # A triangular product is half the work of a full one. The diagonal is counted twice in it.
    halved = triangle.copy("F")
    np.fill_diagonal(halved, triangle.diagonal() / 2)
    return np.einsum("ij,ij->i", dtrmm(2.0, halved, rows, side=1, lower=1), rows)
