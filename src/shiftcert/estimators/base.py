"""What the wrappers share: they turn a model's inputs and outputs into tables for `certify`."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from shiftcert.data import Table, as_table
from shiftcert.data.names import name_key
from shiftcert.data.table import sample_rows
from shiftcert.errors import InputError
from shiftcert.estimators.models import arranged, check_pipelines, column_names
from shiftcert.jobs.certify import certify
from shiftcert.jobs.certify.features import MAX_FEATURES
from shiftcert.rules import constraints
from shiftcert.settings import Settings

Columns = dict[str, Any]


@dataclass(eq=False, repr=False)
class CertifiedModel(BaseEstimator):  # type: ignore[misc]
    """A subclass says which columns its model's output and the labels become."""

    _models: ClassVar[tuple[str, ...]] = ("estimator",)
    _rules: ClassVar[tuple[str, ...]]
    _example: ClassVar[str]

    estimator: Any
    _: KW_ONLY
    at_most: Mapping[str, float] | None = None
    at_least: Mapping[str, float] | None = None
    confidence: float = 0.95
    features: Sequence[str] | Callable[[Any], Any] | None = None
    ignore: Sequence[str] = ()
    weight_bound: float | None = None
    weight_model: Any = "classifier"
    drift: float | str = "auto"
    domain: str | None = None
    method: str = "augmented"
    thresholds: Any = None
    by: str | Sequence[str] | None = None
    per_group: bool = False
    value: str | None = None
    value_cap: float | None = None
    seed: int = 0
    options: Mapping[str, Any] | None = None

    def _prepare(self, y: NDArray[Any]) -> tuple[Columns, dict[str, Any]]:
        """The label columns, and the arguments that tell `certify` how to read them and the scores."""
        raise NotImplementedError

    def _scores(self, X: Any) -> Columns:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        X_target: Any = None,
        sample_weight: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        target_weights: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        target_groups: ArrayLike | None = None,
        values: ArrayLike | None = None,
        target_values: ArrayLike | None = None,
    ) -> Self:
        """Certify a threshold, without refitting the model. A refusal is no error: see `certificate_`.

        Parameters
        ----------
        X, y
            Labelled source rows that the model was not trained on.
        X_target
            Unlabelled rows of the population that the model will serve.
        sample_weight
            How many rows of the source population each row of `X` stands for, on any scale.
        weights, target_weights
            Known ratios of target to source density, at the rows of `X` and, if known, of `X_target`.
        groups, target_groups
            Each row's group, to hold the risks within every group. For a column of `X`, set `by` instead.
        values, target_values
            What each row counts for, such as its amount. For a column of `X`, set `value` instead.
        """
        # A failed fit must not pair the old threshold with a new model.
        self.__dict__.pop("certificate_", None)
        self._check(X_target, weights, target_weights)
        self._check_pair("groups", groups, target_groups, X_target, "by")
        self._check_pair("values", values, target_values, X_target, "value")
        validate_data(self, X, y, skip_check_array=True)
        if X_target is not None:
            check_pipelines()
        # Copies, since a later refit of the user's own object would void the result.
        for name in self._models:
            setattr(self, f"{name}_", deepcopy(getattr(self, name)))
        described = self._describe(X, needed=X_target is not None)
        self._columns = column_names(X)
        self._names = {
            role: _free_name(role, described)
            for role in ("score", "label", "weight", "sample_weight", "group", "value")
        }
        labels, reading = self._prepare(np.asarray(y))
        known = {"weight": weights, "sample_weight": sample_weight, "group": groups, "value": values}
        source = self._table("source", described, self._scores(X) | labels, **known)
        arguments = self._arguments(described) | reading
        arguments |= {"weights": self._names["weight"]} if weights is not None else {}
        arguments |= {"sample_weight": self._names["sample_weight"]} if sample_weight is not None else {}
        arguments |= {"by": self._names["group"]} if groups is not None else {}
        arguments |= {"value": self._names["value"]} if values is not None else {}
        settings, target = Settings.of(arguments), None
        if X_target is not None:
            known = {"weight": target_weights, "group": target_groups, "value": target_values}
            target = self._target(X_target, described, settings, **known)
        self.certificate_ = certify(source, target, **arguments)
        return self

    def _check(self, X_target: Any, weights: Any, target_weights: Any) -> None:
        first = constraints(self.at_most, self.at_least)[0]
        if first.risk.rule not in self._rules:
            raise InputError(
                f"{type(self).__name__} has no risk {first.name}. Give one like {self._example}."
            )
        if target_weights is not None and (weights is None or X_target is None):
            raise InputError("target_weights has no meaning without weights and X_target. Give all three.")

    def _check_pair(self, name: str, on_source: Any, on_target: Any, X_target: Any, option: str) -> None:
        """Arrays that stand in for a column of X, which `option` would name."""
        if (on_target is not None) != (on_source is not None and X_target is not None):
            raise InputError(f"Give target_{name} when you give both {name} and X_target, and only then.")
        if on_source is not None and (column := getattr(self, option)) is not None:
            raise InputError(f"{option}={column!r} already names the {name}. Leave out {option} or {name}.")

    def _describe(self, X: Any, *, needed: bool) -> Table | None:
        """The columns that may describe the shift. An array's are named x_0, x_1, and so on."""
        X = self.features(X) if callable(self.features) else X
        if issparse(X):  # First, since one sparse format is also a dict.
            X = X.toarray() if needed and X.shape[-1] <= MAX_FEATURES else None
        elif column_names(X) or isinstance(X, Mapping):
            return as_table(X, "X")
        # As objects, a list of documents or of sequences is not padded to its longest item.
        array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if array.ndim == 2 and array.size:
            return as_table({"x": np.asarray(X)} if array.shape[1] > 1 else {"x_0": np.ravel(X)}, "X")
        if needed and (self.features is None or callable(self.features)):
            raise InputError(
                f"X is not a table of up to {MAX_FEATURES:,} columns, so it cannot describe the shift. "
                "Set features to a function that turns X into one, such as an embedding."
            )
        return None

    def _table(self, role: str, described: Table | None, columns: Columns, **known: Any) -> Table:
        columns = columns | {self._names[name]: each for name, each in known.items() if each is not None}
        if described is None:
            return as_table(columns, role)
        return replace(described, role=role).with_columns(columns)

    def _target(self, X: Any, source: Table | None, settings: Settings, **known: Any) -> Table:
        X = arranged(X, self._columns)
        described = self._describe(X, needed=True)
        table = self._table("target", described, self._scores(X), **known)
        if source is not None and self.features is None:
            source_only = [self.domain, (self.options or {}).get("sample_weight")]
            skipped = {source.find(name) for name in (*np.atleast_1d(self.ignore), *source_only) if name}
            if lacking := [name for name in source.names if name not in skipped and not table.find(name)]:
                raise InputError(
                    f"X has the column {lacking[0]!r}, and X_target does not. Give both in the same form, "
                    "or name the columns that describe the shift with features=."
                )
        rows = sample_rows(len(table), settings.max_target_rows, settings.seed)
        return table if rows is None else table.take(rows)

    def _arguments(self, described: Table | None) -> dict[str, Any]:
        own = [each.name for each in fields(CertifiedModel) if each.name not in ("estimator", "options")]
        options = dict(self.options or {})
        if taken := options.keys() & {*self.get_params(deep=False), "score", "label", "weights"}:
            raise InputError(f"options holds {min(taken)}, which the constructor or fit sets. Leave it out.")
        found = {name: getattr(self, name) for name in own} | options
        found["features"] = None if callable(self.features) else self.features
        if np.ravel(self.by or ()).tolist() == ["label"] and not (described and described.find("label")):
            found["by"] = self._names["label"]
        piped = any(isinstance(found.get(name), Pipeline) for name in ("weight_model", "outcome_model"))
        if piped and described is not None and found["features"] is None:
            # The user's pipeline gets the user's columns, without the scores.
            reserved = [found.get(name) for name in ("unit", "domain", "sample_weight")]
            found["features"] = [name for name in described.names if name not in reserved]
        return found

    def _decide(self, X: Any, groups: ArrayLike | None) -> NDArray[Any]:
        check_is_fitted(self)
        certificate = self.certificate_
        if not certificate.certified:
            raise InputError(
                f"Nothing was certified, so there is no threshold to apply. {certificate.reason}"
            )
        X = arranged(X, self._columns)
        scores, described = self._scores(X), None
        validate_data(self, X, reset=False, skip_check_array=True)
        if not certificate.shares_threshold and certificate.by != certificate.provenance.label:
            if self.by is None and groups is None:
                raise InputError(
                    "Each group has its own threshold. Give each row's group: predict(X, groups=)."
                )
            described = None if self.by is None else self._describe(X, needed=True)
        elif (
            self.by is not None
            and not callable(self.features)
            and certificate.by != certificate.provenance.label
        ):
            described = self._describe(X, needed=False)
        # The scores come from the model that was certified, so they are on its scale.
        return certificate.predict(self._table("rows", described, scores, group=groups), check_scale=False)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def __sklearn_clone__(self) -> Self:
        """A clone has no certificate, and the same fitted models."""
        bare = copy(self)
        bare.__dict__.update(dict.fromkeys(self._models))
        twin = BaseEstimator.__sklearn_clone__(bare)
        vars(twin).update({name: getattr(self, name) for name in self._models})
        return twin

    def __sklearn_tags__(self) -> Any:
        """What input is allowed is up to the model."""
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = deepcopy(self.estimator.__sklearn_tags__().input_tags)
        return tags


def _free_name(role: str, features: Table | None) -> str:
    """A name that no feature has or begins with, so that no feature is taken for a score or a label."""
    keys = [name_key(name) for name in features.names] if features else []
    while any(key.startswith(name_key(role)) for key in keys):
        role = f"model_{role}"
    return role
