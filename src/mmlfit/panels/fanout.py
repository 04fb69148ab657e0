"""Run one function on many items: in this process, on all cores, or on a Dask cluster."""

import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from mmlfit.core.arrays import as_count
from mmlfit.core.progress import no_progress, progress
from mmlfit.panels.cluster import Cluster
from mmlfit.panels.workers import Workers, start_cores

SHARING_SECONDS = 2.0
"""Seconds of work left before it pays to start processes, each of which must import the library."""

BATCH_SECONDS = 0.15  # Long beside the cost of sending a batch, and short beside a whole job.
LARGEST_BATCH = 200  # A dead worker's batch is run again one item at a time.
_BATCHES_A_WORKER = 8  # On a cluster, where no item has been timed, to even out the load.
_TIMING_SECONDS = 0.05  # Less work than this is too noisy a guide to the rest.
_WAKE_SECONDS = 0.5  # A wait with no end would not notice Ctrl-C on every system.

Answers = Generator[tuple[int, Any], None, None]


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
    n_jobs = None if n_jobs in (None, -1) else as_count(n_jobs, "the number of jobs")
    job = _Job(function, items, deque(range(len(items))))
    answers = job.on_this_machine(n_jobs) if scheduler is None else job.on_cluster(scheduler)
    results: list[Any] = [None] * len(items)
    with progress(description, len(items)) as advance, closing(answers):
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


@dataclass(frozen=True)
class _Job:
    """Each method yields items' indices and results, and takes them from ``waiting``."""

    function: Callable[[Any], Any]
    items: Sequence[Any]
    waiting: deque[int]

    def on_this_machine(self, n_jobs: int | None) -> Answers:
        """Start alone, which fills the compiler's cache and shows what an item costs."""
        spent = slowest = each = 0.0
        while self.waiting and each * len(self.waiting) < SHARING_SECONDS:
            start = time.perf_counter()
            index, result = self._next_here()
            took = time.perf_counter() - start
            yield index, result
            # The slowest item is not counted: it probably loaded or compiled code.
            spent, slowest = spent + took, max(slowest, took)
            each = (spent - slowest) / index if spent - slowest > _TIMING_SECONDS else 0.0
        useful = min(len(self.waiting) - 1, int(2 * each * len(self.waiting) / SHARING_SECONDS))
        if workers := start_cores(useful, n_jobs):
            with closing(workers):
                yield from self._share(workers, int(BATCH_SECONDS / each), take_part=True)
        while self.waiting:
            yield self._next_here()

    def on_cluster(self, scheduler: Any) -> Answers:
        with closing(Cluster(scheduler)) as workers:
            size = len(self.items) // (_BATCHES_A_WORKER * workers.count)
            yield from self._share(workers, size, take_part=False)

    def _share(self, workers: Workers, size: int, take_part: bool) -> Answers:
        """Keep the workers supplied with batches and, if ``take_part``, work here in between."""
        running: dict[Future[list[Any]], list[int]] = {}
        lost: list[int] = []
        while self.waiting or running:
            while len(running) < workers.capacity:
                # Batches shrink towards the end, and some items stay here, so all finish together.
                if len(self.waiting) <= take_part * (len(running) // workers.count):
                    break
                count = min(size, LARGEST_BATCH, len(self.waiting) // (2 * workers.capacity))
                batch = [self.waiting.popleft() for _ in range(max(count, 1))]
                running[self._submit(workers, batch)] = batch
            if take_part and self.waiting:
                yield self._next_here()
            else:
                wait(running, timeout=_WAKE_SECONDS, return_when=FIRST_COMPLETED)
            for future in [future for future in running if future.done()]:
                batch = running.pop(future)
                if workers.was_lost(future):
                    lost += batch
                else:
                    yield from zip(batch, future.result(), strict=True)
        # One at a time, so that an item which kills its worker takes no other with it.
        for index in lost:
            future = self._submit(workers, [index])
            died = workers.was_lost(future)
            yield index, Failure("its worker process died") if died else future.result()[0]

    def _next_here(self) -> tuple[int, Any]:
        index = self.waiting.popleft()
        return index, _attempt(self.function, self.items[index])

    def _submit(self, workers: Workers, batch: list[int]) -> Future[list[Any]]:
        items = [self.items[index] for index in batch]
        return workers.submit(partial(_attempt_all, self.function, items))
