"""What a pool of workers offers, and one of processes on this machine."""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any, Protocol

IDLE_SECONDS = 60
"""A local worker leaves after this long with no work, and so cannot outlive a killed parent."""

_QUEUED_A_CORE = 3  # A worker must not run dry while this process is busy with an item of its own.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


class Workers(Protocol):
    count: int
    capacity: int
    """How many tasks to keep under way."""

    def submit(self, task: Callable[[], Any]) -> Future[Any]: ...

    def was_lost(self, future: Future[Any]) -> bool:
        """Wait for a task, and say whether its worker died."""

    def close(self) -> None: ...


def start_cores(useful: int, n_jobs: int | None) -> Workers | None:
    """Start up to ``useful`` processes beside this one, if there are cores and it is allowed."""
    if useful < 1 or n_jobs == 1 or multiprocessing.current_process().daemon:
        return None
    from joblib import cpu_count  # It knows a container's limits.

    count = min(useful, (n_jobs or cpu_count()) - 1)
    with suppress(OSError, NotImplementedError):  # Some hosts have no semaphores.
        return Cores(count) if count else None
    return None


class Cores:
    """Processes from loky, which never import the user's script again and so need no guard."""

    def __init__(self, count: int) -> None:
        from threadpoolctl import threadpool_limits

        self.count = count
        self.capacity = _QUEUED_A_CORE * count
        self._pool = self._start()
        self._limits = threadpool_limits(1)

    def submit(self, task: Callable[[], Any]) -> Future[Any]:
        with _interrupts_held():
            try:
                return self._pool.submit(task)
            except BrokenExecutor:
                self._pool.shutdown(kill_workers=True)
                self._pool = self._start()
                return self._pool.submit(task)

    def was_lost(self, future: Future[Any]) -> bool:
        return isinstance(future.exception(), BrokenExecutor)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)
        self._limits.restore_original_limits()

    def _start(self) -> Any:
        from joblib.externals.loky import ProcessPoolExecutor

        return ProcessPoolExecutor(self.count, timeout=IDLE_SECONDS, env=_ONE_THREAD)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Processes started here never see Ctrl-C. It is for their parent, which then stops them."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # If it started later, it would lift the block.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
