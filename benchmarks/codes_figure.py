"""Draw docs/codes.png, every code's length for 100 coin tosses, and print their means.

python benchmarks/codes_figure.py
"""

import io
import math
from pathlib import Path

from timing import print_table

# isort: split
import numpy as np
from PIL import Image

import mmlfit
from mmlfit.inference.random_code import inspect_message
from mmlfit.models import Bernoulli
from mmlfit.plots.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, label, new_figure

N, SEEDS = 100, 100
MODEL = Bernoulli()
STYLES = {
    "Strict MML": {"color": GREY, "linewidth": 1},
    "MML87": {"color": ORANGE, "linewidth": 3.5},
    "MMLD": {"color": GREEN},
    "MML08": {"color": BLUE, "linestyle": (0, (4, 3))},
    "one-part code": {"color": INK, "linewidth": 1},
    "real: index and data": {"color": RED, "marker": ".", "linestyle": ""},
    "real: in whole bytes": {"color": PURPLE, "marker": ".", "linestyle": ""},
}


def lengths(ones, strict):
    """In the order of STYLES."""
    y = np.arange(N) < ones
    fitted = [mmlfit.fit(MODEL, y, name).codelength for name in ("mml87", "mmld", "mml08")]
    messages = [mmlfit.encode(MODEL, y, seed) for seed in range(ones * SEEDS, (ones + 1) * SEEDS)]
    # The body lies between 3 bytes of header and 2 of CRC. An empty one has 33 bits.
    bits = np.mean([int.from_bytes(m[3:-2], "little").bit_length() - 33 for m in messages])
    payload = np.mean([inspect_message(message).payload_bytes for message in messages])
    real = math.log(2) * np.array([bits, 8 * payload])
    return [strict.length(y), *(each.total for each in fitted), fitted[0].one_part, *real]


def draw(excess):
    figure, (left, right) = new_figure(1, 2, (9.5, 4.2))
    for (name, style), values in zip(STYLES.items(), excess.T, strict=True):
        right.plot(values, label=name, **style)
        if not name.startswith("real"):
            left.plot(values, **style)
    label(left, "Strict MML and the formulas", "ones in 100 tosses", "nats above the one-part code")
    label(right, f"With real messages, each the mean of {SEEDS} seeds", "ones in 100 tosses")
    figure.legend(loc="outside lower center", ncols=7, frameon=False, fontsize=9, columnspacing=1.2)
    image = io.BytesIO()
    figure.savefig(image, dpi=110)
    small = Image.open(image).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    small.save(Path(__file__).parents[1] / "docs" / "codes.png", optimize=True)


if __name__ == "__main__":
    code = mmlfit.strict_mml(MODEL, N)
    table = np.array([lengths(ones, code) for ones in range(N + 1)])
    excess = table - table[:, [4]]
    draw(excess)
    # Under the uniform prior every number of ones is equally likely.
    rows = zip(STYLES, table.mean(axis=0), excess.mean(axis=0), strict=True)
    rows = [(name, f"{mean:.3f}", f"{above:.3f}") for name, mean, above in rows]
    print_table(["code", "expected length, nats", "above the one-part code"], rows)
