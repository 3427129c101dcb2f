"""Models that are no scikit-learn classifiers, made to answer as one."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_outlier_detector

from shiftcert.data import as_table, binary_labels
from shiftcert.errors import InputError

LIBRARIES = ("lightgbm", "xgboost")


def _library(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def is_booster(model: Any) -> bool:
    """Whether it is LightGBM's or XGBoost's own model object. Neither library need be installed."""
    return any(each.__name__ == "Booster" and _library(each) in LIBRARIES for each in type(model).__mro__)


def is_detector(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__") and bool(is_outlier_detector(model))


class Booster:
    """A native booster knows its classes as 0, 1, and so on, and `predict` gives their scores."""

    def __init__(self, booster: Any) -> None:
        if hasattr(booster, "inplace_predict"):
            count = json.loads(booster.save_config())["learner"]["learner_model_param"]["num_class"]
            self._predict, self.feature_names_in_ = booster.inplace_predict, booster.feature_names or ()
        else:
            count = booster.num_model_per_iteration()
            self._predict, self.feature_names_in_ = booster.predict, booster.feature_name()
        self.classes_ = np.arange(max(int(count), 2))

    def predict(self, X: Any) -> NDArray[Any]:
        if _library(type(X)) in LIBRARIES:
            raise InputError(f"X is a {type(X).__name__}. Give the dataframe or array that it was made from.")
        return np.asarray(self._predict(X))

    def predict_proba(self, X: Any) -> NDArray[Any]:
        scores = self.predict(X)
        if scores.ndim == 1 and len(self.classes_) > 2:
            raise InputError("The booster gives classes, and no scores. Train it with multi:softprob.")
        return scores


class Detector:
    """An anomaly detector scores bad rows low, and has no classes. The labels give them, bad one last."""

    def __init__(self, detector: Any, y: NDArray[Any], positive: Any) -> None:
        if not hasattr(detector, "decision_function"):
            raise InputError("The detector cannot score new rows. Fit it with novelty=True.")
        self.detector, self.feature_names_in_ = detector, getattr(detector, "feature_names_in_", ())
        seen = list(dict.fromkeys(y.ravel().tolist()))
        if positive is None and y.dtype != bool and set(seen) <= {-1, 1}:
            self.classes_ = np.array([1, -1])  # As its own `predict` marks inliers and outliers.
            return
        classes = np.array([0, 1] if set(seen) <= {0, 1} else seen, dtype=y.dtype)
        bad = binary_labels(as_table({"y": classes}, "source"), "y", positive)
        self.classes_ = classes[np.argsort(bad, kind="stable")]

    def decision_function(self, X: Any) -> NDArray[Any]:
        return -np.asarray(self.detector.decision_function(X))


def adapted(model: Any) -> Any:
    return Booster(model) if is_booster(model) else model
