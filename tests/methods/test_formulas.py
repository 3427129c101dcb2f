"""Each method against a slow, literal version of its formula. Every p-value is computed, and in order."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta, binom, norm, pearson3
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from shiftcert import Loss, certify, stats
from shiftcert._random import stream
from shiftcert.methods import Split, one_step, tmle
from shiftcert.methods.asymptotic import gamma_evidence
from shiftcert.methods.clip import predicted_widths
from shiftcert.methods.evidence import Estimator
from shiftcert.methods.label_model import cross_fitted, from_pilot
from shiftcert.methods.sample import Sample
from tests.certify.tables import BOUND, RULES, examined, tables

SOURCE, TARGET = tables(450, 700)
W, DELTA = SOURCE["w"], 0.05
KNOWN = {"weights": "w", "features": ["x"]}


def literal(rule, t, rows=SOURCE):
    """Each row's loss, and whether it is in the event."""
    every, positive = np.ones(len(rows["x"]), dtype=bool), rows["label"] == 1
    if rule == "multilabel":
        has = rows["has"]
        return (has & (rows["tag"] < t)).sum(axis=1) / np.maximum(has.sum(axis=1), 1), has.any(axis=1)
    return {
        "fpr": (rows["score"] >= t, ~positive),
        "recall": (rows["score"] < t, positive),
        "sets": (rows["p"][np.arange(len(every)), rows["class"]] < t, every),
        "scaled": (np.abs(rows["y"] - rows["mid"]) > t * rows["sd"], every),
    }[rule]


# α, and the candidates from the safe end.
UP = np.linspace(0.02, 0.9, 23)
CASES = {
    "fpr": (0.2, UP[::-1]),
    "recall": (0.3, UP),
    "sets": (0.2, UP),
    "scaled": (0.2, 3 * UP[::-1]),
    "multilabel": (0.25, UP),
}


def agree(rule, p_value, rel=1e-6, target=TARGET, frame=False, **options):
    """`p_value(t, problem, at)` is the literal formula. The certificate must be that of a fixed sequence."""
    grid, source = CASES[rule][1], SOURCE
    if frame:
        source, target = (
            pl.DataFrame({n: v for n, v in rows.items() if v.ndim == 1}) for rows in (source, target)
        )
    options |= KNOWN | RULES[rule] | {"thresholds": grid}
    finding, layout = examined(source, target, **options)
    places = np.searchsorted(layout.grid, grid)
    expected = np.array([p_value(t, finding.problems[0], at) for t, at in zip(grid, places, strict=True)])
    passing = int(np.argmax(expected > DELTA))
    assert passing > 0
    assert certify(source, target, **options).threshold == grid[passing - 1]
    assert finding.passed[places].tolist() == [index < passing for index in range(len(grid))]
    if options.get("method") in ("ltt", "ltt-rs") or (target is None and "method" not in options):
        # These p-values do not depend on δ, so the same ones serve Holm's procedure.
        assert np.array_equal(
            examined(source, target, selection="holm", **options)[0].passed[places],
            stats.holm(expected, DELTA),
        )
    close = np.flatnonzero((expected > DELTA) & (expected < 0.999))
    assert finding.evidence[0].p_values.exact(places[close]) == pytest.approx(expected[close], rel=rel)


def shuffled(values):
    """In the order in which a sequential test reads them."""
    return values[np.argsort(stream(0, "blocks 0").permutation(len(values)))]


def wsr(losses, level):
    """Almeida et al., Theorem 8."""
    total, squares, capital, best = 0.5, 0.25, 1.0, 1.0
    for i, loss in enumerate(losses, 1):
        bet = min(1, np.sqrt(2 * np.log(1 / DELTA) / (len(losses) * squares / i)))
        capital *= 1 - bet * (loss - level)
        total += loss
        squares += (loss - total / (i + 1)) ** 2
        best = max(best, capital)
    return 1 / best


def primed(rule, t):
    """L′ of Theorem 9, before it is weighted."""
    loss, event = literal(rule, t)
    return np.where(event, loss, CASES[rule][0])


