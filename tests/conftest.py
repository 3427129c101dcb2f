import pytest


@pytest.fixture
def dask_cluster():
    """A real scheduler on loopback with two one-thread workers. Connect to `.scheduler_address`."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster
