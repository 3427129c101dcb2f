"""The main job."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from shiftcert.certificate import Certificate
from shiftcert.jobs.certify.assembly import assemble
from shiftcert.jobs.certify.candidates import lay_out
from shiftcert.jobs.certify.comparisons import compare
from shiftcert.jobs.certify.domains import with_measured_drift
from shiftcert.jobs.certify.in_use import lacks_goal, with_any_goal, without_goal
from shiftcert.jobs.certify.reading import read_job
from shiftcert.jobs.certify.selection import examine_all
from shiftcert.jobs.certify.weighing import assume_shift, with_options_of_fit
from shiftcert.settings import Settings
from shiftcert.weights import Weights


def run(source: Any, target: Any, settings: Settings, progress: Callable[[str], None]) -> Certificate:
    """Read → weigh → form evidence → test → select → certificate."""
    if lacks_goal(settings):
        return without_goal(run(source, target, with_any_goal(settings), progress))

    progress("Reading the tables")
    job = read_job(source, target, with_options_of_fit(settings))

    progress("Checking overlap and weighing the source")
    shift = assume_shift(job)

    progress("Testing the candidates")
    layout = with_measured_drift(lay_out(job, shift))
    findings = examine_all(layout)
    comparisons = compare(layout, findings)

    progress("Writing the certificate")
    return assemble(layout, findings, comparisons)


def certify(
    source: Any,
    target: Any = None,
    *,
    at_most: Mapping[Any, float] | None = None,
    at_least: Mapping[Any, float] | None = None,
    confidence: float = 0.95,
    rule: str | None = None,
    value: str | None = None,
    score: str | Sequence[str] = "score",
    label: str = "label",
    positive: Any = None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    weights: str | Weights | None = None,
    weight_bound: float | None = None,
    weight_model: Any = "classifier",
    sample_weight: str | None = None,
    drift: float | str = "auto",
    domain: str | None = None,
    method: str = "augmented",
    thresholds: Any = None,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> Certificate:
    """Find the most useful threshold whose risks on the target are within their levels, or say why not.

    Parameters
    ----------
    source, target
        Labelled and unlabelled rows: a pandas, Polars or Arrow table, a dict of arrays, or a path.
        Without a target or weights, the guarantee is about the source.
    at_most, at_least
        Each risk's level, such as `{"fpr": 0.05}` or `{"recall": 0.8}`. A key may be a `Loss`.
    confidence
        The chance that the certificate is right, 1 − δ.
    rule
        `"triage"` approves, reviews or blocks, by two thresholds. By default the risks imply the rule.
    value
        A column, such as an amount, by which each row counts. A risk such as `"fpr_by_count"` counts
        rows alike.
    score
        The score column. For sets, a pattern such as `"score_*"`. For intervals, a prediction or a pair
        of quantiles, or patterns for several outputs.
    label, positive
        The label column, and the positive class.
    features, ignore
        The columns that describe the shift: by default all shared ones but the label and the weights.
    weights, weight_bound
        A column of known density ratios, and their bound. Or the result of `estimate_weights` on the
        same tables, which spares a second fit and gives the same certificate.
    weight_model
        `"classifier"`, `"kmm"`, `"vfkmm"` or a scikit-learn classifier. For other kernel options,
        `shiftcert.weights.KMM(...)` or `shiftcert.weights.VFKMM(...)`.
    sample_weight
        A column with the number of rows of the source population that each labelled row stands for.
    drift
        The factor by which a row's label odds may differ in the target. 1 is pure covariate shift. "auto" is
        a margin that covers most real drift under the default method with estimated weights, and else none.
    domain
        A source column of periods or sites, from which "auto" measures the drift. It is never a feature.
    method
        `"augmented"`, `"ltt"` (ignores the shift), `"ltt-iw"`, `"ltt-rs"`, `"one-step"` or `"tmle"`.
    thresholds
        The one threshold that you use today, to learn whether it still holds. It needs no goal: `metrics`
        then says how it does on the target. Or the candidates. The default grid is fine where the answer
        lies, and falls between tied scores.
    seed
        The same input and seed give the same certificate.
    progress
        Hears a few words as each stage begins.
    **options
        `value_cap`, `nonempty`, `spread`, `by`, `per_group`, `unit`, `weight_margin`, `label_margin`,
        `p_value`, `selection`, `starts`, `permutations`, `control_variate`, `bound_factor`,
        `second_moment`, `weight_bins`, `weight_smoothness`, `outcome_model`, `per_threshold`, `folds`,
        `encoding`, `separator`, `decimal`, `max_target_rows` and `n_jobs`; and for the record, `model_name`,
        `model_version`, `owner`, `source_dates`, `target_dates` and `review_date`: see docs/reference.md.

    Raises
    ------
    InputError
        For bad input. A refusal is no error: it is a certificate with `certified == False`.

    Examples
    --------
    >>> rows = {"score": [i / 200 for i in range(200)], "label": [0] * 180 + [1] * 20}
    >>> certify(rows, at_most={"fpr": 0.05}).threshold
    0.8825
    """
    named = {
        name: given
        for name, given in locals().items()
        if name not in ("source", "target", "progress", "options")
    }
    return run(source, target, Settings.of(named | options), progress or (lambda stage: None))