@pytest.mark.parametrize("method", ["ltt", "ltt-rs"])
@pytest.mark.parametrize("rule", CASES)
def test_ltt_with_and_without_rejection_sampling(rule, method):
    alpha, kept = CASES[rule][0], (stream(0, "rejection").random(len(W)) <= W / BOUND) | (method == "ltt")

    def p_value(t, *_):
        loss, event = literal(rule, t)
        loss = loss[event & kept]
        return stats.gaffke(loss, alpha) if rule == "multilabel" else binom.cdf(loss.sum(), len(loss), alpha)

    agree(rule, p_value, method=method, weight_bound=BOUND)


@pytest.mark.parametrize("rule", CASES)
@pytest.mark.parametrize(
    ("options", "bound"), [({"weight_bound": 2}, 2), ({"bound_factor": 1.5}, 1.5 * W.max())]
)
def test_ltt_iw(rule, options, bound):
    def p_value(t, *_):
        return wsr(shuffled(W * primed(rule, t)) / bound, CASES[rule][0] / bound)

    agree(rule, p_value, target=None, method="ltt-iw", **options)


@pytest.mark.parametrize("rule", CASES)
def test_control_variates(rule):
    def p_value(t, problem, _):
        pilot, tested, weighted = problem.source_rows.pilot, problem.source_rows.tested, W * primed(rule, t)
        assert len(pilot) == len(tested)
        eta = -np.cov(weighted[pilot], W[pilot])[0, 1] / W[pilot].var(ddof=1)
        low, high = min(eta * BOUND, 0) - eta, max((1 + eta) * BOUND, 0) - eta
        units = shuffled((weighted + eta * (W - 1))[tested])
        return wsr((units - low) / (high - low), (CASES[rule][0] - low) / (high - low))

    agree(rule, p_value, method="ltt-iw", weight_bound=BOUND, control_variate=True)


def test_ltt_iw_on_a_range_that_holds_negative_losses():
    loss = np.clip(SOURCE["y"] - SOURCE["mid"], -2, 1)
    options = {"weights": "w", "weight_bound": BOUND, "method": "ltt-iw"}
    cert = certify(SOURCE, at_most={Loss(loss, (-2, 1)): -0.05}, **options)
    expected = wsr((shuffled(W * loss) + 2 * BOUND) / (3 * BOUND), (2 * BOUND - 0.05) / (3 * BOUND))
    assert cert.risks[0].p_value == pytest.approx(expected)


