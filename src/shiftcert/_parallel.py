"""Independent tasks, run here or on a cluster, with the same results wherever they run."""

import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, TypeVar

from shiftcert._extras import require_extra
from shiftcert.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 3


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    n_jobs: int | None = None,
    done: Callable[[int], None] | None = None,
) -> list[Result]:
    """`[function(item) for item in items]` through joblib, so that `joblib.parallel_config` applies.

    Each task runs on one thread. Sums then keep their order, and the results are the same to the
    last bit for any number of workers. `done` hears how many results have arrived so far.
    """
    import joblib

    _check(n_jobs)
    _load_thread_pools()
    backend, _ = joblib.parallel.get_active_backend()
    run = joblib.Parallel(n_jobs, return_as="generator" if backend.supports_return_generator else "list")
    # Items travel inside their task. As arguments, Dask would store them on one worker and lose them with it.
    tasks = (joblib.delayed(partial(_run_on_one_thread, function, item))() for item in items)
    results = []
    with _BLAS_LIMIT.held():
        for result in run(tasks):
            results.append(result)
            if done is not None:
                done(len(results))
    return results


def thread_map(function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None) -> list[Result]:
    """The same on threads of this process, for array work that releases the GIL and shares large inputs."""
    _check(n_jobs)
    workers = max((os.cpu_count() or 1) + 1 + n_jobs, 1) if n_jobs and n_jobs < 0 else n_jobs or 1
    with _BLAS_LIMIT.held():
        if workers == 1:
            return [function(item) for item in items]
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(function, items))


def _check(n_jobs: int | None) -> None:
    if n_jobs == 0:
        raise InputError("n_jobs is 0, so nothing would run. Give a number of workers, or -1 for all cores.")


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send the tasks of `parallel_map` to the Dask scheduler at `address`. None changes nothing."""
    if address is None:
        yield
        return
    distributed = require_extra("distributed", "dask")
    import joblib

    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). "
            "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from error
    with client, joblib.parallel_config(backend="dask", client=client):
        yield


def _run_on_one_thread(function: Callable[[Item], Result], item: Item) -> Result:
    _load_thread_pools()
    with _BLAS_LIMIT.held(), _thread_pools(len(sys.modules)).limit(limits=1):
        return function(item)


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> Any:
    """The BLAS and the OpenMP libraries in this process. The search is slow, so only an import renews it."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _load_thread_pools() -> None:
    """Only a loaded library can be limited, and a task may be the first to import these two."""
    for module in ("scipy.linalg", "sklearn"):
        importlib.import_module(module)


class _SharedLimit:
    """BLAS has one setting for the whole process: the first task in lowers it, the last out restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limiter: Any = None

    @contextmanager
    def held(self) -> Iterator[None]:
        blas = _thread_pools(len(sys.modules)).select(user_api="blas")
        with self._lock:
            if self._holders == 0:
                self._limiter = blas.limit(limits=1)
                _hand_over(blas)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._limiter.restore_original_limits()
                    _hand_over(blas)


def _hand_over(blas: Any) -> None:
    """Once a thread has set OpenBLAS, threadpoolctl 3.8 ignores the others until that one leaves a block."""
    with blas.limit(limits=None):
        pass


_BLAS_LIMIT = _SharedLimit()
