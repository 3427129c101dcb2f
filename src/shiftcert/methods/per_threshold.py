"""A separate regression of the loss on the features at each candidate, as on Qiu et al.'s poster."""

from dataclasses import replace
from typing import Any

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.errors import InputError
from shiftcert.methods.base import Problem
from shiftcert.methods.label_model import FLOOR, Forecast
from shiftcert.rules import Block, Losses
from shiftcert.weights.learner import Task
from shiftcert.weights.logistic import expit, logit
from shiftcert.weights.user_models import check_learner

MAX_CELLS = 5 * 10**8


class Modelled(Losses):
    """Losses whose response is z itself, scaled to [0, 1]."""

    def __init__(self, inner: Losses) -> None:
        super().__init__(inner.constraint)
        self.inner, self.low, self.high = inner, inner.low, inner.high

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self.inner.observed(rows, at)

    def expected(self, rows: Rows, at: Ints, response: Floats, mass: Block) -> tuple[Floats, Block]:
        return super().expected(rows, at, response, mass)[0], mass


def per_threshold(problem: Problem, learner: Any) -> tuple[Forecast, Forecast]:
    from sklearn.ensemble import HistGradientBoostingRegressor

    pair, rows = problem.pair, problem.source_rows.tested
    assert pair is not None
    assert problem.target is not None
    if problem.candidates * len(pair.folds) > MAX_CELLS:
        raise InputError(
            f"A fit per threshold holds at most {MAX_CELLS:,} rows × candidates. Give fewer thresholds."
        )
    learner = HistGradientBoostingRegressor() if learner is None else learner
    check_learner("outcome_model", learner, "predict")
    source, sides = Modelled(problem.source), list(zip(problem.plain, problem.sizes, strict=True))
    table = np.empty((problem.candidates, len(pair.folds)), dtype=np.float32)
    for at, row in enumerate(table):
        views = [side.chance(slice(n), np.array([at])) for side, n in sides]
        hints = [logit(np.hstack(views)[0], FLOOR)] if views[0] is not None else []  # type: ignore[arg-type]
        response = source.response(rows, np.array([at]))[0][0].clip(0, 1)
        task = Task(pair.design, rows, response, pair.sampling[rows], hints)
        row[:] = expit(pair.cross_fit([task] * pair.n_folds, learner).sum(axis=0))
    mass = problem.source_sample(source.observed).moments.mass

    def reader(part: Floats) -> Forecast:
        return Forecast(
            source, lambda rows, at: part[:, rows][at].astype(float), lambda rows, at: mass[at, None], None
        )

    on_source, on_target = np.split(table, [len(pair.source)], axis=1)
    return reader(on_source), replace(reader(on_target), losses=Modelled(problem.target))
