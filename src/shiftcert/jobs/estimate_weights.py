"""Weights on their own."""

from collections.abc import Sequence
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from shiftcert._arrays import Bools
from shiftcert.data import Table, as_table
from shiftcert.errors import InputError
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
    sample_weight: str | None = None,
    domain: str | None = None,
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
    score, unit, sample_weight, domain, seed, folds, encoding, separator, decimal, n_jobs
        As in `certify`.

    Returns
    -------
    Weights
        `source` and `target` hold a weight for each row. Target rows that the source does not cover have
        the weight ∞. `uncovered_rows` lists their positions, `uncovered` is their share, and `columns` names
        what sets them apart. The source's weights have the mean 1 − `uncovered`.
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


def mark_uncovered(source: Path, target: Path, out: Path, settings: Settings) -> None:
    """Copy the target's file with a column `uncovered`."""
    from shiftcert.data.sources import Source
    from shiftcert.jobs.apply.appending import append_columns
    from shiftcert.jobs.apply.batches import read_batches

    options = {
        name: value
        for name, value in settings.chosen.items()
        if name in signature(estimate_weights).parameters
    }
    # Every row gets a mark, so none is thinned out, and known weights are no feature.
    left_out = [name for name in (options.pop("unit", None), settings.weights) if name]
    options |= {"ignore": [*settings.ignore, *left_out], "score": str(np.ravel(settings.score)[0])}
    marks = np.isinf(np.asarray(estimate_weights(source, target, **options).target))
    rows = Source(target, "target", settings.encoding, settings.separator, settings.decimal, keep_types=True)

    def column(batch: Table) -> dict[str, Bools]:
        if batch.find("uncovered"):
            raise InputError("The target already has a column 'uncovered'. Rename it first.")
        return {"uncovered": marks[np.asarray(batch.row_numbers) - 1]}

    first = as_table(target, "target", max_rows=2, **settings.dialect).names[:1]
    append_columns(
        rows, out.expanduser(), read_batches(rows, first, lambda sample: None), column, lambda done: None
    )
