"""Prediction intervals for individual treatment effects, the application on Qiu et al.'s poster.

For a treated person Y(1) is seen, so an interval for Y(0) is one for the effect Y(1) − Y(0). But Y(0) is seen
only among the untreated, who are healthier. If the recorded features explain who gets treated, that is a
covariate shift: the untreated are the source, and the treated the target. For the untreated the roles swap.
"""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LinearRegression

import shiftcert

ALPHA = 0.1
FEATURES = ["severity", "age"]


def study(n, rng):
    """Sicker people are treated more often, and vary more if untreated. A simulation knows both outcomes."""
    severity, age = rng.random((2, n))
    y0 = age - 2 * severity + rng.normal(0, 0.2 + severity)
    y1 = age - severity + 0.5 + rng.normal(0, 1.2 - severity)
    treated = rng.random(n) < expit(5 * severity - 2.5)
    return {
        "severity": severity,
        "age": age,
        "treated": treated,
        "outcome": np.where(treated, y1, y0),
        "effect": y1 - y0,
    }


def arm(people, treated):
    return {name: values[people["treated"] == treated] for name, values in people.items()}


def inputs(people):
    return np.column_stack([people[name] for name in FEATURES])


def effect_coverage(treated, method, training, calibration, new):
    """The share of new people in one arm whose interval holds their own effect."""
    others = arm(training, not treated)
    model = LinearRegression().fit(inputs(others), others["outcome"])

    def scored(people):
        return people | {"counterfactual": model.predict(inputs(people))}

    cert = shiftcert.certify(
        scored(arm(calibration, not treated)),
        scored(arm(calibration, treated)),
        at_most={"interval_miscoverage": ALPHA},
        score="counterfactual",
        label="outcome",
        features=FEATURES,
        method=method,
    )
    people = arm(new, treated)
    gaps = people["outcome"][:, None] - cert.predict(scored(people))
    low, high = np.sort(gaps if treated else -gaps).T
    return np.mean((low <= people["effect"]) & (people["effect"] <= high))


def main():
    rng = np.random.default_rng(0)
    samples = study(2000, rng), study(6000, rng), study(100_000, rng)
    print(f"Coverage of the individual effect (wanted: {1 - ALPHA:.0%})")
    for method, title in (("ltt", "ignoring the shift"), ("one-step", "one-step")):
        treated, untreated = (effect_coverage(each, method, *samples) for each in (True, False))
        print(f"{title:>18}: {treated:.1%} of the treated, {untreated:.1%} of the untreated")


if __name__ == "__main__":
    main()
