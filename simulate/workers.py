"""Runs tasks in this process, in local processes, or on a dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

import joblib
from joblib.externals import loky

_CORES_EACH = 2  # one process keeps two cores busy: its emulators have threads of their own
_CONNECT_SECONDS = 10
_shared: Any = None  # in a local worker


class Workers:
    """A context in which tasks get `shared`, which travels to each worker once."""

    def __init__(
        self, shared: Any, workers: int | None = None, cluster: str | None = None, *, tasks: int
    ) -> None:
        if workers is not None and (workers < 1 or cluster):
            raise ValueError("workers must be 1 or more, and is not for use with a cluster")
        self._shared, self._cluster = shared, cluster
        self._count = min(workers or max(1, joblib.cpu_count() // _CORES_EACH), max(tasks, 1))
        self.inline = not cluster and self._count == 1
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        if self._cluster:
            self._connect(self._cluster)
        elif not self.inline:
            threads = {"OMP_NUM_THREADS": str(max(1, joblib.cpu_count() // self._count))}
            self._pool = loky.ProcessPoolExecutor(
                self._count, initializer=_remember, initargs=(self._shared,), env=threads
            )
            self._exit.callback(self._pool.shutdown, kill_workers=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def _connect(self, address: str) -> None:
        try:
            import distributed
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                "a cluster needs dask: install Ranvier's extra 'cluster'"
            ) from error
        try:
            client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ConnectionError(
                f"no dask scheduler answers at {address}; check the address"
            ) from error
        self._pool = client
        self._exit.callback(client.close)
        # As a task rather than scattered, so that the scheduler can send it again if workers die.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._handle = client.submit(_Box, self._shared, pure=False)

    def map(
        self, task: Callable[..., Any], arguments: Sequence[tuple]
    ) -> Iterator[tuple[int, Any]]:
        """Yield `(k, task(shared, *arguments[k]))` for every k, as each one ends."""
        if self.inline:
            yield from ((k, task(self._shared, *given)) for k, given in enumerate(arguments))
            return
        if self._cluster:
            import distributed

            ending: Any = partial(distributed.as_completed, loop=self._pool.loop)
            jobs = [
                self._pool.submit(_boxed, self._handle, task, given, pure=False)
                for given in arguments
            ]
        else:
            jobs, ending = (
                [self._pool.submit(_local, task, given) for given in arguments],
                as_completed,
            )
        numbers = {job: k for k, job in enumerate(jobs)}
        for job in ending(jobs):
            yield numbers[job], job.result()


class _Box:
    def __init__(self, content: Any) -> None:
        self.content = content


def _boxed(box: _Box, task: Callable[..., Any], arguments: tuple) -> Any:
    return task(box.content, *arguments)


def _remember(shared: Any) -> None:
    global _shared
    _shared = shared


def _local(task: Callable[..., Any], arguments: tuple) -> Any:
    return task(_shared, *arguments)
