"""The options of `certify`, for every command that certifies."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

from cyclopts import Group, Parameter

import shiftcert
from shiftcert.cli import values
from shiftcert.errors import InputError
from shiftcert.settings import Settings, one_of


def _in(title: str, position: int) -> Parameter:
    return Parameter(group=Group(title, sort_key=position))


GOAL = _in("Goal", 1)
OUTPUT = _in("Output", 2)
COLUMNS = _in("Columns", 3)
SHIFT = _in("Shift", 4)
METHOD = _in("Method", 5)
OWN_LOSS = _in("Your own loss", 6)
RUNNING = _in("Reading and running", 7)
RECORD = _in("For the record", 8)
_SEVERAL = Parameter(show_default=False, json_list=False)

Words = tuple[str, ...]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class CertifyOptions:
    """The arguments of `shiftcert.certify`, as a shell gives them.

    Parameters
    ----------
    at_most
        A risk and its highest level, such as fpr=0.05. Repeat it for several.
        Risks: fpr, fnr, fdr, flag_rate, miscoverage, interval_miscoverage, multilabel_fnr, selective_error,
        review_rate.
    at_least
        A measure and its lowest level, such as recall=0.8.
        Measures: recall, specificity, precision, npv, accuracy, flag_rate.
    confidence
        The chance that the certificate is right.
    thresholds
        The one threshold that you use today, to see how it does on the target. It needs no goal.
        Or the candidates: a list such as 0.1,0.2, or LOW:HIGH:COUNT. By default a grid that suits the scores.
    rule
        triage: approve, review or block, by two thresholds. By default the risks say which rule is meant.
    nonempty
        Keep each row's top class, so that no prediction set is empty.
    value
        A column, such as an amount, by which each row counts. A risk such as fpr_by_count still counts rows.
    value_cap
        The most that one row counts for. By default a cap is assumed that no row reaches.
    by
        A column whose groups must each meet the goal. It may be the label. Give several as a,b.
    per_group
        Give each group its own threshold.
    score
        The score column, by default score.
        For sets or several outputs, a pattern such as 'score_*'.
        For a pair of quantiles, give it twice.
    label
        The source's label column.
    positive
        The label of the positive class. Labels such as 1, true and yes need none.
    spread
        A column that scales each row's interval.
    unit
        A column, such as a customer id, whose rows are not independent. One row of each is used.
    features
        The columns that describe the shift, as a,b or a pattern. By default all that the tables share.
    ignore
        Columns to leave out of the features, such as ids and timestamps.
    weights
        A column of known ratios of target to source density.
    weight_bound
        The largest weight that any row could have.
    weight_model
        What estimates the weights: classifier, kmm, vfkmm, or one learner: logistic, boosting or forest.
    sample_weight
        A column with the number of rows that each labelled row stands for, if the source was sampled
        unevenly.
    drift
        The factor by which a row's label odds may differ in the target. 1 is pure covariate shift.
    domain
        A column of the source's periods or sites, from which the drift is measured.
    weight_margin
        Stay valid if each weight is off by up to this factor.
    label_margin
        Stay valid if the label's chances change by up to this much.
    method
        augmented, ltt (ignores the shift), ltt-iw, ltt-rs, one-step or tmle.
    p_value
        gaffke, betting, wsr, hoeffding-bentkus, bernstein, normal, clopper-pearson or self-normalised.
        By default the method's own test.
    selection
        How candidates are tested together: auto, fixed-sequence, split, bonferroni, holm or root.
    starts
        The number of starting points of a fixed sequence.
    permutations
        The number of row orders that the wsr test averages over.
    control_variate
        Use the weights as a control variate in ltt-iw.
    bound_factor
        Multiply the weights' bound by this factor.
    second_moment
        The source mean of the squared weights, for the self-normalised test.
    weight_bins
        Bound the weights in this many bins, in ltt-iw.
    weight_smoothness
        How much the densities may vary within one bin.
    outcome_model
        The learner that predicts the label: logistic, boosting or forest.
    per_threshold
        Fit an outcome model for each threshold, in one-step and tmle.
    folds
        The number of folds for cross-fitting.
    loss
        Columns of the source with a loss for each candidate, such as 'loss_*'.
        Set its level with --at-most loss=0.1.
        Candidates go in the order of their names, and the last certified one wins.
    loss_bounds
        The smallest and the largest loss that any row could have, by default 0 1.
    event
        A true-or-false column, or a pattern with one for each candidate, that marks the rows that count.
    monotone
        The risk never improves from one loss column to the next.
    seed
        The same input and seed give the same result.
    encoding
        The encoding of text files.
    separator
        The character between the values of a text file, if the file does not show it. Write a tab as tab.
    decimal
        The decimal mark of a text file, . or , if the file does not show it.
    max_target_rows
        A larger target is sampled down to this many rows.
    n_jobs
        The number of worker processes, or -1 for all cores.
    scheduler
        Run on the Dask cluster at this address, such as tcp://HOST:8786.
    model_name
        The model's name. This and the next five are kept in the certificate as you write them.
    model_version
        The model's version.
    owner
        Who answers for the model.
    source_dates
        The period of the source's rows.
    target_dates
        The period of the target's rows.
    review_date
        When the certificate is due for review.
    """

    at_most: Annotated[Words, GOAL, _SEVERAL] = ()
    at_least: Annotated[Words, GOAL, _SEVERAL] = ()
    confidence: Annotated[float, GOAL] = Settings.confidence
    thresholds: Annotated[Words, GOAL, _SEVERAL, Parameter(allow_leading_hyphen=True)] = ()
    rule: Annotated[str | None, GOAL] = None
    nonempty: Annotated[bool, GOAL] = False
    value: Annotated[str | None, GOAL] = None
    value_cap: Annotated[float | None, GOAL] = None
    by: Annotated[Words, GOAL, _SEVERAL] = ()
    per_group: Annotated[bool, GOAL] = False
    score: Annotated[Words, COLUMNS, _SEVERAL] = ()
    label: Annotated[str, COLUMNS] = Settings.label
    positive: Annotated[str | None, COLUMNS] = None
    spread: Annotated[str | None, COLUMNS] = None
    unit: Annotated[str | None, COLUMNS] = None
    features: Annotated[Words, SHIFT, _SEVERAL] = ()
    ignore: Annotated[Words, SHIFT, _SEVERAL] = ()
    weights: Annotated[str | None, SHIFT] = None
    weight_bound: Annotated[float | None, SHIFT] = None
    weight_model: Annotated[str, SHIFT] = Settings.weight_model
    sample_weight: Annotated[str | None, SHIFT] = None
    drift: Annotated[str, SHIFT] = "auto"
    domain: Annotated[str | None, SHIFT] = None
    weight_margin: Annotated[float, SHIFT] = Settings.weight_margin
    label_margin: Annotated[float, SHIFT] = Settings.label_margin
    method: Annotated[str, METHOD] = Settings.method
    p_value: Annotated[str | None, METHOD] = None
    selection: Annotated[str, METHOD] = Settings.selection
    starts: Annotated[int | None, METHOD] = None
    permutations: Annotated[int, METHOD] = Settings.permutations
    control_variate: Annotated[bool, METHOD] = False
    bound_factor: Annotated[float, METHOD] = Settings.bound_factor
    second_moment: Annotated[float | None, METHOD] = None
    weight_bins: Annotated[int | None, METHOD] = None
    weight_smoothness: Annotated[float, METHOD] = Settings.weight_smoothness
    outcome_model: Annotated[str | None, METHOD] = None
    per_threshold: Annotated[bool, METHOD] = False
    folds: Annotated[int, METHOD] = Settings.folds
    loss: Annotated[str | None, OWN_LOSS] = None
    loss_bounds: Annotated[tuple[float, float] | None, OWN_LOSS] = None
    event: Annotated[str | None, OWN_LOSS] = None
    monotone: Annotated[bool, OWN_LOSS] = False
    seed: Annotated[int, RUNNING] = Settings.seed
    encoding: Annotated[str, RUNNING] = Settings.encoding
    separator: Annotated[str | None, RUNNING] = None
    decimal: Annotated[str | None, RUNNING] = None
    max_target_rows: Annotated[int, RUNNING] = Settings.max_target_rows
    n_jobs: Annotated[int | None, RUNNING] = None
    scheduler: Annotated[str | None, RUNNING] = None
    model_name: Annotated[str | None, RECORD] = None
    model_version: Annotated[str | None, RECORD] = None
    owner: Annotated[str | None, RECORD] = None
    source_dates: Annotated[str | None, RECORD] = None
    target_dates: Annotated[str | None, RECORD] = None
    review_date: Annotated[str | None, RECORD] = None

    def keywords(self) -> dict[str, Any]:
        """The keyword arguments of `certify` that differ from their defaults."""
        found = {field.name: getattr(self, field.name) for field in fields(Settings)}
        found |= self._goal() | self._models()
        by = values.listed(self.by)
        found |= {
            "by": (by[0] if len(by) == 1 else by) or None,
            "score": (self.score[0] if len(self.score) == 1 else self.score) or Settings.score,
            "drift": self.drift if self.drift == "auto" else values.number(self.drift, "--drift", "1.5"),
            "features": values.listed(self.features) if self.features else None,
            "ignore": tuple(values.listed(self.ignore)),
            "thresholds": values.candidates(self.thresholds) if self.thresholds else None,
        }
        return Settings(**found).chosen

    def _goal(self) -> dict[str, Any]:
        at_most = values.levels(self.at_most, "--at-most", "fpr=0.05")
        at_least = values.levels(self.at_least, "--at-least", "recall=0.8")
        if self.loss is not None:
            if "loss" not in at_most | at_least:
                raise InputError("--loss needs a level, as in --at-most loss=0.1.")
            own = shiftcert.Loss(
                self.loss, self.loss_bounds or (0.0, 1.0), self.event, monotone=self.monotone
            )
            for levels in (at_most, at_least):
                if "loss" in levels:
                    levels[own] = levels.pop("loss")
        elif self.loss_bounds or self.event or self.monotone or "loss" in at_most | at_least:
            raise InputError("Your own loss needs its columns in the source, as in --loss 'loss_*'.")
        return {"at_most": at_most or None, "at_least": at_least or None}

    def _models(self) -> dict[str, Any]:
        one_of("weight_model", self.weight_model, ("classifier", "kmm", "vfkmm", *values.LEARNERS))
        if self.outcome_model is not None:
            one_of("outcome_model", self.outcome_model, values.LEARNERS)
        names = {"weight_model": self.weight_model, "outcome_model": self.outcome_model}
        return {key: values.learner(name) for key, name in names.items() if name in values.LEARNERS}


DEFAULTS = CertifyOptions()