def test_binned_upper_weights_take_half_of_delta():
    cut, level = np.sort(W)[len(W) // 2], DELTA / 2 / 8
    upper = np.empty(len(W))
    for side in (np.less, np.greater_equal):
        s, t = side(W, cut).sum(), side(TARGET["w"], cut).sum()
        upper[side(W, cut)] = beta.isf(level, t + 1, 700 - t) / beta.ppf(level, s, 450 - s + 1)

    def p_value(t, *_):
        return min(2 * stats.gaffke(upper * primed("scaled", t), 0.2, upper.max()), 1)

    options = KNOWN | RULES["scaled"] | {"method": "ltt-iw", "weight_bins": 2, "p_value": "gaffke"}
    cert = certify(SOURCE, TARGET, **options)
    assert cert.risks[0].p_value == pytest.approx(p_value(cert.threshold), rel=1e-4)
    assert cert.risks[0].estimate == pytest.approx(np.average(primed("scaled", cert.threshold), weights=W))


@pytest.mark.parametrize("rule", CASES)
def test_augmented_on_the_source_alone(rule):
    alpha = CASES[rule][0]

    def p_value(t, *_):
        return stats.gaffke(W * (primed(rule, t) - alpha), 0, BOUND * (1 - alpha))

    agree(rule, p_value, 1e-4, target=None, weight_bound=BOUND)


def forecast_at(forecast, at, n):
    return np.broadcast_to(forecast.expected(np.arange(n), np.array([at]))[0], (1, n))[0]


@pytest.mark.parametrize("rule", CASES)
def test_augmented_on_both_samples(rule):
    alpha = CASES[rule][0]

    def p_value(t, problem, at):
        forecasts = from_pilot(problem)
        clip = predicted_widths(problem, forecasts[1], problem.target_rows.pilot)[1]

        def q(rows, forecast):
            risky = {"fpr": rows["score"] >= t, "recall": rows["score"] < t}.get(rule, True)
            return np.maximum(
                forecast_at(forecast, at, len(rows["w"])), (1 - alpha) * risky - clip / rows["w"]
            )

        source = (W * (primed(rule, t) - alpha - q(SOURCE, forecasts[0])))[problem.source_rows.tested]
        target = q(TARGET, forecasts[1])[problem.target_rows.tested]
        n, units = min(len(source), len(target)), 0
        for index, terms in enumerate((source, target)):
            block = stream(0, f"blocks {index}").permutation(len(terms)) % n
            units += np.bincount(block, terms) / np.bincount(block)
        return stats.gaffke(np.minimum(units, clip + 1 - alpha), 0, clip + 1 - alpha)

    agree(rule, p_value, 1e-4)


@pytest.mark.parametrize("rule", ["fpr", "recall", "sets", "scaled"])
def test_augmented_with_estimated_weights(rule):
    """A shifted gamma law with the cumulants of Gaffke's sum, given one pseudo-observation in each sample."""
    alpha, grid = CASES[rule]
    finding, layout = examined(SOURCE, TARGET, features=["x"], drift=1, thresholds=grid, **RULES[rule])
    [problem], [evidence], at = finding.problems, finding.evidence, finding.chosen
    w, forecasts = problem.weights.source, cross_fitted(problem, fixed=True)
    assert problem.weights.uncovered == 0
    source = w * (primed(rule, layout.grid[at]) - alpha - forecast_at(forecasts[0], at, 450))
    target = forecast_at(forecasts[1], at, 700)
    assert evidence.excess[at] == pytest.approx(source.mean() + target.mean())
    assert evidence.stderr[at] == pytest.approx(np.sqrt(source.var() / 450 + target.var() / 700))

    samples = {"source": source, "target": target}
    terms = Estimator({name: constant_sample(values) for name, values in samples.items()}, np.zeros(1))
    steps = {"source": np.array([1.5 / 450]), "target": np.array([0.5 / 700])}
    found = gamma_evidence(terms, steps, np.zeros(1), dict.fromkeys(samples, 1.0), DELTA)
    coefficients = np.concatenate([*((v - v.mean()) / len(v) for v in samples.values()), *steps.values()])
    mean, sd = evidence.excess[at] + sum(steps.values())[0], np.linalg.norm(coefficients)
    law = pearson3(max(2 * np.sum(coefficients**3) / sd**3, 0), mean, sd)
    assert found.p_values.high[0] == pytest.approx(law.sf(0), rel=0.01)
    assert found.upper(0, DELTA) == pytest.approx(law.isf(DELTA), abs=1e-4)
    simulated = evidence.excess[at] + np.random.default_rng(0).exponential(size=(20_000, 1152)) @ coefficients
    assert found.upper(0, DELTA) == pytest.approx(np.quantile(simulated, 1 - DELTA), abs=0.06 * sd)


def constant_sample(values):
    return Sample(lambda rows, at: (values[rows][None], 1.0), np.arange(len(values)), 1, skewed=True)


@pytest.mark.parametrize("rule", ["fpr", "sets", "scaled", "multilabel", "loss", "classes"])
@pytest.mark.parametrize(
    "options", [{}, {"method": "one-step"}, {"outcome_model": LinearRegression()}], ids=str
)
def test_a_folds_own_labels_do_not_move_its_forecasts(rule, options):
    source, target = tables(900, 600)
    options = RULES[rule] | options | {"features": ["x", "score"]}
    options["thresholds"] = options.get("thresholds", np.linspace(0.02, 2.5 if rule == "scaled" else 0.9, 30))

    def forecasts(rows):
        problem = examined(rows, target, **options)[0].problems[0]
        on_source = cross_fitted(problem, options.get("outcome_model"), fixed="method" not in options)[0]
        at, rows = np.arange(problem.candidates), np.arange(900)
        parts = (
            np.broadcast_to(part(rows, at), (len(at), 900)) for part in (on_source.response, on_source.mass)
        )
        return np.vstack(list(parts)), problem.pair.folds[:900] == 0

    before, own = forecasts(source)
    order = np.arange(900)
    order[own] = np.random.default_rng(0).permutation(order[own])
    after, _ = forecasts(source | {name: source[name][order] for name in ("label", "class", "has", "y")})
    assert np.array_equal(before[:, own], after[:, own])
    assert not np.array_equal(before[:, ~own], after[:, ~own])


@pytest.mark.parametrize("rule", RULES)
def test_a_forecast_is_one_function_of_a_row_in_both_tables(rule):
    """Otherwise E_target q − E_source w·q is not zero, and every two-sample method is biased."""
    reversed_rows = {name: SOURCE[name][::-1] for name in TARGET}
    finding, layout = examined(SOURCE, reversed_rows, **KNOWN, **RULES[rule])
    problem, at = finding.problems[0], len(layout.grid) // 2
    source, target = (
        forecast_at(each, at, len(W))
        for each in from_pilot(replace(problem, models={}, source_rows=Split(np.arange(100), np.arange(100))))
    )
    assert source == pytest.approx(target[::-1])


def test_one_step_is_the_posters_estimator():
    """With a linear fit of the loss on x at each threshold, and the true g."""
    n, gamma = len(W) + len(TARGET["w"]), len(W) / (len(W) + len(TARGET["w"]))
    a, x = np.arange(n) < len(W), np.append(SOURCE["x"], TARGET["x"])[:, None]
    odds = np.append(W, TARGET["w"]) * (1 - gamma) / gamma

    def p_value(t, problem, _):
        folds, loss, q = problem.pair.folds, np.append(primed("scaled", t), np.zeros(n - len(W))), np.empty(n)
        for fold in range(3):
            train = a & (folds != fold)
            q[folds == fold] = (
                LinearRegression().fit(x[train], loss[train]).predict(x[folds == fold]).clip(0, 1)
            )
        psi = np.sum(np.where(a, odds * (loss - q), q)) / np.sum(~a)
        gradient = np.where(a, odds * (loss - q), q - psi) / (1 - gamma)
        return norm.cdf((psi - 0.2) / np.sqrt(np.mean(gradient**2) / n))

    options = {
        "method": "one-step",
        "per_threshold": True,
        "outcome_model": make_pipeline(LinearRegression()),
    }
    agree("scaled", p_value, 1e-4, frame=True, **options)


@pytest.mark.parametrize("rule", CASES)
def test_one_step_with_one_label_model(rule):
    made = {}

    def p_value(t, problem, at):
        source, target = made.get(0) or made.setdefault(0, one_step.OneStep().forecasts(problem))
        left = W * (primed(rule, t) - CASES[rule][0] - forecast_at(source, at, len(W)))
        right = forecast_at(target, at, len(TARGET["w"]))
        psi = left.mean() + right.mean()
        return norm.cdf(
            psi / np.sqrt(np.mean(left**2) / len(left) + np.mean((right - psi) ** 2) / len(right))
        )

    agree(rule, p_value, method="one-step")


@pytest.mark.parametrize("rule", CASES)
@pytest.mark.parametrize("weights_in_target", [True, False])
def test_tmle_solves_its_score_equation_in_each_fold_and_stays_in_range(rule, weights_in_target):
    target = {name: values for name, values in TARGET.items() if name != "w" or weights_in_target}
    alpha, grid = CASES[rule]
    finding, layout = examined(SOURCE, target, method="tmle", thresholds=grid, **KNOWN, **RULES[rule])
    problem, evidence = finding.problems[0], finding.evidence[0]
    on_source, on_target = tmle.targeted(problem, *tmle.Targeted().forecasts(problem))
    for at, t in enumerate(layout.grid):
        residuals = W * (primed(rule, t) - alpha - forecast_at(on_source, at, len(W)))
        assert np.bincount(problem.pair.folds[: len(W)], residuals) / 150 == pytest.approx(0, abs=2e-4)
        assert evidence.excess[at] == pytest.approx(forecast_at(on_target, at, 700).mean(), abs=2e-4)
    assert np.all(np.abs(alpha + evidence.excess / evidence.mass - 0.5) <= 0.5 + 1e-3)
