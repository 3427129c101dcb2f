"""Weights on their own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shiftcert.data import as_table
from shiftcert.jobs.certify.features import named_columns, pair_up, reserved_columns
from shiftcert.jobs.certify.units import one_row_per_unit
from shiftcert.jobs.certify.weighing import fit_of
from shiftcert.settings import Settings
from shiftcert.weights.estimated import EstimatedWeights, estimate


def estimate_weights(
    source: Any,
    target: Any,
    *,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    label: str = "label",
    score: str = "score",
    unit: str | None = None,
    weight_model: Any = "classifier",
    seed: int = 0,
    folds: int = 3,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
    n_jobs: int | None = None,
) -> EstimatedWeights:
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
    score, unit, seed, folds, encoding, separator, decimal, n_jobs
        As in `certify`.

    Returns
    -------
    Weights
        `source` and `target` hold a weight for each row. Target rows that the source does not cover have
        the weight ∞, and their share is `uncovered`. The source's weights have the mean 1 − `uncovered`.
        Give the result to `certify` as `weights`, with the same tables, to reuse the fit.

    Examples
    --------
    >>> found = estimate_weights({"group": ["a"] * 800 + ["b"] * 200}, {"group": ["a"] * 200 + ["b"] * 800})
    >>> round(float(found.source[-200:].mean()))
    4
    """
    given = {name: value for name, value in locals().items() if name not in ("source", "target")}
    settings = Settings(**given)
    source, target = (
        one_row_per_unit(as_table(rows, role, **settings.dialect), unit, seed)
        for rows, role in ((source, "source"), (target, "target"))
    )
    classes = list((source.match(score) or source.match(f"{score}_*")).values())
    pair = pair_up(
        source, target, reserved_columns(source, named_columns(source, label), settings), settings, classes
    )
    return replace(estimate(pair, weight_model), fitted_on=fit_of(pair, settings))
