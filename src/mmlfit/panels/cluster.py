"""Workers on a Dask cluster."""

import pickle
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import mmlfit

CONNECT_SECONDS = 10  # A scheduler that is up answers at once,
WORKER_SECONDS = 60  # but its workers may still be starting.
_QUEUED_A_THREAD, _LEAST_QUEUED = 4, 16  # Generous, so that workers which join later find work.
_MISSING = (ImportError, AttributeError)  # What unpickling raises for a module, or a name in it.


class Cluster:
    """A Dask cluster, given by its scheduler's address, a cluster object or a client."""

    def __init__(self, scheduler: Any) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise ValueError("a scheduler needs Dask: pip install 'mmlfit[dask]'") from None
        with ExitStack() as stack:
            client = scheduler
            try:
                if not isinstance(scheduler, Client):
                    client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
                    stack.enter_context(client)
                client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except OSError as error:
                raise ConnectionError(f"no Dask workers answer at {scheduler} ({error})") from None
            for worker, said in client.run(pickle.loads, _parcel(tuple), on_error="return").items():
                if isinstance(said, _MISSING):
                    raise _unfit(f"the Dask worker at {worker}", said)
            self.count = max(sum(client.nthreads().values()), 1)
            self.capacity = max(_QUEUED_A_THREAD * self.count, _LEAST_QUEUED)
            self._client, self._running = client, set[Any]()
            self._stack = stack.pop_all()

    def submit(self, task: Callable[[], Any]) -> Future[Any]:
        # Dask's own executor fails if a worker dies between finishing a task and handing it over.
        answer: Future[Any] = Future()

        def relay(remote: Any) -> None:
            try:
                answer.set_result(remote.result())
            except _MISSING as error:  # From a worker that joined later.
                answer.set_exception(_unfit("a Dask worker", error))
            except BaseException as error:
                answer.set_exception(error)
            self._running.discard(remote)

        remote = self._client.submit(pickle.loads, _parcel(task), key=f"mmlfit-{uuid4().hex}")
        self._running.add(remote)
        remote.add_done_callback(relay)
        return answer

    def was_lost(self, future: Future[Any]) -> bool:
        """Dask itself reruns a dead worker's tasks, and gives up on one that keeps killing."""
        from distributed import KilledWorker

        if isinstance(future.exception(), CancelledError):
            raise ConnectionError("the connection to the Dask scheduler was lost")
        return isinstance(future.exception(), KilledWorker)

    def close(self) -> None:
        with self._stack:
            if self._running and self._client.status == "running":
                self._client.cancel(list(self._running))


def _parcel(task: Callable[[], Any]) -> bytes:
    """Bytes that run a task when they are unpickled.

    Dask waits for ever on a task that a worker cannot unpickle. These bytes are unpickled inside
    the task, where a missing module is an ordinary error.
    """
    import cloudpickle

    return pickle.dumps(_Parcel(mmlfit.__version__, cloudpickle.dumps(task)))


@dataclass(frozen=True)
class _Parcel:
    version: str
    task: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _open_parcel, (self.version, self.task)


def _open_parcel(version: str, task: bytes) -> Any:
    if version != mmlfit.__version__:
        raise ImportError(f"it has mmlfit {mmlfit.__version__}")
    return pickle.loads(task)()


def _unfit(worker: str, error: BaseException) -> ValueError:
    advice = f"install mmlfit {mmlfit.__version__} on every worker"
    return ValueError(f"{worker} cannot run the job ({error}): {advice}")
