"""Weights on their own."""

from collections.abc import Sequence
from typing import Any

from shiftcert.data import as_table
from shiftcert.jobs.certify.features import named_columns, pair_up
from shiftcert.settings import Settings
from shiftcert.weights.estimate import Weights, weigh


def estimate_weights(
    source: Any,
    target: Any,
    *,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    label: str = "label",
    weight_model: Any = "classifier",
    seed: int = 0,
    folds: int = 3,
    encoding: str = "utf-8",
    n_jobs: int | None = None,
) -> Weights:
    """Estimate the ratio of target to source density at every row of both tables, as `certify` does.

    Parameters
    ----------
    source, target
        A pandas, Polars or Arrow table, a dict of arrays, or a path. Neither needs labels.
    features, ignore
        The columns that describe the shift: by default all shared ones but the label.
        For images or text, use the class scores: `features="score_*"`.
    label
        The label column, if there is one. It is never a feature.
    weight_model
        `"classifier"`, `"kmm"`, `"vfkmm"`, a scikit-learn classifier, or for other kernel options
        `shiftcert.weights.KMM(...)` or `shiftcert.weights.VFKMM(...)`.
    seed, folds, encoding, n_jobs
        As in `certify`.

    Returns
    -------
    Weights
        `source` and `target` hold a weight for each row. Target rows that the source does not cover have
        the weight ∞, and their share is `uncovered`. The source's weights have the mean 1 − `uncovered`.

    Examples
    --------
    >>> found = estimate_weights({"group": ["a"] * 800 + ["b"] * 200}, {"group": ["a"] * 200 + ["b"] * 800})
    >>> round(float(found.source[-200:].mean()))
    4
    """
    settings = Settings(
        features=features, ignore=ignore, weight_model=weight_model, seed=seed, folds=folds, n_jobs=n_jobs
    )
    source, target = (as_table(*each, encoding=encoding) for each in ((source, "source"), (target, "target")))
    barred = dict.fromkeys(named_columns(source, label), "the label")
    return weigh(source, pair_up(source, target, barred, settings), settings)
