"""Cover and F1 on the Turing Change Point Dataset (van den Burg and Williams, 2020).

Usage: python benchmarks/changes_tcpd.py FOLDER, which holds NAME.json and annotations.json.
"""

import json
import sys
from itertools import pairwise
from pathlib import Path

from timing import print_table, timed  # isort: skip

import numpy as np
from changes_peers import PEERS, automatic, outline, standardised


def cover(marked, found, n):
    detected = list(pairwise([0, *found, n]))
    total = 0.0
    for start, end in pairwise([0, *marked, n]):
        overlaps = [
            (min(end, b) - max(start, a)) / (max(end, b) - min(start, a)) for a, b in detected
        ]
        total += (end - start) * max(overlaps)
    return total / n


def hits(marked, found):
    unused = {0, *found}
    for point in sorted({0, *marked}):
        near = [cut for cut in unused if abs(cut - point) <= 5]
        if near:
            unused.remove(min(near, key=lambda cut: (abs(cut - point), cut)))
    return len({0, *found}) - len(unused)


def f1(annotators, found):
    precision = hits(set().union(*annotators), found) / len({0, *found})
    recall = np.mean([hits(marked, found) / len({0, *marked}) for marked in annotators])
    return 2 * precision * recall / (precision + recall)


def load(folder):
    annotations = json.loads((folder / "annotations.json").read_text())
    for name, marks in annotations.items():
        if (path := folder / f"{name}.json").exists():
            columns = [column["raw"] for column in json.loads(path.read_text())["series"]]
            yield name, np.array(columns, dtype=float).T, list(marks.values())


def scores(found, annotators, n):
    found = sorted({int(cut) for cut in found if 0 < cut < n})
    covers = [cover(sorted(set(marked) - {0}), found, n) for marked in annotators]
    return np.mean(covers), f1(annotators, found)


def main(folder):
    series = list(load(folder))
    methods = {
        "mmlfit": automatic,
        "mmlfit, outline_": outline,
        **PEERS,
        "no change at all": lambda y: [],
    }
    del methods["skchange FPOP"]  # It takes one column only, and finds the same cuts as PELT.
    rows = []
    for name, method in methods.items():
        results = []
        for _, y, annotators in series:
            found, seconds = timed(method, y if "mmlfit" in name else standardised(y), repeats=2)
            results.append([*scores(found, annotators, len(y)), 1000 * seconds])
        rows.append([name, *np.mean(results, axis=0).round(3).tolist()])
    print_table([f"{len(series)} series", "Cover", "F1", "ms a series"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
