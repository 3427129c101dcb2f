"""Label saving: how many source rows a rival needs to match the default method's slack at 2,000."""

import numpy as np

from experiments.guarantee.draws import load, repeat

SOURCE_ROWS, TARGET_ROWS = 2000, 20_000
MOST_ROWS = 64_000
"""A rival that needs more gives a lower bound on the saving."""


def shared_grid(scenario, size=1000):
    """Quantiles, in the target, of the values at which a row's loss changes."""
    rows = scenario.population
    if scenario.task == "fpr":
        values = rows["score"].to_numpy()
    elif scenario.task == "intervals":
        values = np.abs(rows["label"].to_numpy() - rows["prediction"].to_numpy())
    else:
        classes = [name.removeprefix("score_") for name in scenario.score_columns]
        scores = rows.select(scenario.score_columns).to_numpy()
        values = scores[np.arange(len(rows)), np.searchsorted(classes, rows["label"].to_numpy())]
    levels = (np.arange(size) + 0.5) / size
    return np.quantile(values, levels, weights=scenario.p_target, method="inverted_cdf")


def rows_to_match(slack, slack_at, most):
    """Raise or lower the rival's rows until they bracket the slack, then interpolate in 1/√n."""
    curve = {2 * SOURCE_ROWS: slack_at(2 * SOURCE_ROWS)}
    while min(curve.values()) > slack and max(curve) < most:
        rows = min(max(curve) * (4 if min(curve.values()) > 1.5 * slack else 2), most)
        curve[rows] = slack_at(rows)
    while max(curve.values()) < slack and min(curve) > SOURCE_ROWS // 8:
        curve[min(curve) // 2] = slack_at(min(curve) // 2)
    sizes = np.array(sorted(curve, reverse=True))
    slacks = np.maximum.accumulate([curve[size] for size in sizes])
    return float(np.interp(slack, slacks, sizes**-0.5) ** -2), curve


def label_saving(name, folder, seeds, *, n_jobs=1):
    """Against `ltt-iw`, with the true weights and their true bound."""
    scenario = load(name, folder)
    # The overlap check finds nothing to correct in true weights, and skipping it saves time.
    shared = {"known": True, "n_jobs": n_jobs, "thresholds": shared_grid(scenario), "features": []}
    rival = {"weight_bound": scenario.weights.max()}
    slack = repeat(name, folder, (SOURCE_ROWS, TARGET_ROWS), seeds, **shared).slack

    violations = {}

    def rival_slack(rows):
        found = repeat(name, folder, (rows, TARGET_ROWS), seeds, method="ltt-iw", **shared, **rival)
        violations[rows] = found.violations
        return found.slack

    rows, curve = rows_to_match(slack, rival_slack, MOST_ROWS)
    return {
        "slack": slack,
        "saving": rows / SOURCE_ROWS,
        "at_least": min(curve.values()) > slack,
        "rival": curve,
        "rival_violations": violations,
    }
