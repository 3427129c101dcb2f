"""The two tables as the weight and label models meet them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert._parallel import parallel_map, thread_map
from shiftcert._random import stream
from shiftcert.data import Categories, Features, Table, shared_features
from shiftcert.errors import InputError
from shiftcert.weights.clusters import Clusters, find_clusters
from shiftcert.weights.design import Design
from shiftcert.weights.learner import Task, fit, predict
from shiftcert.weights.user_models import fitter

TRAINING_ROWS = 100_000
"""A model is fitted on at most this many rows of a table. It predicts for all."""


@dataclass(frozen=True)
class Pair:
    """Rows are numbered through the source and on through the target. Encoding waits until it is needed."""

    source: Table
    target: Table
    names: tuple[str, ...]
    seed: int = 0
    n_folds: int = 3
    n_jobs: int | None = None
    unshared: tuple[str, ...] = ()
    """Columns that would be features, if both tables had them."""
    sample_weights: Floats | None = None
    """How many rows of the source population each source row stands for, with the mean 1."""

    @cached_property
    def sampling(self) -> Floats:
        return np.ones(len(self.source)) if self.sample_weights is None else self.sample_weights

    @cached_property
    def _ordered(self) -> list[str]:
        """The names as the values order them, so that renaming or rescaling a column changes no fit."""

        def ranks(name: str) -> list[int]:
            values = self.source.column(name)
            first = (values.codes if isinstance(values, Categories) else values)[:256]
            return np.unique(first, return_inverse=True)[1].tolist()

        return sorted(self.names, key=ranks)

    @cached_property
    def features(self) -> Features:
        return shared_features(self.source, self.target, self._ordered)

    @cached_property
    def design(self) -> Design:
        return Design.of(self.source, self.target, self.names, self.n_jobs)

    @cached_property
    def clusters(self) -> Clusters | None:
        return find_clusters(self.design)

    @cached_property
    def folds(self) -> Ints:
        """Each row's fold. Every fold has the same share of each table, or else of the clusters."""
        rng, count = stream(self.seed, "folds"), self.n_folds
        for table in (self.source, self.target):
            if len(table) < count:
                raise InputError(
                    f"The {table.role} has {len(table)} rows. Fitting a model needs at least {count}."
                )
        if self.clusters is not None:
            return (rng.permutation(self.clusters.codes.max() + 1) % count)[self.clusters.codes]
        return np.concatenate([rng.permutation(len(table)) % count for table in (self.source, self.target)])

    def cross_fit(self, tasks: Sequence[Task], learner: Any = None) -> Floats:
        """Every row's log-odds, from a fit on the rows of its fold's task that lie in the other folds.

        They come as a stages × rows array, whose sum over stages is the prediction.
        """
        folds = self.folds
        held_out = [np.flatnonzero(folds == fold) for fold in range(self.n_folds)]
        training = [task.within(folds[task.rows] != fold) for fold, task in enumerate(tasks)]
        if learner is None:
            models = thread_map(fit, training, self.n_jobs)
            parts = [predict(model, rows, self.n_jobs) for model, rows in zip(models, held_out, strict=True)]
        else:
            own = fitter(learner, self.source, self.target, self.names, self.seed)
            parts = parallel_map(
                lambda job: own(*job), zip(training, held_out, strict=True), n_jobs=self.n_jobs
            )
        found = np.empty((len(parts[0]), len(folds)))
        for rows, part in zip(held_out, parts, strict=True):
            found[:, rows] = part
        return found
