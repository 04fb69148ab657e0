"""What users are told of independent segments."""

from typing import TYPE_CHECKING

import numpy as np

from mmlfit.changes.pieces import SIDES, Pieces
from mmlfit.changes.segmentation import Segmentation
from mmlfit.core.extremes import TINY
from mmlfit.kernels.cutpoints.moments import Moments
from mmlfit.kernels.cutpoints.windows import find_windows

if TYPE_CHECKING:
    from mmlfit.changes.descent import ScreenedFit
    from mmlfit.changes.fits import CutFit


def independent_segmentation(found: "ScreenedFit") -> Segmentation:
    fit, even = found.fit, found.fit.even_track()
    places = find_windows(even, fit.cuts, move=False) if even else found.windows
    k = max(len(fit.cuts), 1)
    price = found.code.price(k) - found.code.relief(k) + fit.restart
    savings = fit.family.segments.evidence(fit, found.windows.evidence) - price
    params = {name: one for part in fit.family.parts for name, one in part.parameters(fit).items()}
    pieces = _pieces(fit)
    for part in fit.family.parts:
        pieces = part.described(fit, pieces)
    return Segmentation.of(found, pieces, places.low, places.high, savings, params)


def _pieces(fit: "CutFit") -> Pieces:
    segments, data = fit.family.segments, fit.data
    seen = segments.summary(fit)
    sloped = bool(fit.track.time.size or seen.leverage.any())
    times = data.time[fit.bounds[:-1], None] if sloped else np.zeros((len(seen.mean), 1))
    firsts = np.stack(
        [seen.mean + seen.slope * (times - seen.time), seen.slope * data.pace], axis=2
    )
    sd = np.sqrt(np.maximum(seen.squares, 0) / np.maximum(seen.rows - segments.size, 1))
    # Whitened rows say how sure each side is of its line at the cut.
    told = Moments.of(fit.table) if fit.track.order else seen
    variance = told.squares.sum(axis=0) / np.maximum(told.rows.sum(axis=0), 1) + data.jitter
    shifts, covariance = np.zeros(()), np.zeros(())
    for sign, side in zip((-1, 1), SIDES, strict=True):
        away = times[1:] - told.time[side]
        lever = np.stack([away, np.full_like(away, data.pace)], axis=2)
        shift = lever * told.slope[side, :, None]
        shift[..., 0] += told.mean[side]
        spread = lever[..., None] * lever[:, :, None] / (told.leverage[side, :, None, None] + TINY)
        spread = spread if sloped else np.zeros_like(spread)
        spread[..., 0, 0] += 1 / (told.weight[side] + TINY)
        shifts, covariance = shifts + sign * shift, covariance + spread * variance[:, None, None]
    respread = np.full(len(fit.cuts), segments.varies_noise)
    return Pieces(fit.bounds, firsts, shifts, covariance, seen.rows, sd, sd, respread, sloped)
