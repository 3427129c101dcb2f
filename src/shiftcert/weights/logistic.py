"""Ridge-penalised Newton fits on terms × rows arrays: logistic regression, and exponential tilting."""

from collections.abc import Callable

import numpy as np

from shiftcert._arrays import Floats

ROWS_AT_ONCE = 1 << 15


def expit(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(log_odds, -50, 50)))


def logit(chance: Floats, floor: float = 1e-6) -> Floats:
    chance = np.clip(chance, floor, 1 - floor)
    return np.log(chance / (1 - chance))


def gram(terms: Floats, weights: Floats) -> Floats:
    """terms · diag(weights) · termsᵀ, without a weighted copy of all the rows."""
    total = np.zeros((len(terms), len(terms)))
    for start in range(0, terms.shape[1], ROWS_AT_ONCE):
        piece = slice(start, start + ROWS_AT_ONCE)
        total += (terms[:, piece] * weights[piece].astype(terms.dtype)) @ terms[:, piece].T
    return total


def predict(coefficients: Floats, terms: Floats) -> Floats:
    return (coefficients.astype(terms.dtype) @ terms).astype(float)


def _newton(
    terms: Floats,
    penalty: Floats,
    start: Floats,
    total: Floats,
    cumulant: Callable[[Floats], tuple[float, Floats, Floats]],
) -> Floats:
    """Minimise Σ cumulant(β·x) − β·total + Σ penalty·β²/2. `cumulant` also gives its two derivatives."""

    def objective(beta: Floats) -> tuple[float, Floats, Floats]:
        value, slope, curvature = cumulant(predict(beta, terms))
        return float(value - beta @ total + penalty @ beta**2 / 2), slope, curvature

    beta, (value, slope, curvature) = start, objective(start)
    for _ in range(30):
        gradient = predict(slope, terms.T) - total + penalty * beta
        hessian = gram(terms, curvature)
        step = np.linalg.solve(hessian + np.diag(penalty + 1e-6 * hessian.diagonal() + 1e-9), gradient)
        if gradient @ step < 0.2:
            return beta - step
        for _ in range(20):
            trial = objective(beta - step)
            if trial[0] < value:
                break
            step /= 2
        else:
            break
        beta, (value, slope, curvature) = beta - step, trial
    return beta


def fit_logistic(
    terms: Floats,
    response: Floats,
    penalty: Floats,
    offset: Floats | float = 0.0,
    start: Floats | None = None,
    weights: Floats | float = 1.0,
) -> Floats:
    """The coefficients that predict a response in [0, 1], with each row counted by its weight."""

    def cumulant(linear: Floats) -> tuple[float, Floats, Floats]:
        odds = np.exp(np.clip(linear + offset, -300, 300))
        chance = odds / (1 + odds)
        return np.sum(weights * np.log1p(odds)), weights * chance, weights * chance / (1 + odds)

    start = np.zeros(len(terms)) if start is None else start
    return _newton(terms, penalty, start, predict(weights * response, terms.T), cumulant)


def fit_tilt(terms: Floats, weights: Floats, wanted: Floats, penalty: Floats) -> Floats:
    """The β for which weights·exp(β·x) brings the terms' weighted sums to `wanted`, up to the penalty."""

    def cumulant(linear: Floats) -> tuple[float, Floats, Floats]:
        tilted = weights * np.exp(np.minimum(linear, 50))
        return tilted.sum(), tilted, tilted

    return _newton(terms, penalty, np.zeros(len(terms)), wanted, cumulant)
