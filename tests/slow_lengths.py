"""Slow lengths for each family of forecasts, and the recursions that their kernels should match.

A slow length takes the model's densities from those kernels, and nothing else from the fast one. It
draws far more points and series, assumes no form for the divergence, and tries every radius. That
of an ARIMA is only a far larger sample; `dense_arima` checks its formula.
"""

from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy import special, stats

from mmlfit.core.ball import best_ball
from mmlfit.forecasting.arima import family as arima
from mmlfit.forecasting.arima.message import ArimaMessage
from mmlfit.forecasting.arima.priors import shape_of
from mmlfit.forecasting.arima.sampling import draw_sample
from mmlfit.forecasting.autoregression import family as autoregression
from mmlfit.forecasting.autoregression.fitting import inverse_root
from mmlfit.forecasting.autoregression.recursion import error_variances, run_recursion
from mmlfit.forecasting.counts.model import CountModel
from mmlfit.forecasting.latent.proposal import LatentProposal
from mmlfit.forecasting.noise import Errors, on_lanes
from mmlfit.forecasting.structural import family as structural
from mmlfit.kernels.lanes import LANES, to_blocks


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


def measured(estimator, y):
    """Fit, and list each candidate's family, its length, and a function for the slow one.

    That takes a seed and an effort, and gives MML08 at the stated point and the one-part length.
    """
    found = []

    def watched(family, fast, slow):
        def measure(*given, **named):
            result = fast(*given, **named)
            model, length = result if isinstance(result, tuple) else (None, result)
            found.append((family, length, partial(slow, model, *given)))
            return result

        return measure

    with ExitStack() as stack:
        for family, owner, name, slow in (
            ("structural", structural, "measure", _structural),
            ("autoregression", autoregression, "measure", _autoregression),
            ("arima", arima, "measure", _arima),
            ("counts", CountModel, "length", _counts),
        ):
            fast = getattr(owner, name)
            stack.enter_context(patch.object(owner, name, watched(family, fast, slow)))
        estimator.fit(y)
    return found


def _divergences(own, others):
    """From each value's cost under the stated model and another; (..., rows, series, points)."""
    log_ratio = np.fmin(own - others, 50)
    return (np.exp(log_ratio) - 1 - log_ratio).sum(axis=-3).mean(axis=-2)


