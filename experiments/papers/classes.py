"""The paper's second task: the miscoverage of sets, with all domains as the source and one as the target."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from experiments.papers.tasks import SETS, Array, Task, read_table
from shiftcert import InputError

PREFIX = "score_"


def domainnet(path: Path) -> list[Task]:
    rows = read_table(path, ["label", "domain"])
    return _tasks("DomainNet", *_scores_and_labels(rows, path), rows["domain"].cast(pl.String).to_numpy())


def letter(path: Path, domains: int, seed: int) -> list[Task]:
    """Letter Recognition (Slate 1991), already scored. The domains are bands of its edge count `x-ege`."""
    rows = read_table(path, ["label", "x-ege"])
    bands = _bands("edges", rows["x-ege"].to_numpy(), domains, seed)
    return _tasks("UCI Letter Recognition (not DomainNet)", *_scores_and_labels(rows, path), bands)


def digits(domains: int, seed: int) -> list[Task]:
    """Scikit-learn's digits. A model fitted on a tenth scores the rest, and the domains are bands of ink."""
    pixels, labels = load_digits(return_X_y=True)
    fit_x, x, fit_y, y = train_test_split(
        pixels / 16, labels, train_size=0.1, stratify=labels, random_state=seed
    )
    scores = LogisticRegression().fit(fit_x, fit_y).predict_proba(x)
    return _tasks("UCI digits (not DomainNet)", scores, y, _bands("ink", x.sum(axis=1), domains, seed))


def _bands(name: str, values: Array, count: int, seed: int) -> Array:
    """Equally large bands of rising values, with ties broken at random."""
    ranks = np.lexsort([np.random.default_rng(seed).random(len(values)), values]).argsort()
    return np.array([f"{name} {band + 1} of {count}" for band in range(count)])[ranks * count // len(values)]


def _scores_and_labels(rows: pl.DataFrame, path: Path) -> tuple[Array, Array]:
    columns = [name for name in rows.columns if name.startswith(PREFIX)]
    positions = {name.removeprefix(PREFIX): j for j, name in enumerate(columns)}
    labels = rows["label"].cast(pl.String)
    for label in labels.unique(maintain_order=True):
        if label not in positions:
            raise InputError(
                f"{path} has the label {label!r}, but no column '{PREFIX}{label}' with its scores."
            )
    return rows.select(columns).to_numpy().astype(float), labels.replace_strict(positions).to_numpy()


def _tasks(data: str, scores: Array, labels: Array, domains: Array) -> list[Task]:
    everything = np.arange(len(labels))
    return [
        Task(data, str(domain), SETS, scores, labels, {}, everything, np.flatnonzero(domains == domain))
        for domain in np.unique(domains)
    ]
