"""The default learner: a cross-fitted stack of logistic regression and gradient boosting.

It learns both which table a row is from, and a row's label.
"""

from functools import partial

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert._parallel import parallel_map
from shiftcert._random import stream
from shiftcert.weights.groupings import group_effects
from shiftcert.weights.logistic import expit, fit_logistic, logit, predict
from shiftcert.weights.terms import Task, Terms

FOCUS, MAX_BOOSTED = 4, 24


def stacked_log_odds(task: Task, terms: Terms, seed: int, n_jobs: int | None = None) -> Floats:
    """Every row's log-odds: the members' out-of-fold predictions, mixed by a logistic regression.

    The members are the logistic model, boosting on all promising columns and on the best few, and an effect
    for each group of a grouping that matters. A booster that adds nothing on the first fold is dropped.
    """
    held_out = [np.flatnonzero(task.folds == fold) for fold in np.unique(task.folds)]
    widths = sorted({min(len(terms.promising), most) for most in (FOCUS, MAX_BOOSTED)})
    [first] = parallel_map(partial(_members, task, terms, widths, seed), held_out[:1], n_jobs=1)
    idle = [1 + at for at in range(len(widths)) if not _adds(task, held_out[0], first[0], first[1 + at])]
    widths = [width for at, width in enumerate(widths) if 1 + at not in idle]
    rest = parallel_map(partial(_members, task, terms, widths, seed), held_out[1:], n_jobs=n_jobs)
    members = np.empty((len(first) - len(idle), task.design.n_rows))
    for rows, part in zip(held_out, [np.delete(first, idle, axis=0), *rest], strict=True):
        members[:, rows] = part
    # The mix leans toward the logistic model, as far as the rows leave it in doubt.
    smooth = members[0].copy()
    members[1:] -= smooth
    members = np.vstack([np.ones(len(smooth)), members - members.mean(axis=1, keepdims=True)])
    penalty = np.append(0.01, np.full(len(members) - 1, 2.0))
    return smooth + fit_logistic(members[:, task.rows], task.response, penalty, smooth[task.rows]) @ members


def _adds(task: Task, held_out: Ints, smooth: Floats, member: Floats) -> bool:
    """Whether the member's departures from the logistic model follow that model's held-out residuals."""
    known = task.folds[task.rows] == task.folds[held_out[0]]
    places = np.searchsorted(held_out, task.rows[known])
    residual, departure = task.response[known] - expit(smooth[places]), (member - smooth)[places]
    products = residual * (departure - departure.sum() / max(len(places), 1))
    return bool(products.sum() > np.sqrt(products @ products))


def _members(task: Task, terms: Terms, widths: list[int], seed: int, held_out: Ints) -> Floats:
    """The log-odds at one fold's rows, from each member fitted on the other folds."""
    train = task.folds[task.rows] != task.folds[held_out[0]]
    rows, response = task.rows[train], task.response[train]
    both = np.concatenate([rows, held_out])
    beta = fit_logistic(terms.values.take(rows, axis=1), response, terms.penalty, start=terms.coefficients)
    smooth = predict(beta, terms.values)[both]
    members = [smooth[len(rows) :]]
    steps = [np.round(4 * smooth), *task.design.for_trees(terms.promising[: max(widths, default=0)], both)]
    members += [_boost(np.array(steps[: 1 + width]).T, response, seed) for width in widths]
    chance = expit(smooth[: len(rows)])
    members += [
        members[0] + group_effects(groups, rows, response, chance)[held_out] for groups in terms.groups
    ]
    return np.array(members)


def _boost(steps: Floats, response: Floats, seed: int) -> Floats:
    """Fit on the first rows of `steps`, and give the log-odds of the rest."""
    from sklearn import config_context
    from sklearn.ensemble import HistGradientBoostingClassifier

    n, rng = len(response), stream(seed, "boosting")
    label = rng.random(n) < response
    rarer = min(label.sum(), n - label.sum())
    if rarer < 20:
        return np.full(len(steps) - n, logit(np.array([(response.sum() + 0.5) / (n + 1)]))[0])
    # Rows of the commoner class teach little once they outnumber the others threefold.
    common = label == (label.mean() > 0.5)
    keep = min(1.0, 3 * rarer / (n - rarer))
    rows = np.flatnonzero(~common | (rng.random(n) < keep))
    size = int(np.clip(1.5 * np.cbrt(rarer), 10, 100))
    model = HistGradientBoostingClassifier(
        max_iter=size,
        learning_rate=0.3,
        max_leaf_nodes=int(np.clip(size // 3, 6, 31)),
        l2_regularization=5.0,
        early_stopping=False,
        categorical_features=None,
        random_state=seed,
    )
    with config_context(assume_finite=True, skip_parameter_validation=True):
        log_odds = model.fit(steps[rows], label[rows]).decision_function(steps[n:])
    return log_odds - np.log(keep) * (1 if label.mean() > 0.5 else -1)
