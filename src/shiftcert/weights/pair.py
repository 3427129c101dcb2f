"""The two tables as the weight and label models meet them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert._parallel import parallel_map
from shiftcert._random import stream
from shiftcert.data import Categories, Features, Table, shared_features
from shiftcert.errors import InputError
from shiftcert.weights.derived import with_summaries
from shiftcert.weights.design import Design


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
        return with_summaries(Design.of(self.source, self.target, self._ordered))

    @cached_property
    def folds(self) -> Ints:
        """Each row's fold. Every fold has the same share of each table."""
        rng, count = stream(self.seed, "folds"), self.n_folds
        for table in (self.source, self.target):
            if len(table) < count:
                raise InputError(
                    f"The {table.role} has {len(table)} rows. Fitting a model needs at least {count}."
                )
        return np.concatenate([rng.permutation(len(table)) % count for table in (self.source, self.target)])

    def cross_fit(self, learner: Any, rows: Ints, response: Floats, hints: list[Floats]) -> Floats:
        """Every row's mean response, from a scikit-learn learner fitted on the other folds' `rows`."""
        from sklearn.base import clone, is_classifier

        seed, inputs = self.seed, self._inputs(learner, hints)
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
        parts = parallel_map(fit_predict, range(self.n_folds), n_jobs=self.n_jobs)
        for fold, part in enumerate(parts):
            found[folds == fold] = part
        return found.clip(0, 1)

    def _inputs(self, learner: Any, hints: list[Floats]) -> Any:
        """A pipeline gets the user's own frames. Any other learner gets complete numeric terms."""
        from sklearn.pipeline import Pipeline

        piped = any(isinstance(part, Pipeline) for part in (learner, *learner.get_params().values()))
        if piped and self.names and type(self.source.native) is type(self.target.native) is not dict:
            return self._frames()
        return np.column_stack([*self.design.linear[0], *hints, np.zeros(self.design.n_rows)]).astype(float)

    def _frames(self) -> Any:
        """The features of both tables in one frame, named and ordered as in the source."""
        import narwhals as nw

        names = [name for name in self.source.names if name in self.names]
        source, target = (
            nw.from_native(table.native, eager_only=True)[
                :, [table.names.index(table.require(n)) for n in names]
            ]
            for table in (self.source, self.target)
        )
        target = target.rename(dict(zip(target.columns, source.columns, strict=True)))
        casts = [
            nw.col(name).cast(nw.Float64 if kind.is_numeric() and other.is_numeric() else nw.String)
            for (name, kind), other in zip(source.schema.items(), target.schema.values(), strict=True)
            if kind != other
        ]
        frames = [frame.with_columns(casts) if casts else frame for frame in (source, target)]
        return nw.maybe_reset_index(nw.concat(frames)).to_native()


def _take(inputs: Any, rows: Ints) -> Any:
    import narwhals as nw

    return (
        inputs[rows]
        if isinstance(inputs, np.ndarray)
        else nw.from_native(inputs, eager_only=True)[rows].to_native()
    )


def check_learner(argument: str, learner: Any, method: str) -> None:
    """`method` is the one that will be called. A classifier is always asked for chances."""
    if not isinstance(learner, type) and hasattr(learner, "__sklearn_tags__"):
        from sklearn.base import is_classifier

        method = "predict_proba" if is_classifier(learner) else method
        if hasattr(learner, "fit") and hasattr(learner, method):
            return
    raise InputError(
        f"{argument} is {learner!r}. Give an instance of a scikit-learn model that has {method}."
    )
