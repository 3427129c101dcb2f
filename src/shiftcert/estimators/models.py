"""Ask a user's fitted model for its classes and its scores."""

import inspect
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from shiftcert.data.categories import listing
from shiftcert.errors import InputError
from shiftcert.settings import one_of

RESPONSES = ("predict_proba", "decision_function")


def check_pipelines() -> None:
    """Raise `InputError` if a pipeline that is being fitted transforms X but not X_target.

    Untransformed rows can look just like a shift, and a pipeline tells its steps nothing about itself.
    Only the call stack shows it.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        caller = frame.f_locals.get("self") if frame.f_code.co_name.startswith("fit") else None
        if not isinstance(caller, Pipeline) or "X_target" in (caller.transform_input or ()):
            continue
        if steps := [name for name, step in caller.steps[:-1] if step not in (None, "passthrough")]:
            raise InputError(
                f"The pipeline passes X through {listing(steps)}, but not X_target. Wrap the whole fitted "
                "pipeline instead, as in CertifiedClassifier(pipeline). Or give X_target untransformed to "
                "Pipeline(..., transform_input=['X_target']), with metadata routing enabled and "
                "set_fit_request(X_target=True) on the wrapper."
            )


def column_names(X: Any) -> list[Any]:
    return nw.from_native(X).columns if nw.dependencies.is_into_dataframe(X) else []


def arranged(X: Any, names: Sequence[Any]) -> Any:
    """A frame's named columns in that order, if it has them all: some models go by position alone."""
    columns = column_names(X)
    # LightGBM remembers a name with underscores for its spaces.
    place = {str(name).replace(" ", "_"): j for j, name in enumerate(columns)}
    place |= {name: j for j, name in enumerate(columns)}
    if not len(names) or any(name not in place for name in names):
        return X
    order = [place[name] for name in names]
    return X if order == list(range(len(columns))) else nw.from_native(X)[:, order].to_native()


def respond(model: Any, method: str, X: Any) -> Any:
    return getattr(model, method)(arranged(X, getattr(model, "feature_names_in_", ())))


def response_method_of(model: Any, chosen: str) -> str:
    one_of("response_method", chosen, ("auto", *RESPONSES))
    wanted = RESPONSES if chosen == "auto" else (chosen,)
    for method in wanted:
        if hasattr(model, method):
            return method
    raise InputError(f"The model has no {' or '.join(wanted)}. Give a classifier that scores its classes.")


def classes_of(model: Any) -> NDArray[Any]:
    if not hasattr(model, "classes_"):
        raise InputError(
            "The model has no classes_. Give a classifier that is fitted, on rows other than these. For any "
            "other model, put its scores in a column, higher for the positive class, and call certify."
        )
    return np.asarray(model.classes_)


def class_scores(model: Any, method: str, X: Any) -> NDArray[Any]:
    """A column for each class, in the order of `classes_`, or for each label of a multi-label model."""
    scores = respond(model, method, X)
    if isinstance(scores, list) and np.ndim(scores[0]) == 2:
        return np.column_stack([each[:, -1] for each in scores])
    if method == "decision_function" and getattr(_last_step(model), "decision_function_shape", "") == "ovo":
        raise InputError("The model scores pairs of classes. Set its decision_function_shape to 'ovr'.")
    scores = np.asarray(scores)
    if scores.shape[1:] not in ((), (1,)):
        return scores
    return np.column_stack([(method == "predict_proba") - scores, scores])


def _last_step(model: Any) -> Any:
    return _last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def as_classes(y: NDArray[Any], classes: NDArray[Any]) -> NDArray[Any]:
    """The labels as the model spells them, so that 1, 1.0 and True agree."""
    place = {name: index for index, name in enumerate(classes.tolist())}
    found = np.fromiter(map(place.get, y.tolist(), repeat(-1)), dtype=np.intp, count=len(y))
    if (found < 0).any():
        row = int(found.argmin())
        label, hint = y.tolist()[row], ""
        if isinstance(label, float) and label % 1 > 0:
            hint = " For a continuous y, use CertifiedIntervalRegressor."
        elif len(classes) == 2 < len(set(y.tolist())) and isinstance(label, int | str):
            hint = " Only binary classification is supported by this model."
        raise InputError(
            f"y has the label {label!r} in row {row + 1}, but the model's classes are "
            f"{listing(classes.tolist())}. Give every row one of them.{hint}"
        )
    return classes[found]
