"""A user's own scikit-learn model, in place of the default learner."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert._random import stream
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.weights.learner import Task
from shiftcert.weights.logistic import logit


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


def fitter(
    learner: Any, source: Table, target: Table, names: Sequence[str], seed: int
) -> Callable[[Task, Ints], Floats]:
    """From a task and held-out rows to their log-odds.

    A pipeline gets the user's own frames, and others numeric terms.
    """
    import sklearn
    from sklearn.base import clone, is_classifier
    from sklearn.pipeline import Pipeline

    piped = any(isinstance(part, Pipeline) for part in (learner, *learner.get_params().values()))
    framed = piped and len(names) > 0 and type(source.native) is type(target.native) is not dict
    frame = _one_frame(source, target, names) if framed else None
    unseeded = {k: seed for k, v in learner.get_params().items() if k.endswith("random_state") and v is None}
    configuration = sklearn.get_config()  # A worker would otherwise run under its own.

    def fit_predict(task: Task, held_out: Ints) -> Floats:
        rng, rows, response = stream(seed, "labels"), task.rows, task.response
        if len(rows) and np.ptp(task.weights) > 0:  # Not every model takes weights, but any takes a resample.
            drawn = rng.choice(len(rows), len(rows), p=task.weights / task.weights.sum())
            rows, response = rows[drawn], response[drawn]
        if is_classifier(learner):
            response = (rng.random(len(rows)) < response).astype(int)
        if len(np.unique(response)) < 2:
            return logit(np.full((1, len(held_out)), response.mean() if len(rows) else 0.5))
        train, test = _inputs(frame, task, rows, held_out)
        with sklearn.config_context(**configuration):
            model = clone(learner).set_params(**unseeded).fit(train, response)
            return logit(model.predict_proba(test)[:, 1] if is_classifier(model) else model.predict(test))[
                None
            ]

    return fit_predict


def _inputs(frame: Any, task: Task, *parts: Ints) -> list[Any]:
    if frame is not None:
        import narwhals as nw

        return [nw.from_native(frame, eager_only=True)[rows].to_native() for rows in parts]
    terms = np.column_stack([task.design.complete(), *task.hints, np.zeros(task.design.n_rows)])
    return [terms[rows] for rows in parts]


def _one_frame(source: Table, target: Table, features: Sequence[str]) -> Any:
    """The features of both tables in one frame, named, ordered and typed as in the source."""
    import narwhals.stable.v2 as nw

    names = [name for name in (*source.names, *source.indexes) if name in features]
    first, second = (
        nw.from_native(table.native, eager_only=True)[
            :, [(*table.names, *table.indexes).index(table.require(n)) for n in names]
        ]
        for table in (source, target)
    )
    second = second.rename(dict(zip(second.columns, first.columns, strict=True)))
    casts, categorical = [], []
    for (name, kind), other in zip(first.schema.items(), second.schema.values(), strict=True):
        # Two sets of categories join as text, and become one set again afterwards.
        coded = kind in (nw.Categorical, nw.Enum) and set(first[name].cat.get_categories()) != (
            set(second[name].cat.get_categories()) if other in (nw.Categorical, nw.Enum) else None
        )
        categorical += [nw.col(name).cast(nw.Categorical)] * coded
        if coded or kind != other:
            casts.append(
                nw.col(name).cast(nw.Float64 if kind.is_numeric() and other.is_numeric() else nw.String)
            )
    joined = nw.concat([frame.with_columns(casts) if casts else frame for frame in (first, second)])
    joined = nw.maybe_reset_index(joined)
    return (joined.with_columns(categorical) if categorical else joined).to_native()
