"""Slow, obvious lengths for the families whose noise learns its size."""

import numpy as np
from scipy import signal, special, stats

from mmlfit.core.ball import best_ball


def noise_costs(errors, variances, coded, tail, rate, floor, usual=0.0, rng=None):
    """-ln density of each row of errors, and the errors. With ``rng`` they are drawn."""
    errors = np.array(errors, dtype=float)
    quick, slow, seen = (usual, usual, 20) if usual else (1.0, 1.0, 0)
    costs = np.zeros(errors.shape)
    for t in np.flatnonzero(coded):
        scale = np.sqrt(np.maximum(variances[t] * (quick + slow) / 2, floor))
        freedom = 1 / (1 / max(seen, 1) + tail)
        if rng is not None:
            errors[t] = scale * rng.standard_t(freedom, errors[t].shape)
        ratio = (errors[t] / scale) ** 2
        costs[t] = np.log(scale * np.sqrt(freedom)) + special.betaln(0.5, freedom / 2)
        costs[t] += (freedom + 1) / 2 * np.log1p(ratio / freedom)
        taming, seen = tail * seen**2 / (seen**2 + 36), seen + 1
        tamed = errors[t] ** 2 / variances[t] * (1 + taming) / (1 + taming * ratio)
        quick = quick + np.maximum(rate, 1 / seen) * (tamed - quick)
        slow = slow + np.maximum(rate / 8, 1 / seen) * (tamed - slow)
        slow = slow + (usual > 0) * rate / 32 * (usual - slow)
    return costs, errors


def structural_covariance(design, own):
    """Of every row less the first, written out part by part, for one column of settings."""
    white, walk, swing, memory, slope, season, wander = own[:7]
    t = np.arange(design.observed.size)
    apart, both, before = np.abs(t - t[:, None]), np.minimum.outer(t, t), np.tri(t.size, k=-1)
    whole = white * (apart == 0) + walk * both + swing * memory**apart
    whole += slope * before @ design.damping**apart @ before.T
    whole += design.columns * own[design.groups] @ design.columns.T
    if period := len(design.season):
        whole += season * design.season[np.ix_(t % period, t % period)]
        whole += wander * (both // period) * (apart % period == 0)
    return whole - whole[:1] - whole[:, :1] + whole[0, 0]


def structural_lengths(history, model, points=2048, series=48):
    """MML08 at the stated point, by trying every radius; and the one-part length."""
    rng, form, coded = np.random.default_rng(1), model.form, history.coded
    design, stated = form.design(history), model.points[0, :, 0]
    rows = np.flatnonzero(coded)

    def model_at(latent):
        settings, noise = form.settings(np.tile(latent[None, :, None], 8), history.floor)
        root = np.linalg.cholesky(
            structural_covariance(design, settings[0, :, 0])[np.ix_(rows, rows)]
        )
        return root / root.diagonal(), root.diagonal() ** 2, noise.tail[0, 0], noise.rate[0, 0]

    def costs(latents, values):
        lowers, variances, tails, rates = map(np.array, zip(*map(model_at, latents), strict=True))
        errors = np.linalg.solve(lowers, values[None]).swapaxes(0, 1)
        each = variances.T[:, :, None], np.ones(rows.size), tails[:, None], rates[:, None]
        return noise_costs(errors, *each, history.floor)[0]

    lower, variances, *noise = model_at(stated)
    shape, every = (rows.size, series), np.ones(rows.size)
    drawn = (
        lower @ noise_costs(np.zeros(shape), variances, every, *noise, history.floor, rng=rng)[1]
    )
    values = np.c_[history.y[rows] - history.y[0], drawn]
    spread = np.cov(model.points.swapaxes(0, 1).reshape(stated.size, -1)) + 0.3 * np.eye(
        stated.size
    )
    proposal = stats.multivariate_t(stated, spread, 8, seed=rng)
    latents = proposal.rvs(points)
    log_mass = stats.norm.logpdf(latents).sum(axis=1) - proposal.logpdf(latents) - np.log(points)
    own, others = costs([stated], values), costs(latents, values)
    log_ratio = np.minimum(own[:, :, 1:] - others[:, :, 1:], 50)
    divergence = (np.expm1(log_ratio) - log_ratio).sum(axis=0).mean(axis=1)
    one_part = -special.logsumexp(log_mass - others[:, :, 0].sum(axis=0))
    return own[:, 0, 0].sum() + best_ball(divergence, log_mass).penalty, one_part


def autoregression_lengths(fit, points=400, series=24):
    """MML08 from the exact densities of drawn series, at points drawn around the stated one.

    The points come from the tilted prior that a pilot's differences suggest, and are reweighed.
    """
    rng, design, coded = np.random.default_rng(1), fit.design, fit.coded
    noise = fit.noise.tail[0, 0], fit.noise.rate[0, 0], fit.noise.floor, fit.noise.usual
    rows, spreads = coded.size, fit.spreads
    stated, ones = fit.coefficients / spreads, np.ones(rows)

    def parts(latent):
        coefficients = latent * spreads
        polynomial = np.r_[1, -design.weights(coefficients)[1:]]
        return polynomial, coefficients[design.of_columns] @ design.columns

    def errors(latent, values):
        polynomial, explained = parts(latent)
        return signal.fftconvolve(values - explained[:, None], polynomial[:, None], axes=0)[:rows]

    def costs(latents, values):
        stacked = np.stack([errors(latent, values) for latent in latents], axis=1)
        return noise_costs(stacked, ones, coded, *noise)[0]

    polynomial, explained = parts(stated)
    drawn = noise_costs(np.zeros((rows, series)), ones, coded, *noise, rng)[1]
    drawn = explained[:, None] + signal.lfilter([1], polynomial, drawn, axis=0)
    own, nudges = costs([stated], drawn), 1e-6 * np.eye(stated.size)
    scores = ((costs(stated + nudges, drawn) - own) / 1e-6).swapaxes(0, 1).reshape(stated.size, -1)
    curvature = scores @ scores.T / series
    covariance = np.linalg.inv(np.eye(stated.size) + curvature)
    root = np.linalg.cholesky(covariance)
    z = rng.standard_normal((points, stated.size))
    latents = covariance @ curvature @ stated + z @ root.T
    log_mass = (z**2 - latents**2).sum(axis=1) / 2 + np.log(root.diagonal()).sum() - np.log(points)
    log_ratio = own - costs(latents, drawn)
    divergence = (np.expm1(log_ratio) - log_ratio).sum(axis=0).mean(axis=1)
    data = costs([stated], fit.history.y[:, None]).sum()
    return data + best_ball(divergence, log_mass).penalty, data
