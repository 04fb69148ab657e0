"""One pass of the pilot's filter. At each large error, a shock must pay for its name or be noise.

A shock costs ln n for its place, ln 2 for its kind, and a Cauchy code for its size. A patch of l
rows also costs ln l (l + 1), and a Cauchy code for each later value about the one before. Noise
is Student's t, since real errors of five sd are no rarity.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled, inner
from mmlfit.forecasting.pilot.filter import PilotNoise, PilotState, advanced, started, updated

SHIFT = -1
SUSPECT = 3.5  # No smaller error, in sd, could pay for a name.
_LONGEST_PATCH = 30  # A longer one is two shifts.
_AFTERMATH = 12  # So many rows after the longest patch show whether the old level came back.
_USUAL_SIZE = 8.0  # of a shock, in sd
_WOBBLE = 0.15  # A patch's values differ by about this share of its size.
_STILL_ODD = 2.0  # A patch ends at the first row that is within so many sd of the old level.


class ScanRows(NamedTuple):
    values: FloatArray
    spreads: FloatArray  # each row's noise
    freedom: float
    naming: float  # the nats of a shock's place and kind


class ScanResult(NamedTuple):
    """For each row."""

    starts: IntArray  # the rows in the patch that starts here, or `SHIFT`, or 0
    errors: FloatArray  # as `innovations` gives them
    departures: FloatArray  # from the level, within a patch
    costs: FloatArray  # the nats of the shock that starts here, but for the density of its values
    densities: FloatArray  # the nats of the value, within a patch


@compiled
def scan(rows: ScanRows, noise: PilotNoise) -> ScanResult:
    size = rows.values.size
    zeros = np.zeros((4, size))
    found = ScanResult(np.zeros(size, dtype=np.int64), zeros[0], zeros[1], zeros[2], zeros[3])
    first = 0
    while math.isnan(rows.values[first]):
        first += 1
    state, t = started(rows.values[first], noise), first + 1
    while t < size:
        state = advanced(state, noise)
        error, variance = rows.values[t] - state.level, state.level_variance + noise.white
        if not math.isnan(rows.values[t]):
            found.errors[t] = error / math.sqrt(variance)
            if abs(found.errors[t]) > SUSPECT * rows.spreads[t]:
                _explain(rows, noise, state, t, found)
            if found.starts[t] == SHIFT:
                state = _shifted(state, rows.values[t], noise)
            elif found.starts[t] == 0:
                state = updated(state, error, variance)
        for _ in range(found.starts[t] - 1):
            state = advanced(state, noise)
        t += max(found.starts[t], 1)
    return found


@inner
def _explain(
    rows: ScanRows, noise: PilotNoise, state: PilotState, start: int, found: ScanResult
) -> None:
    """Record the shortest account of the rows from ``start`` on: noise, a shift or a patch."""
    stop = min(start + _LONGEST_PATCH + _AFTERMATH, rows.values.size)
    first, variance = rows.values[start] - state.level, state.level_variance + noise.white
    spread = rows.spreads[start] * math.sqrt(variance)
    best = _student(first, spread, rows.freedom)
    best += _as_noise(rows, noise, updated(state, first, variance), start + 1, stop)
    values = _student(first, _USUAL_SIZE * spread, 1.0)
    shifted = _as_noise(rows, noise, _shifted(state, rows.values[start], noise), start + 1, stop)
    if rows.naming + values + shifted < best:
        best, found.starts[start] = rows.naming + values + shifted, SHIFT
        found.costs[start] = rows.naming + values - math.log(spread)
    found.departures[start], found.densities[start], last = first, values, first
    for t in range(start, min(start + _LONGEST_PATCH, stop)):
        if t > start:
            state = advanced(state, noise)
            if math.isnan(rows.values[t]):
                continue
            departure = rows.values[t] - state.level
            if departure * np.sign(first) < _STILL_ODD * spread:
                break
            nats = _student(departure - last, math.hypot(spread, _WOBBLE * last), 1.0)
            found.departures[t], found.densities[t] = departure, nats
            values, last = values + nats, departure
        length = t + 1 - start
        # A patch that reaches the end need only be at least this long.
        naming = rows.naming + math.log(length * (length + 1.0 if t + 1 < stop else 1.0))
        total = naming + values + _as_noise(rows, noise, state, t + 1, stop)
        if total <= best:
            best, found.starts[start], found.costs[start] = total, length, naming


@inner
def _as_noise(rows: ScanRows, noise: PilotNoise, state: PilotState, start: int, stop: int) -> float:
    nats = 0.0
    for t in range(start, stop):
        state = advanced(state, noise)
        if not math.isnan(rows.values[t]):
            error = rows.values[t] - state.level
            variance = state.level_variance + noise.white
            nats += _student(error, rows.spreads[t] * math.sqrt(variance), rows.freedom)
            state = updated(state, error, variance)
    return nats


@inner
def _shifted(state: PilotState, value: float, noise: PilotNoise) -> PilotState:
    return PilotState(value, state.slope, noise.white, 0.0, state.slope_variance)


@inner
def _student(error: float, spread: float, freedom: float) -> float:
    constant = math.lgamma(freedom / 2) - math.lgamma((freedom + 1) / 2)
    tail = (freedom + 1) / 2 * math.log1p((error / spread) ** 2 / freedom)
    return constant + math.log(spread * math.sqrt(freedom * math.pi)) + tail
