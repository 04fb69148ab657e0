# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["adelie", "mmlfit"]
#
# [tool.uv.sources]
# mmlfit = { path = "..", editable = true }
# ///
"""LassoMML against adelie's cross-validated lasso, which needs NumPy 1 and so its own environment.

uv run --script benchmarks/regression_adelie.py
"""

import timing  # isort: skip
import adelie
import numpy as np
import regression_cases as cases

from mmlfit import LassoMML


def cross_validated(X, y):
    family = adelie.glm.gaussian(y)
    folds = adelie.cv_grpnet(X, family, seed=0, progress_bar=False)
    return folds.fit(X, family, progress_bar=False)


def row(n, p, truth):
    X, y, *_ = cases.linear(n, p, truth, "strong", 0)
    _, ours = timing.timed(LassoMML().fit, X, y, repeats=5)
    _, theirs = timing.timed(cross_validated, np.asfortranarray(X), y, repeats=3)
    return (
        f"{n} x {p}, {truth}",
        f"{theirs / ours:.1f}x",
        f"{1e3 * ours:.1f}",
        f"{1e3 * theirs:.1f}",
    )


if __name__ == "__main__":
    rows = [row(n, p, truth) for n, p in cases.SIZES for truth in ("sparse", "dense")]
    timing.print_table(["milliseconds", "adelie / LassoMML", "LassoMML", "adelie"], rows)