def _structural(model, series, _, *, seed, effort=1.0):
    rng, stated = np.random.default_rng(seed), model.points[0, :, 0]
    block = to_blocks(stated[None])

    def costs(points):
        return series.costs(to_blocks(points)).sum(axis=(1, 2)).ravel()

    def divergences(points, groups):
        """(groups, points), each over eight series."""
        found = []
        for drawn in series.draw(block, 1, groups, rng)[0].swapaxes(0, 1):
            own, others = series.costs(block, drawn), series.costs(to_blocks(points), drawn)
            found.append(_divergences(own[..., :1], others).ravel())
        return np.array(found)

    def typical(points):
        return np.median(divergences(points, max(len(points) // 96, 1)), axis=0)

    sizes = 64 * np.ceil(effort * np.array([4, 4, 4, 4, 12])).astype(int)
    _, posterior, masses = _adapted_sample(costs, stated, 4 * sizes, rng)
    points, values, log_mass = _adapted_sample(typical, stated, sizes, rng)
    # One series in a thousand has fifty times the usual divergence, so the mean takes many more.
    few = rng.choice(len(points), 4 * LANES, p=special.softmax(log_mass - values))
    values *= divergences(points[few], round(128 * effort)).mean() / values[few].mean()
    penalty = best_ball(values, log_mass).penalty
    return costs(stated[None])[0] + penalty, -special.logsumexp(masses - posterior)


def _adapted_sample(energy, mean, sizes, rng):
    """Points from Student's t, refitted to each sample; their energies and log prior masses."""
    spread = 0.6 * np.eye(mean.size)
    for size in sizes:
        parts = [stats.multivariate_t(mean, wider * spread, 6, seed=rng) for wider in (0.8, 1, 2)]
        parts.append(stats.multivariate_normal(mean / 2, seed=rng))
        points = np.vstack([part.rvs(size // 4) for part in parts])
        density = special.logsumexp([part.logpdf(points) for part in parts], axis=0)
        log_mass = stats.norm.logpdf(points).sum(axis=1) - density - np.log(size // 4)
        values = np.nan_to_num(energy(points), nan=np.inf)
        weight = special.softmax(log_mass - values)
        mean, old = weight @ points, mean.size * (weight @ weight)
        spread = (((points - mean).T * weight) @ (points - mean) + old * spread) / (1 + old)
    return points, values, log_mass


def _autoregression(_, fit, __, *, seed, effort=1.0):
    rng, design, coded, spreads = np.random.default_rng(seed), fit.design, fit.coded, fit.spreads
    observed, stated, count = fit.history.observed, fit.coefficients / spreads, 4 * LANES

    def costs(point, series):
        """(1, rows, count, 1), for (count, rows) series."""
        coefficients = point * spreads
        weights = design.weights(coefficients)
        rests = np.where(observed, series - coefficients[design.of_columns] @ design.columns, 0)
        errors = np.array([run_recursion(weights, rest, observed) for rest in rests])
        values = np.resize(errors, (max(len(series), LANES), coded.size)).T.copy()
        own = on_lanes(error_variances(weights, observed))
        run = fit.noise.run(Errors(values.reshape(1, coded.size, -1, LANES), own, coded))
        return run.costs.reshape(1, coded.size, -1, 1)[:, :, : len(series)]

    blank = on_lanes(np.zeros((coded.size, count // LANES)))
    own = on_lanes(error_variances(fit.weights, observed))
    drawn = fit.noise.extended(Errors(blank, own, coded), 1, rng).values
    drawn = drawn.reshape(coded.size, count).T.copy() * coded
    for one in drawn:
        run_recursion(fit.weights, one, np.zeros_like(observed))
    drawn += fit.coefficients[design.of_columns] @ design.columns

    def normal_form(series):
        """Where annealing starts: the axes that the scores' products give."""
        at_stated = costs(stated, series)
        nudged = np.array([costs(stated + one, series) for one in 1e-6 * np.eye(stated.size)])
        scores = (nudged - at_stated).reshape(stated.size, -1) / 1e-6
        return at_stated, inverse_root(scores @ scores.T / len(series))

    at_stated, axes = normal_form(drawn)
    values, log_mass = _annealed_sample(
        lambda point: _divergences(at_stated, costs(point, drawn)).item(),
        stated - axes.T @ axes @ stated,
        axes,
        round(24 * effort),
        rng,
    )
    data = fit.history.y[None]
    at_data, axes = normal_form(data)
    posterior, masses = _annealed_sample(
        lambda point: costs(point, data).sum(), stated, axes, round(240 * effort), rng
    )
    penalty = best_ball(values, log_mass).penalty
    return at_data.sum() + penalty, -special.logsumexp(masses - posterior)


def _annealed_sample(energy, mean, axes, steps, rng, chains=16):
    """Energies and log prior masses of points annealed from a normal law to the tilted prior."""

    def at(normal):
        points = mean + normal @ axes
        values = np.nan_to_num([energy(point) for point in points], nan=np.inf)
        return values, values + (points**2 - normal**2).sum(axis=1) / 2

    normal, log_z, stride, kept = rng.standard_normal((chains, mean.size)), 0.0, 0.5, []
    values, excess = at(normal)
    heats = np.minimum(np.arange(steps + steps // 3 + 1) / steps, 1) ** 2
    for heat, rise in zip(heats[1:], np.diff(heats), strict=True):
        log_z += special.logsumexp(-rise * excess) - np.log(chains)
        places = (np.arange(chains) + rng.random()) / chains
        chosen = special.softmax(-rise * excess).cumsum()[:-1].searchsorted(places)
        normal, values, excess = normal[chosen], values[chosen], excess[chosen]
        trial = np.sqrt(1 - stride**2) * normal + stride * rng.standard_normal(normal.shape)
        new, new_excess = at(trial)
        moved = np.log(rng.random(chains)) < heat * (excess - new_excess)
        normal[moved], values[moved], excess[moved] = trial[moved], new[moved], new_excess[moved]
        stride = min(stride * np.exp(moved.mean() - 0.35), 1)
        kept += list(values) * bool(heat == 1)
    return np.array(kept), log_z + np.log(axes.diagonal()).sum() + kept - np.log(len(kept))


def _arima(model, design, structure, mode, axes, *_, seed, effort=1.0):
    shape, proposal = shape_of(structure), LatentProposal(mode, axes, 1000 + seed)
    for blocks in (32, 64, 256 if effort >= 1 else 64):
        sample = draw_sample(design, shape, proposal, blocks)
        message = ArimaMessage(design, shape, sample, model.coefficients)
        _, log_likelihood, stated = message.state(model.stated)
        proposal.adapt(sample.points, (sample.weight + stated.tilted) / 2)
    if design.gaps:
        stated = message.with_gaps(stated, model.stated, seed)
    return stated.penalty.item() - log_likelihood, sample.one_part


def _counts(_, model, history, __, *, seed, effort=1.0):
    rng, length = np.random.default_rng(1000 + seed), model.length(history, seed)
    each = np.vstack([model._divergences(history, rng) for _ in range(round(50 * effort))])
    ball = best_ball(each.mean(axis=0), np.full(each.shape[1], -np.log(each.shape[1])))
    return length.detail - length.round_off + ball.penalty, length.one_part
