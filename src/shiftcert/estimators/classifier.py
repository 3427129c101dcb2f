"""A binary classifier with a certified threshold, and its export to plain scikit-learn."""

import os
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.utils.validation import check_is_fitted, column_or_1d

from shiftcert.certificate import Certificate, load
from shiftcert.certificate.scales import Reference
from shiftcert.data import as_table, binary_labels
from shiftcert.data.categories import listing
from shiftcert.errors import InputError
from shiftcert.estimators.adapters import Detector, adapted, is_booster, is_detector
from shiftcert.estimators.base import CertifiedModel, Columns
from shiftcert.estimators.models import as_classes, class_scores, classes_of, response_method_of


@dataclass(eq=False, repr=False, kw_only=True)
class CertifiedClassifier(ClassifierMixin, CertifiedModel):  # type: ignore[misc]
    """Predict the positive class where a fitted binary classifier's score reaches a certified threshold.

    Parameters
    ----------
    estimator
        A fitted classifier or pipeline, a native LightGBM or XGBoost booster, or a scikit-learn anomaly
        detector, whose low scores are then the ones flagged. It is never refitted.
    at_most, at_least, confidence, ignore, weight_bound, weight_model, drift, method, thresholds
        As in `shiftcert.certify`, and so are `per_group`, `value_cap` and `seed`.
    by, domain, value
        As in `shiftcert.certify`. Each names a column of X, and X_target needs no `domain`.
    features
        The columns of X that describe the shift, by default all, or a function that turns X into them.
    options
        Any other arguments of `shiftcert.certify`, such as `{"unit": "customer"}`.
    rule
        With `"triage"`, `predict` gives `"approve"`, `"review"` or `"block"`.
    positive
        The class to flag. Classes 0/1, −1/1, false/true and no/yes need none. A detector flags −1, not 1.
    response_method
        `"predict_proba"`, `"decision_function"`, or `"auto"` for the first of them that the model has.

    Attributes
    ----------
    certificate_
        The `Certificate`, which may be a refusal.
    estimator_
        A copy of the model as it was certified.
    classes_, positive_
        The model's classes, and the one that is flagged.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_classification(2000, random_state=0)
    >>> model = LogisticRegression().fit(X[:500], y[:500])
    >>> flagger = CertifiedClassifier(model, at_most={"fpr": 0.1}).fit(X[500:1500], y[500:1500])
    >>> flagger.certificate_.certified, flagger.predict(X[1500:]).shape
    (True, (500,))
    """

    _rules = ("flag",)
    _example = "at_most={'fpr': 0.05}"

    rule: str | None = None
    positive: Any = None
    response_method: str = "auto"

    def _prepare(self, y: NDArray[Any]) -> tuple[Columns, dict[str, Any]]:
        self._model, positive = adapted(self.estimator_), self.positive
        if is_detector(self._model):
            self._model = Detector(self._model, y, positive)
            positive = -1 if self._model.classes_.tolist() == [1, -1] else positive
        self.classes_ = classes_of(self._model)
        self._column = _positive_column(self.classes_, positive)
        self.positive_ = self.classes_.tolist()[self._column]
        self._response = response_method_of(self._model, self.response_method)
        labels = {self._names["label"]: as_classes(column_or_1d(y, warn=True), self.classes_)}
        return labels, {
            "score": self._names["score"],
            "label": self._names["label"],
            "positive": positive,
            "rule": self.rule,
        }

    def _scores(self, X: Any) -> Columns:
        return {self._names["score"]: class_scores(self._model, self._response, X)[:, self._column]}

    def predict(self, X: Any, *, groups: ArrayLike | None = None) -> NDArray[Any]:
        """Each row's class, or its decision under a triage rule.

        `groups` is needed if `fit` had it and each group has its own threshold.
        """
        decided = self._decide(X, groups)
        if decided.dtype != bool:
            return decided
        return self.classes_[np.where(decided, self._column, 1 - self._column)]

    def to_sklearn(self) -> FixedThresholdClassifier:
        """A classifier that decides identically, and that runs without shiftcert."""
        check_is_fitted(self)
        return to_sklearn(
            self.certificate_, self.estimator_, positive=self.positive_, response_method=self._response
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def to_sklearn(
    certificate: Certificate | str | os.PathLike[str],
    model: Any,
    *,
    positive: Any = None,
    response_method: str = "auto",
) -> FixedThresholdClassifier:
    """A frozen copy of `model` with a binary certificate's threshold. Neither `fit` nor `clone` changes it.

    Parameters
    ----------
    certificate
        A certificate or its path. Its scores must be the model's scores for the positive class.
    positive
        The model's positive class, if the source's labels spelled it otherwise.
    response_method
        By default `"predict_proba"` if the certified scores lay in [0, 1], and else `"decision_function"`.
    """
    certificate = certificate if isinstance(certificate, Certificate) else load(certificate)
    if not certificate.certified:
        raise InputError(f"Nothing was certified, so there is no threshold to export. {certificate.reason}")
    if not certificate.rule.has_recall or not isinstance(certificate.threshold, float):
        raise InputError("Only a binary rule with one threshold for all rows can be exported. Use predict.")
    if is_booster(model) or is_detector(model):
        score = "the booster's score for the positive class" if is_booster(model) else "-decision_function(X)"
        raise InputError(
            "Only a scikit-learn classifier can be exported. Without shiftcert, flag the rows where the "
            f"score that was certified, such as {score}, is at least {certificate.threshold!r}."
        )
    response_method = _certified_response(certificate, response_method)
    classes = classes_of(model)
    column = _positive_column(classes, certificate.provenance.positive if positive is None else positive)
    return FixedThresholdClassifier(
        deepcopy(model if isinstance(model, FrozenEstimator) else FrozenEstimator(model)),
        # NumPy would round a plain float to the precision of float32 scores before it compares them.
        threshold=np.float64(certificate.threshold),
        pos_label=classes.tolist()[column],
        response_method=response_method_of(model, response_method),
    )


def _certified_response(certificate: Certificate, chosen: str) -> str:
    """The method whose output is on the certified scale."""
    if certificate.rule.on_probabilities():
        return "predict_proba" if chosen == "auto" else chosen
    scale = certificate.scores and certificate.scores.scales[0]
    one_sided = scale and Reference(np.array(scale.quantiles), scale.rows).gap_to_zero() is not None
    if chosen == "predict_proba" or (chosen == "auto" and one_sided):
        raise InputError(
            "The certified scores were not probabilities. If they are the model's decision_function as it "
            "comes, set response_method='decision_function'. If not, certify again on the model's own scores."
        )
    return "decision_function" if chosen == "auto" else chosen


def _positive_column(classes: NDArray[Any], positive: Any) -> int:
    if classes.shape != (2,):
        raise InputError(
            f"The model has the classes {listing(classes.tolist())}, but a binary rule needs two. "
            "For more, use CertifiedSetPredictor."
        )
    return int(binary_labels(as_table({"classes_": classes}, "model's"), "classes_", positive).argmax())
