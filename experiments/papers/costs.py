"""Appendix C: the time and memory of VFKMM (table 1) and of LTT-IW (figure 7)."""

import time
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import polars as pl
from threadpoolctl import threadpool_limits

import shiftcert
from experiments.papers import protocol
from experiments.papers.tasks import Task

Result = TypeVar("Result")


def _timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """The result, and the CPU seconds that it took on one thread."""
    with threadpool_limits(1):
        start = time.process_time()
        return work(), time.process_time() - start


def _traced(work: Callable[[], Result]) -> tuple[Result, float]:
    """The result, and the most megabytes that Python and NumPy held for it at once."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def weigh(task: Task, seed: int) -> tuple[Task, dict[str, Any]]:
    """The task with VFKMM weights from its whole source and target, and its row of table 1."""
    source, target = task.described(task.source), task.described(task.target)
    estimate = partial(shiftcert.estimate_weights, source, target, weight_model="vfkmm", seed=seed, n_jobs=1)
    (found, seconds), megabytes = _traced(lambda: _timed(estimate))
    # The paper takes the whole target to be covered, so its weights have mean 1.
    weights = found.source / found.source.mean()
    return replace(task, weights=weights), {
        "data": task.data,
        "domain": task.domain,
        "source_rows": len(task.source),
        "target_rows": len(task.target),
        "seconds": seconds,
        "megabytes": megabytes,
        "largest_weight": weights.max(),
        "uncovered": found.uncovered,
    }


def of_ltt_iw(task: Task, sizes: Sequence[int], runs: int, seed: int) -> pl.DataFrame:
    """Means over runs. Tracing slows so short a call, so time and memory are measured apart."""
    grid, line, costs = task.grid, protocol.Line("LTT-IW", "ltt-iw"), []
    for size in protocol.usable_sizes(task, sizes):
        for run in range(runs):
            work = partial(
                protocol.certify, task, line, protocol.draw(task, size, 0, [seed, size, run]), grid
            )
            costs.append({"size": size, "megabytes": _traced(work)[1], "milliseconds": 1e3 * _timed(work)[1]})
    means = pl.DataFrame(costs).group_by("size", maintain_order=True).mean()
    return means.with_columns(data=pl.lit(task.data), domain=pl.lit(task.domain), runs=runs)
