"""What every benchmark shares. Import it first: it holds the libraries to one thread."""

import os
import resource
import time
from itertools import chain

for variable in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"):
    os.environ.setdefault(f"{variable}_NUM_THREADS", "1")


def cpu_time():
    """Of this process, and of the programs that it has run to their end."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(function, *args, repeats=1, **kwargs):
    """Return a call's result, and its least CPU time in seconds over the repeats."""
    best = float("inf")
    for _ in range(repeats):
        start = cpu_time()
        result = function(*args, **kwargs)
        best = min(best, cpu_time() - start)
    return result, best


def print_table(header, rows):
    """Print a Markdown table, ready for the docs."""
    for row in chain([header, ["---"] * len(header)], rows):
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
