"""Prediction sets from a fitted classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import column_or_1d

from shiftcert.errors import InputError
from shiftcert.estimators.adapters import adapted
from shiftcert.estimators.base import CertifiedModel, Columns
from shiftcert.estimators.models import as_classes, class_scores, classes_of, response_method_of
from shiftcert.rules import constraints


@dataclass(eq=False, repr=False, kw_only=True)
class CertifiedSetPredictor(CertifiedModel):
    """Keep the classes whose score under a fitted classifier reaches a certified threshold.

    The risk is `miscoverage`, `selective_error`, or `multilabel_fnr` with y as a rows × labels indicator.
    With `by="label"` it holds within each class, and with `nonempty=True` the top class is always kept.
    The other parameters and the attributes are those of `CertifiedClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = make_blobs(1000, random_state=0)
    >>> sets = CertifiedSetPredictor(GaussianNB().fit(X[:300], y[:300]), at_most={"miscoverage": 0.1})
    >>> sets.fit(X[300:900], y[300:900]).predict(X[900:]).shape
    (100, 3)
    """

    _rules = ("set", "multilabel", "selective")
    _example = "at_most={'miscoverage': 0.1}"

    nonempty: bool = False
    response_method: str = "auto"

    def _prepare(self, y: NDArray[Any]) -> tuple[Columns, dict[str, Any]]:
        self._model = adapted(self.estimator_)
        self._response = response_method_of(self._model, self.response_method)
        label, reading = (
            self._names["label"],
            {"score": f"{self._names['score']}_*", "nonempty": self.nonempty},
        )
        if constraints(self.at_most, self.at_least)[0].risk.rule != "multilabel":
            self.classes_ = classes_of(self._model)
            return {label: as_classes(column_or_1d(y, warn=True), self.classes_)}, reading | {"label": label}
        if y.ndim != 2:
            raise InputError(f"y has the shape {y.shape}. multilabel_fnr needs a 0/1 column for each label.")
        self.classes_ = np.arange(y.shape[1])
        return {label: y}, reading | {"label": f"{label}_*"}

    def _score_names(self) -> list[str]:
        return [f"{self._names['score']}_{name}".strip() for name in self.classes_]

    def _scores(self, X: Any) -> Columns:
        scores, names = class_scores(self._model, self._response, X), self._score_names()
        if scores.shape[1] != len(names):
            raise InputError(f"The model gives {scores.shape[1]} scores a row, for {len(names)} classes.")
        return dict(zip(names, scores.T, strict=True))

    def predict(self, X: Any, *, groups: ArrayLike | None = None) -> NDArray[Any]:
        """A rows × classes array of booleans in the order of `classes_`.

        Under `selective_error`, each row's class, or None to abstain.
        """
        decided, rule = self._decide(X, groups), self.certificate_.rule
        place = {column: index for index, column in enumerate(rule.columns)}
        order = [place[name] for name in self._score_names()]
        if decided.ndim == 2:
            return decided[:, order]
        spelled = np.array(getattr(rule, "classes", ()), dtype=object)[order]
        own = dict(zip(spelled, self.classes_.tolist(), strict=True))
        return np.array([own.get(answer) for answer in decided], dtype=object)
