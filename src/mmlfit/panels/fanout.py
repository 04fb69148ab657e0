"""Run one function on many items: in this process, on all cores, or on a Dask cluster."""

import multiprocessing
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from mmlfit.core.arrays import as_count
from mmlfit.core.progress import no_progress, progress
from mmlfit.panels.workers import Cluster, Cores, Workers, count_cores

WORTH_SHARING = 2.0
"""Seconds of work left before it pays to start processes, each of which must import the library."""

BATCH_SECONDS = 0.15
LARGEST_BATCH = 200

Answers = Iterator[tuple[int, Any]]


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of an item that failed."""

    reason: str


def fan_out(
    function: Callable[[Any], Any],
    items: Sequence[Any],
    description: str,
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> list[Any]:
    """Return ``function(item)``, or a `Failure`, for each item in order."""
    if n_jobs not in (None, -1):
        n_jobs = as_count(n_jobs, "the number of jobs")
    if scheduler is None:
        answers = _on_this_machine(function, items, n_jobs)
    else:
        answers = _on_cluster(function, items, scheduler)
    results: list[Any] = [None] * len(items)
    with progress(description, len(items)) as advance, closing(answers):  # type: ignore[type-var]
        for index, result in answers:
            results[index] = result
            advance()
    return results


def _attempt(function: Callable[[Any], Any], item: Any) -> Any:
    try:
        return function(item)
    except Exception as error:
        return Failure(str(error) if isinstance(error, ValueError) else repr(error))


def _attempt_all(function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    with no_progress():
        return [_attempt(function, item) for item in items]


def _on_this_machine(
    function: Callable[[Any], Any], items: Sequence[Any], n_jobs: int | None
) -> Answers:
    """Start alone. That fills the compiler's cache for the others, and shows what an item costs."""
    alone = n_jobs == 1 or multiprocessing.current_process().daemon
    spent = slowest = 0.0
    for index, item in enumerate(items):
        start = time.perf_counter()
        result = _attempt(function, item)
        took = time.perf_counter() - start
        yield index, result
        # The slowest item is not counted: it probably loaded or compiled code.
        spent, slowest = spent + took, max(slowest, took)
        each, left = (spent - slowest) / max(index, 1), len(items) - index - 1
        if alone or spent - slowest < 0.05 or left < 2 or each * left < WORTH_SHARING:
            continue
        cores = count_cores() if n_jobs in (None, -1) else n_jobs
        helpers = min(cores - 1, left - 1, int(2 * each * left / WORTH_SHARING))
        if helpers:
            size = max(1, min(int(BATCH_SECONDS / each), LARGEST_BATCH))
            with closing(Cores(helpers)) as workers:
                yield from _share(
                    function, items, deque(range(index + 1, len(items))), workers, size, True
                )
            return
        alone = True


def _on_cluster(function: Callable[[Any], Any], items: Sequence[Any], scheduler: Any) -> Answers:
    with closing(Cluster(scheduler)) as workers:
        size = max(1, min(len(items) // (8 * workers.count), LARGEST_BATCH))
        yield from _share(function, items, deque(range(len(items))), workers, size, False)


def _share(
    function: Callable[[Any], Any],
    items: Sequence[Any],
    waiting: deque[int],
    workers: Workers,
    size: int,
    take_part: bool,
) -> Answers:
    """Keep the workers supplied with batches and, if ``take_part``, work here in between."""
    running: dict[Future[list[Any]], list[int]] = {}
    lost: list[int] = []
    while waiting or running:
        while len(waiting) > take_part and len(running) < workers.capacity:
            # Batches shrink towards the end, so that all finish together.
            count = max(1, min(size, len(waiting) // (2 * workers.capacity)))
            batch = [waiting.popleft() for _ in range(count)]
            running[workers.submit(partial(_attempt_all, function, [items[i] for i in batch]))] = (
                batch
            )
        if take_part and waiting:
            index = waiting.popleft()
            yield index, _attempt(function, items[index])
        else:
            wait(running, timeout=0.5, return_when=FIRST_COMPLETED)
        for future in [future for future in running if future.done()]:
            batch = running.pop(future)
            if workers.was_lost(future):
                lost += batch
            else:
                yield from zip(batch, future.result(), strict=True)
    # One at a time, so that an item which kills its worker takes no other with it.
    for index in lost:
        future = workers.submit(partial(_attempt_all, function, [items[index]]))
        died = workers.was_lost(future)
        yield index, Failure("its worker process died") if died else future.result()[0]
