"""A candidate's lengths from the definitions: dense matrices, and every parameter sampled."""

import numpy as np
from scipy import linalg, special, stats
from statsmodels.tsa.arima_process import arma_acovf

from mmlfit.core.ball import best_ball
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.forecasting.arima.columns import column_groups, columns_of, design_of
from mmlfit.forecasting.arima.mode import find_mode
from mmlfit.forecasting.arima.priors import shape_of


def polynomial(partial, period=1):
    a = np.ones(1)
    for value in partial:
        a = np.append(a, 0) - value * np.append(a, 0)[::-1]
    return np.kron(a, np.eye(period)[0])[: len(partial) * period + 1]


class DenseModel:
    """A candidate's model of a fitted AutoARIMA's data, and h gaps more, as one normal law."""

    def __init__(self, estimator, model, h=0):
        self.member, self.s, self.transform = model.model, model.model.structure, model.treatment
        history = estimator._past.with_gaps(np.zeros((h, len(estimator._past.names))))
        self.history = self.transform.view(estimator._treated(history))
        self.shape, self.groups = shape_of(self.s), column_groups(self.s)
        columns, self.coded = columns_of(self.history, self.s), self.history.observed
        if self.s.lead:
            columns, self.coded[0] = columns - columns[0], False
        self.columns = columns
        self.X, self.z = columns[self.coded, :-1], columns[self.coded, -1]
        later = history.y[history.observed][1:]
        roots = np.abs(later - self.transform.zero) ** 0.5
        slopes = {"log": later, "sqrt": 2 * roots, "none": later**0}[self.s.transform]
        self.jacobian = np.log(self.transform.unit * slopes).sum()
        lags = np.convolve(
            polynomial([1]) if self.s.d else [1], polynomial([1] * self.s.seasonal_d, self.s.period)
        )
        lags = np.convolve(lags, [1, -1]) if self.s.d == 2 else lags
        n, lead = len(columns), self.s.lead
        changes = linalg.toeplitz(np.pad(lags, (0, n - lags.size)), np.zeros(n))
        changes[:lead] = (np.eye(n) - np.eye(n, k=-1))[:lead]
        self.integrate = np.linalg.inv(changes)

    def settings(self, latent):
        settings = self.shape.centre + self.shape.spread @ (latent + latent**5 / 120)
        limits = np.where(np.arange(latent.size) < sum(self.shape[:4]), 6.5, 14)
        return np.clip(settings, -limits, limits)

    def full_covariance(self, latent):
        settings, lead, n = self.settings(latent), self.s.lead, len(self.columns)
        ar, ma, sar, sma, _ = np.split(np.tanh(settings), np.cumsum(self.shape[:4]))
        ar = np.convolve(polynomial(ar), polynomial(sar, self.s.period))
        ma = np.convolve(polynomial(ma), polynomial(sma, self.s.period))
        covariance = np.zeros((n, n))
        covariance[lead:, lead:] = linalg.toeplitz(arma_acovf(ar, ma, n - lead))
        for t in range(1, lead):
            covariance[t, t] = 1 + np.exp(2 * settings[self.shape.first_group - 1])
        return self.integrate @ covariance @ self.integrate.T

    def root(self, latent):
        return np.linalg.cholesky(self.full_covariance(latent)[np.ix_(self.coded, self.coded)])

    def stated_log_likelihood(self):
        root = self.root(self.member.stated) * np.sqrt(self.member.variance)
        law = stats.multivariate_normal(
            self.X @ self.member.coefficients, stats.Covariance.from_cholesky(root)
        )
        return law.logpdf(self.z) - self.jacobian

    def lengths(self, size=1024, inner=32, seed=0):
        """MML08 at the stated point, and the one-part length."""
        rng, stated = np.random.default_rng(seed), self.member.stated
        stated_root = self.root(stated) * np.sqrt(self.member.variance)
        stated_mean = self.X @ self.member.coefficients
        divergences, masses, marginals = [], [], []
        for latent, log_mass in zip(*self._latent_sample(stated, size, rng), strict=True):
            try:
                root = self.root(latent)
            except (ValueError, np.linalg.LinAlgError):
                continue
            white = linalg.solve_triangular(
                root, np.column_stack([self.X, self.z, stated_mean, stated_root]), lower=True
            )
            X, z, mean, cross = np.split(white, self.X.shape[1] + np.arange(3), axis=1)
            scales = np.append(self.settings(latent)[self.shape.first_group :], np.inf)
            precision, log_det = np.exp(-2 * scales[self.groups]), np.log(root.diagonal()).sum()
            beta, sd, mass = self._inner_sample(X, mean, (cross**2).sum(), precision, inner, rng)
            squares = ((X @ beta - mean) ** 2).sum(axis=0) + (cross**2).sum()
            excess = log_det + len(z) * np.log(sd) - np.log(stated_root.diagonal()).sum()
            divergences.append(excess + (squares / sd**2 - len(z)) / 2)
            masses.append(log_mass + mass)
            beta, sd, mass = self._inner_sample(X, z, 0, precision, inner, rng)
            fit = stats.norm.logpdf(X @ beta - z, scale=sd).sum(axis=0) - log_det
            marginals.append(log_mass + mass + fit)
        ball = best_ball(np.concatenate(divergences), np.concatenate(masses))
        one_part = self.jacobian - special.logsumexp(marginals)
        return ball.penalty - self.stated_log_likelihood(), one_part

    def _latent_sample(self, stated, size, rng):
        """A wide mixture around the stated point, with the prior mass that each draw stands for."""
        k = stated.size
        if k == 0:
            return np.zeros((size, 0)), np.full(size, -np.log(size))
        axes = find_mode(design_of(self.history, self.s), self.shape, stated)[1]
        parts = [
            (stated, axes),
            (stated, 1.3 * axes),
            (stated, 2.2 * axes),
            (0 * stated, np.eye(k)),
        ]
        normal = [stats.qmc.MultivariateNormalQMC(np.zeros(k), rng=rng) for _ in parts]
        draws = np.vstack(
            [c + q.random(size // 4) @ a for (c, a), q in zip(parts, normal, strict=True)]
        )
        density = sum(stats.multivariate_normal(c, a.T @ a).pdf(draws) for c, a in parts) / 4
        return draws, stats.norm.logpdf(draws).sum(axis=1) - np.log(size * density + 1e-300)

    def _inner_sample(self, X, target, extra, precision, size, rng):
        """Coefficients and noise scales near those that fit the target, with their prior masses."""
        n, k = X.shape
        root = np.linalg.cholesky(np.linalg.inv(X.T @ X + np.diag(precision)))
        centre = root @ root.T @ X.T @ target
        squares = extra + ((X @ centre - target) ** 2).sum() + precision @ centre[:, 0] ** 2
        u, shocks = 1.2 * rng.standard_normal(size), 1.05 * rng.standard_normal((k, size))
        sd = np.sqrt(squares / n) * np.exp(u / np.sqrt(2 * n))
        beta = centre + root @ shocks * sd
        proposal = -(u**2) / 2 / 1.2**2 - np.log(1.2 * np.sqrt(np.pi / n))
        proposal -= (shocks**2).sum(axis=0) / 2 / 1.05**2 + np.log(root.diagonal()).sum()
        proposal -= k * np.log(1.05 * sd * np.sqrt(2 * np.pi))
        proper = precision > 0
        prior = np.log(precision[proper, None] / (2 * np.pi * sd**2)).sum(axis=0) / 2
        prior -= precision @ beta**2 / sd**2 / 2 + np.log(SCALE_LOG_WIDTH)
        return beta, sd, prior - proposal - np.log(size)
