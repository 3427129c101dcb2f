"""The three studies. Each yields its tables by name, as they are finished."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed

from experiments.papers import airfoil, classes, costs, fraud, partition
from experiments.papers.protocol import ABLATIONS, BOUNDS, MODELS, PAPER, repeat, summarise
from experiments.papers.scales import Scale
from experiments.papers.tasks import Task

Tables = Iterator[tuple[str, pl.DataFrame]]


def fraud_study(baf: Path | None, scale: Scale, seed: int) -> Tables:
    data = "Bank Account Fraud" if baf else "Synthetic fraud data (not BAF)"
    rows = fraud.preprocess(fraud.read_baf(baf) if baf else fraud.synthetic(scale.fraud_rows, seed))
    credit = rows[fraud.CREDIT].to_numpy()
    found = {name: each(partition.Credit.of(credit)) for name, each in partition.SEARCHES.items()}
    yield "partition", pl.concat(pl.DataFrame(partition.describe(*each)) for each in found.items())

    stages = found["overlapping"].assign(credit, np.random.default_rng([seed, 2]))
    tasks, table = _weighed(
        Parallel()(
            delayed(fraud.task)(data, rows, stages, target, scale.trials, seed) for target in range(3)
        ),
        seed,
    )
    yield "table-1-fraud", table
    yield from _results("fraud", repeat(tasks, PAPER + ABLATIONS + MODELS, scale.fraud_sizes, scale, seed))
    yield from _results("bound", repeat(tasks, BOUNDS, [scale.bound_size], scale, seed))
    yield "ltt-iw-costs", costs.of_ltt_iw(tasks[0], scale.fraud_sizes, scale.model_runs, seed)


def class_study(domainnet: Path | None, letter: Path | None, scale: Scale, seed: int) -> Tables:
    if domainnet:
        tasks = classes.domainnet(domainnet)
    elif letter:
        tasks = classes.letter(letter, scale.class_domains, seed)
    else:
        tasks = classes.digits(scale.class_domains, seed)
    tasks, table = _weighed(tasks, seed)
    yield "table-1-classes", table
    yield from _results("classes", repeat(tasks, PAPER + MODELS, scale.class_sizes, scale, seed))


def airfoil_study(path: Path, scale: Scale, seed: int) -> Tables:
    runs = repeat([airfoil.task(path, seed)], PAPER + MODELS, scale.airfoil_sizes, scale, seed)
    yield from _results("airfoil", runs)


def _weighed(tasks: list[Task], seed: int) -> tuple[list[Task], pl.DataFrame]:
    weighed = Parallel()(delayed(costs.weigh)(task, seed) for task in tasks)
    return [task for task, _ in weighed], pl.DataFrame([row for _, row in weighed])


def _results(name: str, runs: pl.DataFrame) -> Tables:
    yield f"{name}-runs", runs
    yield f"{name}-summary", summarise(runs)
