"""Time every public function, estimator and command, with its peak memory and a peer.

    python benchmarks/survey.py [NAME ...] [--limit SECONDS] [--first]

Each side of each case runs in a process of its own, on one thread, under a cap on memory and time.
Functions are timed warm, in CPU seconds; commands by the clock, from start to exit. ``--first``
also times each command with nothing compiled yet.
"""

from timing import cpu_time, print_table, timed  # isort: skip

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import survey_peers
from survey_cases import CASES, COMMANDS

MEMORY_CAP = 8 << 30


def measure(name, side, limit):
    """In the child: print each size's time and the peak so far, until the time runs out."""
    case = CASES[name]
    method = dict(case.peers, ours=case.ours)[side]

    def prepared(size):
        data = case.make(size)
        return method(data) if case.fitted else partial(method, data)

    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    prepared(case.sizes[0])()
    for size in case.sizes:
        resource.setrlimit(resource.RLIMIT_CPU, (-1, -1))
        call = prepared(size)
        if side != "ours":
            resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 1 + limit, -1))
        seconds = timed(call)[1]
        # A first call of a size may still compile, and a short one is below the clock's grain.
        if side == "ours" or seconds < 1:
            seconds = mean_time(call)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(json.dumps([seconds, peak]), flush=True)


def mean_time(call):
    start, calls = cpu_time(), 0
    while cpu_time() - start < 0.3:
        call()
        calls += 1
    return (cpu_time() - start) / calls


def run_side(name, side, limit):
    command = [sys.executable, __file__, name, "--side", side, "--limit", str(limit)]
    child = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=side == "ours")
    if child.returncode > 0:
        raise RuntimeError(f"{side} failed on {name}")
    results = [json.loads(line) for line in child.stdout.splitlines() if line.startswith("[")]
    return results + [None] * (3 - len(results))


def function_row(name, limit):
    case, ours = CASES[name], run_side(name, "ours", limit)

    def gains(peer):
        return joined(
            ratio(other[0] / own) if other else f"> {ratio(limit / own)}"
            for (own, _), other in zip(ours, run_side(name, peer, limit), strict=True)
        )

    times = joined(
        f"{1000 * seconds:.3g}" if seconds < 1 else f"{1000 * seconds:,.0f}" for seconds, _ in ours
    )
    against = "; ".join(f"{peer}: {gains(peer)}" for peer, _ in case.peers)
    return [name, joined(f"{n:,}" for n in case.sizes), times, ours[-1][1], against or "no peer"]


def run_python(arguments, **environment):
    start = time.perf_counter()
    command, quiet = [sys.executable, *arguments], subprocess.DEVNULL
    child = subprocess.Popen(command, stdout=quiet, stderr=quiet, env=os.environ | environment)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss >> 10


def command_row(name, first):
    (sizes, make, flags, peer), results, gains = COMMANDS[name], [], []
    ours, theirs = ["-m", "mmlfit", name], [survey_peers.__file__, name]
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            make(size).to_csv(path := Path(folder, f"{size}.csv"), index=False)
            results.append(min(run_python([*ours, path, *flags]) for _ in range(2)))
            gains.append(min(run_python([*theirs, path])[0] for _ in range(2)) / results[-1][0])
        small = [*ours, Path(folder, f"{sizes[0]}.csv"), *flags]
        cold = f"{run_python(small, NUMBA_CACHE_DIR=folder)[0]:.1f}" if first else "not run"
    times = joined(f"{seconds:.1f}" for seconds, _ in results)
    against = f"{peer}: {joined(map(ratio, gains))}"
    return [f"mmlfit {name}", joined(f"{n:,}" for n in sizes), times, results[-1][1], against, cold]


def ratio(gain):
    return f"{gain:.2g}" if gain < 10 else f"{gain:.0f}"


def joined(cells):
    return " / ".join(cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help='cases, or "commands"; by default all')
    parser.add_argument("--limit", type=int, default=30, help="CPU seconds for a peer at one size")
    parser.add_argument("--first", action="store_true")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    names = arguments.names or [*CASES, "commands"]
    if arguments.side:
        sys.exit(measure(names[0], arguments.side, arguments.limit))
    if functions := [name for name in names if name != "commands"]:
        header = ["Call", "Sizes", "ms", "Peak MB", "Times as fast as the peer"]
        print_table(header, (function_row(name, arguments.limit) for name in functions))
    if "commands" in names:
        header = [
            "Command",
            "Rows",
            "Seconds",
            "Peak MB",
            "Times as fast as the peer",
            "First run, seconds",
        ]
        print_table(header, (command_row(name, arguments.first) for name in COMMANDS))
