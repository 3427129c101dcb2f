import os
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from shiftcert._parallel import cluster, parallel_map
from shiftcert.errors import InputError

MATRICES = list(np.random.default_rng(0).normal(size=(8, 150, 150)))


def thread_counts(_=None):
    return {pool["num_threads"] for pool in threadpool_info()}


@pytest.fixture
def two_threads():
    """Pools of two threads that any thread may change, as in a fresh process on two cores."""
    parallel_map(abs, [0])
    limiter = threadpool_limits(2)
    with threadpool_limits(None):
        pass
    yield
    with limiter:
        pass


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize("backend", ["sequential", "threading", "loky"])
def test_every_backend_gives_the_serial_bits_in_order(backend):
    counts = []
    with joblib.parallel_config(backend=backend):
        results = parallel_map(np.linalg.inv, iter(MATRICES), n_jobs=2, done=counts.append)
    with threadpool_limits(1):
        assert np.array_equal(results, [np.linalg.inv(matrix) for matrix in MATRICES])
    assert counts == list(range(1, 9))


def test_progress_is_heard_between_tasks():
    events = []
    parallel_map(events.append, "ab", done=events.append)
    assert events == ["a", 1, "b", 2]


def test_no_items_and_no_workers():
    assert parallel_map(abs, []) == []
    with pytest.raises(InputError, match="n_jobs is 0"):
        parallel_map(abs, [1], n_jobs=0)


@pytest.mark.usefixtures("two_threads")
def test_a_failing_task_raises_and_gives_the_threads_back():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda x: 1 / x, [1, 0])
    assert thread_counts() == {2}


@pytest.mark.usefixtures("two_threads")
def test_tasks_on_threads_are_limited_inside_a_callers_own_limit():
    with threadpool_limits(2), joblib.parallel_config(backend="threading"):
        assert parallel_map(thread_counts, range(4), n_jobs=2) == [{1}] * 4


@pytest.mark.usefixtures("two_threads")
def test_a_task_stays_on_one_thread_when_an_earlier_caller_leaves():
    first_in, second_in = threading.Event(), threading.Event()

    def first(_):
        first_in.set()
        second_in.wait(30)

    def second(earlier):
        second_in.set()
        earlier.result(30)
        return thread_counts()

    with ThreadPoolExecutor(1) as pool:
        earlier = pool.submit(parallel_map, first, [0])
        first_in.wait(30)
        assert parallel_map(second, [earlier]) == [{1}]
        assert thread_counts() == {2}


def test_no_address_means_this_process():
    with cluster(None):
        assert parallel_map(lambda _: os.getpid(), [0]) == [os.getpid()]


def test_a_cluster_gives_the_serial_bits_even_when_a_worker_stops(dask_cluster, tmp_path):
    def invert(matrix):
        return np.linalg.inv(matrix), os.getpid()

    parent = os.getpid()

    def stop_one_worker_midway(matrix):
        assert os.getpid() != parent
        if np.array_equal(matrix, MATRICES[4]) and not (tmp_path / "stopped").exists():
            (tmp_path / "stopped").touch()
            os._exit(1)
        return invert(matrix)

    serial = parallel_map(np.linalg.inv, MATRICES)
    with cluster(dask_cluster.scheduler_address):
        for task in (invert, stop_one_worker_midway):
            counts = []
            results, processes = zip(*parallel_map(task, MATRICES, done=counts.append), strict=True)
            assert np.array_equal(results, serial)
            assert os.getpid() not in processes
            assert counts == list(range(1, 9))
    assert (tmp_path / "stopped").exists()


def test_an_address_without_a_scheduler_is_bad_input(monkeypatch):
    monkeypatch.setattr("shiftcert._parallel.CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match=address), cluster(address):
            pass


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"\[dask\]"), cluster("never dialled"):
        pass
