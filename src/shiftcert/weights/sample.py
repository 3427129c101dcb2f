"""The two tables as the weight and label models meet them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert._parallel import parallel_map
from shiftcert._random import stream
from shiftcert.data import Features, Table, shared_features
from shiftcert.errors import InputError
from shiftcert.settings import Settings
from shiftcert.weights.design import Design


@dataclass(frozen=True)
class Pair:
    """Rows are numbered through the source and on through the target. Nothing is encoded until it is needed."""

    source: Table
    target: Table
    names: tuple[str, ...]
    settings: Settings

    @cached_property
    def features(self) -> Features:
        return shared_features(self.source, self.target, self.names)

    @cached_property
    def design(self) -> Design:
        return Design.of(self.features)

    @cached_property
    def folds(self) -> Ints:
        """Each row's fold. Every fold has the same share of each table."""
        rng, count = stream(self.settings.seed, "folds"), self.settings.folds
        for table in (self.source, self.target):
            if len(table) < count:
                raise InputError(
                    f"The {table.role} has {len(table)} rows. Fitting a model needs at least {count}."
                )
        return np.concatenate([rng.permutation(len(table)) % count for table in (self.source, self.target)])

    def cross_fit(self, learner: Any, rows: Ints, response: Floats, hints: list[Floats]) -> Floats:
        """Every row's mean response, from a scikit-learn learner fitted on the other folds' `rows`."""
        from sklearn.base import clone, is_classifier

        seed, inputs = self.settings.seed, self._inputs(learner, hints)
        if is_classifier(learner):
            response = (stream(seed, "labels").random(len(rows)) < response).astype(int)
        unseeded = {
            k: seed for k, v in learner.get_params().items() if k.endswith("random_state") and v is None
        }
        folds = self.folds

        def fit_predict(fold: int) -> Floats:
            train, held_out = folds[rows] != fold, _take(inputs, np.flatnonzero(folds == fold))
            if len(np.unique(response[train])) < 2:
                return np.full(len(held_out), response[train].mean() if train.any() else 0.5)
            model = clone(learner).set_params(**unseeded).fit(_take(inputs, rows[train]), response[train])
            return model.predict_proba(held_out)[:, 1] if is_classifier(model) else model.predict(held_out)

        found = np.empty(len(folds))
        for fold, part in enumerate(
            parallel_map(fit_predict, range(self.settings.folds), n_jobs=self.settings.n_jobs)
        ):
            found[folds == fold] = part
        return found.clip(0, 1)

    def _inputs(self, learner: Any, hints: list[Floats]) -> Any:
        """A pipeline gets the user's own frames. Any other learner gets complete numeric terms."""
        import narwhals as nw
        from sklearn.pipeline import Pipeline

        natives = [self.source.native, self.target.native]
        if isinstance(learner, Pipeline) and type(natives[0]) is type(natives[1]) is not dict:
            frames = [
                nw.from_native(table.native).select(
                    nw.col(table.find(name)).alias(name) for name in self.names
                )
                for table in (self.source, self.target)
            ]
            return nw.maybe_reset_index(nw.concat(frames)).to_native()
        return np.column_stack([*self.design.linear[0], *hints, np.zeros(self.design.n_rows)]).astype(float)


def _take(inputs: Any, rows: Ints) -> Any:
    import narwhals as nw

    return (
        inputs[rows]
        if isinstance(inputs, np.ndarray)
        else nw.from_native(inputs, eager_only=True)[rows].to_native()
    )


def check_learner(argument: str, learner: Any, method: str) -> None:
    if isinstance(learner, type) or not all(hasattr(learner, name) for name in ("fit", "get_params", method)):
        raise InputError(
            f"{argument} is {learner!r}. Give an instance of a scikit-learn model that has {method}."
        )
