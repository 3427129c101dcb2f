"""Prediction intervals from a fitted regressor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import column_or_1d

from shiftcert._arrays import Floats
from shiftcert.errors import InputError
from shiftcert.estimators.adapters import adapted
from shiftcert.estimators.base import CertifiedModel, Columns
from shiftcert.estimators.models import respond


@dataclass(eq=False, repr=False, kw_only=True)
class CertifiedIntervalRegressor(CertifiedModel):
    """Widen a fitted regressor's prediction by a certified margin. The risk is `interval_miscoverage`.

    With several columns in y, all outputs are covered at once.
    The parameters and attributes not listed here are those of `CertifiedClassifier`.

    Parameters
    ----------
    upper
        A fitted model of an upper quantile. `estimator` is then the model of the lower one.
    spread
        A fitted model of each row's scale, above zero, by which the margin is multiplied.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from sklearn.linear_model import Ridge
    >>> X, y = make_regression(1000, 5, noise=1, random_state=0)
    >>> model = Ridge().fit(X[:300], y[:300])
    >>> intervals = CertifiedIntervalRegressor(model, at_most={"interval_miscoverage": 0.1})
    >>> intervals.fit(X[300:900], y[300:900]).predict(X[900:]).shape
    (100, 2)
    """

    _models = ("estimator", "upper", "spread")
    _rules = ("interval",)
    _example = "at_most={'interval_miscoverage': 0.1}"

    upper: Any = None
    spread: Any = None

    def _models_by_column(self) -> dict[str, Any]:
        middle = "_middle" if self._outputs > 1 else ""
        endings = (middle if self.upper_ is None else "_lower", "_upper", "_spread")
        pairs = zip(endings, (self.estimator_, self.upper_, self.spread_), strict=True)
        return {self._names["score"] + ending: model for ending, model in pairs if model is not None}

    def _prepare(self, y: NDArray[Any]) -> tuple[Columns, dict[str, Any]]:
        self._outputs = y.shape[1] if y.ndim == 2 else 1
        ends, label = list(self._models_by_column()), self._names["label"]
        spread = None if self.spread_ is None else ends.pop()
        truth = y if self._outputs > 1 else column_or_1d(y, warn=True)
        return {label: truth}, {"score": ends, "spread": spread, "label": label}

    def _scores(self, X: Any) -> Columns:
        models = self._models_by_column().items()
        return {name: self._shaped(respond(adapted(model), "predict", X)) for name, model in models}

    def _shaped(self, predictions: Any) -> NDArray[Any]:
        found = np.reshape(predictions, (len(predictions), -1))
        if found.shape[1] != self._outputs:
            raise InputError(f"A model gives {found.shape[1]} outputs a row, but y has {self._outputs}.")
        return found if self._outputs > 1 else found[:, 0]

    def predict(self, X: Any, *, groups: ArrayLike | None = None) -> Floats:
        """Each row's lower and upper end, as a rows × 2 array, or rows × outputs × 2."""
        return self._decide(X, groups)
