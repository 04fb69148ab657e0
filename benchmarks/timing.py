"""What every benchmark shares. Import it first: it holds the libraries to one thread."""

import os
import time
from itertools import chain

for variable in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"):
    os.environ.setdefault(f"{variable}_NUM_THREADS", "1")


def timed(function, *args, repeats=1, **kwargs):
    """Return a call's result, and its least CPU time in seconds over the repeats."""
    best = float("inf")
    for _ in range(repeats):
        start = time.process_time()
        result = function(*args, **kwargs)
        best = min(best, time.process_time() - start)
    return result, best


def print_table(header, rows):
    """Print a Markdown table, ready for the docs."""
    for row in chain([header, ["---"] * len(header)], rows):
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
