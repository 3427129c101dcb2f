"""Section 4.1.3: certify on many subsamples of the source, and measure each threshold on the target."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import shiftcert
from experiments.papers.scales import Scale
from experiments.papers.tasks import Array, Task

CONFIDENCE = 0.95
RUNS_PER_JOB = 20


@dataclass(frozen=True)
class Line:
    """A method with its options. It is given the task's weights, or target rows to fit its own models."""

    name: str
    method: str
    options: dict[str, Any] = field(default_factory=dict)
    fits_models: bool = False

    def runs(self, scale: Scale) -> int:
        return scale.model_runs if self.fits_models else scale.variant_runs if self.options else scale.runs


PAPER = (Line("LTT", "ltt"), Line("LTT-RS", "ltt-rs"), Line("LTT-IW", "ltt-iw"))
MODELS = tuple(Line(method, method, fits_models=True) for method in ("one-step", "tmle", "augmented"))
ABLATIONS = (
    Line("LTT-IW, Hoeffding–Bentkus", "ltt-iw", {"p_value": "hoeffding-bentkus"}),
    Line("LTT-IW, Bernstein", "ltt-iw", {"p_value": "bernstein"}),
    Line("LTT-IW, control variate", "ltt-iw", {"control_variate": True}),
)
BOUNDS = tuple(
    Line(name, "ltt-iw", {"p_value": p_value, "bound_factor": factor})
    for name, p_value in (("LTT-IW", "wsr"), ("LTT-IW, normal", "normal"))
    for factor in (1.0, 1.5, 2.0, 2.5, 3.0)
)


@dataclass(frozen=True)
class Draw:
    """One run's rows. All methods share them."""

    seed: int
    source: Array
    """Positions among the task's source rows."""
    shown: Array
    """The target rows that a method may see, without their labels."""
    judged: Array
    mass: Array


def draw(task: Task, size: int, target_rows: int, seed: Sequence[int]) -> Draw:
    """Subsample without replacement and judge on the target rows left over, unless the task has a tilt."""
    rng = np.random.default_rng(seed)
    source = rng.choice(len(task.source), size, replace=task.tilt is not None)
    if task.tilt is None:
        judged = np.setdiff1d(task.target, task.source[source], assume_unique=True)
        mass, shown = np.ones(len(judged)), rng.permutation(judged)[:target_rows]
    else:
        judged, mass = task.target, task.tilt / task.tilt.sum()
        shown = rng.choice(judged, target_rows, p=mass)
    return Draw(int(rng.integers(2**32)), source, shown, judged, mass)


def certify(task: Task, line: Line, drawn: Draw, grid: Array) -> shiftcert.Certificate:
    rows, target = task.source[drawn.source], None
    source = task.scored(rows) | {"label": task.labels[rows]}
    if line.fits_models:
        source |= task.described(rows)
        target = task.scored(drawn.shown) | task.described(drawn.shown)
        shift: dict[str, Any] = {"features": list(task.features) or None, "drift": 1}
    else:
        assert task.weights is not None
        source["weight"] = task.weights[drawn.source]
        shift = {"weights": "weight", "weight_bound": float(task.weights.max())}
    return shiftcert.certify(
        source,
        target,
        at_most={task.rule.risk: task.rule.alpha},
        confidence=CONFIDENCE,
        score=task.score,
        method=line.method,
        thresholds=grid,
        seed=drawn.seed,
        **shift,
        **line.options,
    )


def _threshold(task: Task, line: Line, drawn: Draw, grid: Array) -> float | None:
    """TMLE solves an equation per candidate, so it gets the whole grid only if the safest quarter passes."""
    if line.method == "tmle":
        safest = grid[:: -1 if task.rule.refusal > 0 else 1][: len(grid) // 4 + 1]
        if (found := certify(task, line, drawn, safest).threshold) != safest[-1]:
            return found
    return certify(task, line, drawn, grid).threshold


def _runs(task: Task, lines: Sequence[Line], size: int, runs: range, scale: Scale, seed: int) -> pl.DataFrame:
    results, grid = [], task.grid
    with threadpool_limits(1):
        for run in runs:
            drawn = draw(task, size, scale.target_rows, [seed, size, run])
            judged = task.scores[drawn.judged], task.labels[drawn.judged], drawn.mass
            for line in lines:
                if run >= line.runs(scale):
                    continue
                threshold = _threshold(task, line, drawn, grid)
                risk, price = task.rule.measure(
                    *judged, task.rule.refusal if threshold is None else threshold
                )
                results.append(
                    (line.name, line.options.get("bound_factor", 1.0), run, threshold, risk, price)
                )
    schema = {
        "method": str,
        "bound_factor": float,
        "run": int,
        "threshold": float,
        "risk": float,
        "price": float,
    }
    about = {"data": task.data, "domain": task.domain, "alpha": task.rule.alpha, "size": size}
    return pl.DataFrame(results, schema, orient="row").select(
        *(pl.lit(value).alias(name) for name, value in about.items()), pl.all()
    )


def usable_sizes(task: Task, sizes: Sequence[int]) -> list[int]:
    """Cut each size to 60% of the source: larger subsamples hardly differ from each other."""
    most = max(sizes) if task.tilt is not None else int(float(f"{0.6 * len(task.source):.2g}"))
    return sorted({min(size, most) for size in sizes})


def repeat(
    tasks: Sequence[Task], lines: Sequence[Line], sizes: Sequence[int], scale: Scale, seed: int
) -> pl.DataFrame:
    """A row for each task, size, run and line. Each run has its own seed, whichever worker takes it."""
    runs = range(max(line.runs(scale) for line in lines))
    jobs = (
        delayed(_runs)(task, lines, size, runs[start : start + RUNS_PER_JOB], scale, seed)
        for task in tasks
        for size in usable_sizes(task, sizes)
        for start in runs[::RUNS_PER_JOB]
    )
    return pl.concat(Parallel()(jobs))


def summarise(runs: pl.DataFrame) -> pl.DataFrame:
    """A method should keep the quantile of its risk below α, and so violate α in at most 5% of its runs."""
    return runs.group_by(
        "data", "domain", "alpha", "method", "size", "bound_factor", maintain_order=True
    ).agg(
        runs=pl.len(),
        certified=pl.col("threshold").is_not_null().mean(),
        violations=(pl.col("risk") > pl.col("alpha")).mean(),
        risk_quantile=pl.col("risk").quantile(CONFIDENCE, "linear"),
        mean_risk=pl.col("risk").mean(),
        mean_price=pl.col("price").mean(),
        median_price=pl.col("price").quantile(0.5, "higher"),
    )
