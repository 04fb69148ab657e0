"""The sum over all placings of the cuts, ``ln E_prior exp(-b L)``, by a forward recursion."""

from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray, IntArray
from mmlfit.core.compiled import compiled, inner
from mmlfit.core.extremes import LOG_ZERO
from mmlfit.kernels.cutpoints.moments import FIELDS, NOTHING, extend, load, store, summarise
from mmlfit.kernels.cutpoints.segments import log_weight, prior_row
from mmlfit.kernels.cutpoints.track import Track

# A term this many nats below the largest adds nothing to a sum.
_NEGLIGIBLE = 22


class Chain(NamedTuple):
    """The places that each cut may take, as stages between the track's two ends.

    Stage m is ``members[offsets[m]:offsets[m + 1]]``: indices of ``places``, each with a
    ``log_mass``. ``anchors[m]`` is the index of its stated place. ``linked[m]`` says whether it
    is summed jointly with the next stage, and ``error`` what these shortcuts may cost.
    """

    track: Track
    places: IntArray
    table: FloatArray
    members: IntArray
    offsets: IntArray
    log_mass: FloatArray
    anchors: IntArray
    linked: BoolArray
    error: float

    @property
    def links(self) -> int:
        """The number of segments that one sum weighs."""
        sizes = self.offsets[1:] - self.offsets[:-1]
        pairs = np.where(self.linked, sizes[:-1] * sizes[1:], sizes[:-1] + sizes[1:])
        return int(pairs.sum()) * len(self.track.prior)

    def stage(self, m: int) -> tuple[IntArray, FloatArray]:
        """The places of a stage, and their masses."""
        rows = slice(self.offsets[m], self.offsets[m + 1])
        return self.places[self.members[rows]], self.log_mass[rows]

    def on(self, track: Track) -> "Chain":
        """The same places, on a track with other values."""
        return self._replace(track=track, table=summarise(track, self.places))

    def held(self) -> "Chain":
        """Every cut at its stated place alone."""
        offsets, log_mass = np.arange(len(self.anchors) + 1), np.zeros(len(self.anchors))
        stages = self.anchors, offsets, log_mass, self.anchors, np.ones_like(self.linked)
        return Chain(self.track, self.places, self.table, *stages, 0.0)

    def log_sum(self, b: Any, move_cost: float = 0.0) -> Any:
        """The sum at each real or complex b. Each cut off its stated place adds a cost to L."""
        if not b[0].imag:
            return _forward(self, float(move_cost), b)
        return _forward(self, float(move_cost), np.append(b[0].real, b))[1:]


@compiled
def _forward(chain: Chain, move_cost: float, b: Any) -> Any:
    members, offsets, anchors = chain.members, chain.offsets, chain.anchors
    sums = np.zeros((len(members), len(b)), b.dtype)
    through, stated = np.zeros((1, len(b)), b.dtype), np.zeros((1, len(b)), b.dtype)
    for m in range(len(anchors) - 1):
        here, there = members[offsets[m] : offsets[m + 1]], members[offsets[m + 1] : offsets[m + 2]]
        before, after = sums[offsets[m] : offsets[m + 1]], sums[offsets[m + 1] : offsets[m + 2]]
        if chain.linked[m]:
            _step(chain, here, before, there, after, b)
        else:
            # Far apart, w(s, t) = w(s, next anchor) w(anchor, t) / w(anchor, next anchor).
            anchor, following = anchors[m : m + 1], anchors[m + 1 : m + 2]
            _step(chain, here, before, following, through, b)
            _step(chain, anchor, sums[:1], following, stated, b)
            for j in range(len(b)):
                through[0, j] -= stated[0, j]
            _step(chain, anchor, through, there, after, b)
        for i in range(len(there)):
            moved = move_cost if there[i] != anchors[m + 1] else 0.0
            for j in range(len(b)):
                after[i, j] += chain.log_mass[offsets[m + 1] + i] - b[j] * moved
    return sums[-1]


@inner
def _step(chain: Chain, starts: IntArray, before: Any, ends: IntArray, after: Any, b: Any) -> None:
    """``after[t] = ln sum over s of exp(before[s] + weight of the segment from s to t)``."""
    track, places, table = chain.track, chain.places, chain.table
    kind, priors, columns = track.kind, track.prior, len(track.prior)
    running, terms = np.empty((len(starts), 1, columns, FIELDS)), np.empty(len(starts), b.dtype)
    live, piece, heavy = 0, starts[0], np.empty(len(starts), np.bool_)
    for e in range(len(ends)):
        while piece < ends[e]:
            if live < len(starts) and starts[live] == piece:
                for c in range(columns):
                    store(running, live, 0, c, NOTHING)
                live += 1
            for s in range(live):
                for c in range(columns):
                    store(running, s, 0, c, extend(load(running, s, 0, c), table, piece, 0, c))
            piece += 1
        usable = live
        while usable and places[ends[e]] - places[starts[usable - 1]] < track.min_size:
            usable -= 1
        for j in range(len(b)):
            top = b[j] * 0 + LOG_ZERO
            # No term is larger than at the real part of its b, so a negligible one stays so.
            sifted = j > 0 and usable > 1 and b[j].real == b[0]
            for s in range(usable):
                if sifted and not heavy[s]:
                    terms[s] = LOG_ZERO
                    continue
                terms[s] = before[s, j]
                for c in range(columns):
                    terms[s] += log_weight(kind, prior_row(priors, c), load(running, s, 0, c), b[j])
                if terms[s].real > top.real:
                    top = terms[s]
            if usable > 1:
                total = b[j] * 0
                for s in range(usable):
                    counts = terms[s].real > top.real - _NEGLIGIBLE
                    heavy[s] = heavy[s] if j else counts
                    total += np.exp(terms[s] - top) if counts else 0.0
                top += np.log(total) if top.real > LOG_ZERO / 2 else 0.0
            after[e, j] = top
