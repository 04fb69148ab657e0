"""One function applied to each series of a panel."""

from collections.abc import Callable
from typing import Any

from mmlfit.panels.fanout import Failure, fan_out
from mmlfit.tables.panel import Outcome, Panel, PanelSeries


def apply_to_each(
    panel: Panel,
    function: Callable[[Any], Any],
    description: str,
    n_jobs: int | None = None,
    scheduler: Any = None,
    prepare: Callable[[PanelSeries], Any] = lambda series: series,
) -> Outcome:
    """Run a function on every series. ValueError is raised only if it fails on them all.

    ``prepare`` runs here rather than on a worker, and can add to what a series takes along.
    """
    usable = [index for index in range(len(panel)) if index not in panel.faults]
    items = [prepare(panel[index]) for index in usable]
    returned = fan_out(function, items, description, n_jobs, scheduler)
    answers = dict(zip(usable, returned, strict=True))
    reasons = {i: answer.reason for i, answer in answers.items() if isinstance(answer, Failure)}
    failures = {panel.ids[i]: why for i, why in sorted({**panel.faults, **reasons}.items())}
    results = {index: answer for index, answer in answers.items() if index not in reasons}
    if not results:
        id, reason = next(iter(failures.items()))
        every = f"all {len(panel):,} series failed; " * (len(panel) > 1)
        shared = id is None or (every and len(set(failures.values())) == 1)
        raise ValueError(every + (reason if shared else f"series {id!r}: {reason}"))
    return Outcome(results, failures)
