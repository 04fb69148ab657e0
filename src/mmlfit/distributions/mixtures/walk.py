"""The prior of a mixture in standard units, and the compiled Markov chain on its posterior.

The means' prior is standard normal here. *Coordinates* are the log-ratios of the weights to the
first, the means and the log-deviations, before those are blurred.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import bare_helper, compiled
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.distributions.mixtures.guide import Guide, guided_move, log_guide
from mmlfit.distributions.mixtures.moves import jump, nudge, put_in_order, reshape_pair
from mmlfit.distributions.mixtures.sums import Columns, fill_component, mix

# A sweep is one draw from the guide, its moves with these steps, and then the other kinds of move.
_STEPS = (1.0, 0.6, 0.3)
_JUMP, _PAIR, _NUDGE = range(3)
_KINDS = (_JUMP, _PAIR, _JUMP, _NUDGE, _JUMP, _PAIR, _JUMP, _NUDGE)


class ScalePrior(NamedTuple):
    """The mean log-deviation lies from ``low`` to ``high``. Each variance then gains ``blur``."""

    low: float
    high: float
    blur: float


class Sweeps(NamedTuple):
    """For each chain and sweep: its state, and the log-likelihood there.

    The others are logarithms of prior times likelihood over the guide: at that state, and at an
    independent draw from the guide.
    """

    coordinates: FloatArray
    log_likelihood: FloatArray
    at_states: FloatArray
    at_draws: FloatArray


@bare_helper
def _log_prior(mixture: FloatArray, scales: ScalePrior) -> float:
    """Of mixtures whose means rise, in the weights, means and log-deviations."""
    size, typical, squares = mixture.shape[1], 0.0, 0.0
    for part in range(size):
        if not mixture[0, part] > 0:
            return -np.inf
        typical += mixture[2, part] / size
    for part in range(size):
        squares += mixture[1, part] ** 2 + (mixture[2, part] - typical) ** 2
    return -squares / 2 if scales.low < typical < scales.high and squares < np.inf else -np.inf


def log_prior_constant(size: int) -> float:
    """What `_log_prior` leaves out: the simplex's volume, the labellings, and the densities'."""
    widths = math.log(SCALE_LOG_WIDTH * math.sqrt(size))
    return math.lgamma(size) + math.lgamma(size + 1) - widths - (size - 0.5) * math.log(2 * math.pi)


@bare_helper
def _unpack(coordinates: FloatArray, mixture: FloatArray) -> float:
    """Fill the mixture, and return the log-Jacobian."""
    size, whole, logs = mixture.shape[1], 0.0, 0.0
    for part in range(size):
        ratio = coordinates[part - 1] if part else 0.0
        mixture[0, part] = math.exp(ratio)
        mixture[1, part] = coordinates[size + part - 1]
        mixture[2, part] = coordinates[2 * size + part - 1]
        whole, logs = whole + mixture[0, part], logs + ratio
    for part in range(size):
        mixture[0, part] /= whole
    return logs - size * math.log(whole)


@bare_helper
def _pack(mixture: FloatArray, coordinates: FloatArray) -> None:
    size = mixture.shape[1]
    for part in range(size):
        if part:
            coordinates[part - 1] = math.log(mixture[0, part] / mixture[0, 0])
        coordinates[size + part - 1] = mixture[1, part]
        coordinates[2 * size + part - 1] = mixture[2, part]


@compiled
def unpacked(coordinates: FloatArray, scales: ScalePrior) -> tuple[FloatArray, FloatArray]:
    """Mixtures, (m, 3, components), and the log-prior in coordinates, but for its constant."""
    mixtures = np.empty((len(coordinates), 3, (coordinates.shape[1] + 1) // 3))
    logs = np.empty(len(coordinates))
    for row in range(len(coordinates)):
        logs[row] = _unpack(coordinates[row], mixtures[row]) + _log_prior(mixtures[row], scales)
        put_in_order(mixtures[row])
    return mixtures, logs


@bare_helper
def _rising(mixture: FloatArray) -> bool:
    rising = True
    for part in range(1, mixture.shape[1]):
        rising &= mixture[1, part - 1] <= mixture[1, part]
    return rising


@bare_helper
def _fill_rows(
    columns: Columns, pair: FloatArray, blur: float, rows: FloatArray, new: int, tails: FloatArray
) -> None:
    """Those of the ``new`` one of two mixtures. A component that the other has too is copied."""
    old = 1 - new
    for part in range(pair.shape[2]):
        mean, log_sd, same = pair[new, 1, part], pair[new, 2, part], -1
        for other in range(pair.shape[2]):
            if pair[old, 1, other] == mean and pair[old, 2, other] == log_sd:
                same = other
        if same < 0:
            sd = math.sqrt(math.exp(2 * log_sd) + blur)
            fill_component(columns, mean, sd, rows[new, part], tails)
        else:
            source, target = rows[old, same], rows[new, part]
            for i in range(len(target)):
                target[i] = source[i]


@compiled
def walk(
    starts: FloatArray,
    columns: Columns,
    scales: ScalePrior,
    guide: Guide,
    rng: np.random.Generator,
    out: Sweeps,
) -> None:
    """Run a chain from each row of coordinates, for as many sweeps as ``out`` has room for."""
    size, width, n = (starts.shape[1] + 1) // 3, len(columns.counts), 1.0
    for count in columns.counts:
        n += count
    # Each of these holds the state and the trial, which change places when a move is taken.
    pair, rows = np.empty((2, 3, size)), np.empty((2, size, width))
    places, found = np.empty((2, starts.shape[1])), np.empty((2, 2, len(guide.shares)))
    logs, tails = np.empty(width), np.empty(len(columns.edges))
    for chain in range(len(starts)):
        now, pair[1, 1, :] = 0, np.nan
        _unpack(starts[chain], pair[0])
        _fill_rows(columns, pair, scales.blur, rows, now, tails)
        likelihood = mix(pair[0, 0], rows[0], columns, logs)
        height = likelihood + _log_prior(pair[0], scales)
        for sweep in range(out.at_states.shape[1]):
            _pack(pair[now], places[now])
            guided = log_guide(guide, places[now], found[now]) - _unpack(places[now], pair[1 - now])
            for i in range(starts.shape[1]):
                out.coordinates[chain, sweep, i] = places[now, i]
            out.log_likelihood[chain, sweep] = likelihood
            out.at_states[chain, sweep], out.at_draws[chain, sweep] = height - guided, -np.inf
            for move in range(len(_STEPS) + len(_KINDS)):
                new, new_guided = 1 - now, guided
                trial = pair[new]
                if move < len(_STEPS):
                    guided_move(guide, places[now], found[now], _STEPS[move], rng, places[new])
                    log_volume = _unpack(places[new], trial)
                    if not _rising(trial):
                        continue
                    new_guided = log_guide(guide, places[new], found[new]) - log_volume
                    correction = guided - new_guided
                else:
                    correction = _propose(pair[now], trial, _KINDS[move - len(_STEPS)], n, rng)
                prior = _log_prior(trial, scales)
                if not prior + correction > -np.inf:
                    continue
                _fill_rows(columns, pair, scales.blur, rows, new, tails)
                new_likelihood = mix(trial[0], rows[new], columns, logs)
                new_height = new_likelihood + prior
                if not move:
                    out.at_draws[chain, sweep] = new_height - new_guided
                if new_height - height + correction > math.log(rng.random()):
                    now, likelihood, height, guided = new, new_likelihood, new_height, new_guided


@bare_helper
def _propose(
    state: FloatArray, trial: FloatArray, kind: int, n: float, rng: np.random.Generator
) -> float:
    for row in range(3):
        for part in range(state.shape[1]):
            trial[row, part] = state[row, part]
    if kind == _JUMP:
        correction = jump(trial, n, rng)
    else:
        correction = reshape_pair(trial, rng) if kind == _PAIR else nudge(trial, n, rng)
    put_in_order(trial)
    return correction
