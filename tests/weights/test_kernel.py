import tracemalloc

import joblib
import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize
from scipy.spatial.distance import cdist, pdist
from scipy.special import ndtr

from shiftcert.data import Features
from shiftcert.errors import InputError
from shiftcert.weights import kernel, qp
from shiftcert.weights.kernel import bootstrap_count, extend_to_target, kmm, vfkmm

both = pytest.mark.parametrize("estimate", [kmm, vfkmm])


def table(values, n_source, n_levels=None):
    values = np.asarray(values, dtype=float).reshape(len(values), -1)
    counts = n_levels or [None] * values.shape[1]
    levels = tuple(count and tuple(map(str, range(count))) for count in counts)
    return Features(tuple(f"x{j}" for j in range(len(levels))), values, levels, n_source)


def shifted(n_source, n_target, d=3, shift=0.5):
    values = np.random.default_rng(0).normal(size=(n_source + n_target, d))
    values[n_source:, 0] += shift
    return table(values, n_source)


def mixed(n_source, n_target, shift=0.5):
    """Two numeric columns, a short and a long categorical one, gaps, and repeated rows."""
    rng, n = np.random.default_rng(1), n_source + n_target
    numbers = shifted(n_source, n_target, 2, shift).values
    values = np.column_stack([numbers, rng.integers(3, size=n), rng.integers(5, size=n) * 20])
    values[rng.random(values.shape) < 0.05] = np.nan
    values[:4] = values[4]
    return table(values, n_source, [None, None, 3, 100])


def literal_program(features, bandwidth=None):
    columns = []
    for column, levels in zip(features.values.T, features.levels, strict=True):
        if levels is None:
            filled = np.where(np.isnan(column), np.nanmean(column), column)
            columns.append((filled - filled.mean()) / filled.std())
        else:
            columns += [column == code for code in range(len(levels))] + [np.isnan(column)]
    x, n = np.column_stack(columns), features.n_source
    k = np.exp(-cdist(x[:n], x, "sqeuclidean") / (bandwidth or np.median(pdist(x))) ** 2)
    return k[:, :n], n * k[:, n:].mean(axis=1)


@pytest.mark.parametrize("pivots", [qp.MAX_PIVOTS, 0], ids=["pivoting", "safeguard"])
@pytest.mark.parametrize(
    ("shift", "settings", "binds"),
    [
        (0.5, {}, set()),
        (2.0, {"cap": 2.5}, {"cap"}),
        (0.5, {"bandwidth": 0.3}, {"sum"}),
        (0.5, {"epsilon": 0.0}, {"sum"}),
        (2.0, {"epsilon": 0.001, "bandwidth": 6.0}, {"sum"}),
        (3.0, {"cap": 2, "epsilon": 0.01}, {"cap", "sum"}),
        (0.5, {"cap": 1, "epsilon": 0.0}, {"cap", "sum"}),
    ],
)
def test_kmm_agrees_with_a_general_solver(monkeypatch, pivots, shift, settings, binds):
    monkeypatch.setattr(qp, "MAX_PIVOTS", pivots)
    n, features = 40, mixed(40, 60, shift)
    cap, epsilon = settings.get("cap", 10_000), settings.get("epsilon", 1 - n**-0.5)
    gram, linear = literal_program(features, settings.get("bandwidth"))
    reference = minimize(
        lambda w: (w @ gram @ w / 2 - linear @ w, gram @ w - linear),
        np.ones(n),
        jac=True,
        method="SLSQP",
        bounds=[(0, cap)] * n,
        constraints=LinearConstraint(np.ones(n) / n, 1 - epsilon, 1 + epsilon),
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    w = kmm(features, **settings)
    assert w @ gram @ w / 2 - linear @ w == pytest.approx(reference.fun, abs=1e-5)
    np.testing.assert_allclose(w[5:], reference.x[5:], atol=0.02)
    assert 0 <= w.min() <= w.max() <= cap
    assert abs(w.mean() - 1) <= epsilon + 1e-9
    tight = {"cap": np.isclose(w.max(), cap), "sum": np.isclose(abs(w.mean() - 1), epsilon)}
    assert {name for name in tight if tight[name]} == binds


@pytest.mark.parametrize("pivots", [qp.MAX_PIVOTS, 3])
@pytest.mark.parametrize("seed", range(6))
def test_nearly_singular_programs_meet_the_optimality_conditions(monkeypatch, pivots, seed):
    monkeypatch.setattr(qp, "MAX_PIVOTS", pivots)
    rng = np.random.default_rng(seed)
    gram, linear = literal_program(shifted(150, 200, d=1 + seed % 2, shift=rng.uniform(0, 3)))
    gram, linear = gram + kernel.RIDGE * np.eye(150), linear / 150
    upper = np.full(150, rng.choice([0.01, 0.05, 10]))
    x = qp.solve_qp(gram, linear, upper, (1, 1))
    gradient = gram @ x - linear
    assert x.sum() == pytest.approx(1, abs=1e-8)
    assert ((x >= 0) & (x <= upper)).all()
    assert gradient[x > 0].max() <= gradient[x < upper].min() + 1e-9  # no transfer of mass helps


def test_vfkmm_is_the_mean_of_kmm_over_bootstrap_samples():
    features = mixed(60, 80)
    gram, linear = literal_program(features)
    rng, epsilon = np.random.default_rng(3), 1 - 60**-0.5
    order, draws = rng.permutation(60), [[] for _ in range(60)]
    for rows in order[rng.integers(60, size=(bootstrap_count(60, 20, 0.9999), 20))]:
        face = gram[np.ix_(rows, rows)] + kernel.RIDGE * np.eye(20)
        mass = qp.solve_qp(face, linear[rows] / 60, np.full(20, 500.0), (1 - epsilon, 1 + epsilon))
        for row, share in zip(rows, mass, strict=True):
            draws[row].append(20 * share)
    np.testing.assert_allclose(vfkmm(features, seed=3, sample_size=20), [*map(np.mean, draws)], atol=1e-3)


@pytest.mark.parametrize(("n", "size"), [(2, 2), (2000, 1000), (10_000, 1000), (777, 50)])
def test_the_bootstrap_count_is_the_least_that_covers(n, size):
    count = bootstrap_count(n, size, 0.9999)
    assert (1 - 1 / n) ** (count * size) <= 1e-4 < (1 - 1 / n) ** ((count - 1) * size)


def test_vfkmm_keeps_the_constraints_after_averaging():
    w = vfkmm(shifted(300, 300, shift=2), cap=3, epsilon=0, sample_size=50)
    assert w.mean() == pytest.approx(1, abs=1e-9)
    assert 0 <= w.min() <= w.max() <= 3


def two_groups():
    return table(np.repeat([0, 1, 0, 1], [800, 200, 200, 800]), 1000, [2])


@both
def test_two_groups_get_their_true_ratio_on_both_sides(estimate):
    w = estimate(two_groups())
    # The small group's share of a bootstrap sample has a relative error of 6%, and plain KMM has none.
    rtol = 1e-4 if estimate is kmm else 0.2
    np.testing.assert_allclose(w, np.repeat([0.25, 4], [800, 200]), rtol=rtol)
    np.testing.assert_allclose(extend_to_target(two_groups(), w), np.repeat([0.25, 4], [200, 800]), rtol=rtol)


def test_rows_never_drawn_take_a_neighbours_weight():
    w = vfkmm(two_groups(), coverage=0.3, sample_size=500)
    np.testing.assert_allclose(w, np.repeat([0.25, 4], [800, 200]), rtol=0.25)


@both
def test_a_larger_target_does_not_scale_the_weights(estimate):
    w = estimate(shifted(1000, 10_000, d=10, shift=0))
    assert w.mean() == pytest.approx(1, abs=0.05)


@both
def test_the_weighted_source_mean_follows_the_target(estimate):
    features = shifted(500, 2000)
    assert np.average(features.values[:500, 0], weights=estimate(features)) == pytest.approx(0.5, abs=0.1)


def test_groups_with_sampled_targets_still_follow_the_target(monkeypatch):
    monkeypatch.setattr(kernel, "GROUP_ROWS", 200)
    monkeypatch.setattr(kernel, "GROUP_PAIRS", 200 * 300)
    features = shifted(900, 3000)
    w = vfkmm(features, sample_size=100)
    assert np.average(features.values[:900, 0], weights=w) == pytest.approx(0.5, abs=0.1)


@both
@pytest.mark.parametrize(
    "values",
    [
        np.tile(np.column_stack([np.arange(5), np.full(5, 0.1)]), (400, 1)),
        np.full((40, 2), 7.0),
        np.full((40, 1), np.nan),
        np.empty((40, 0)),
        np.tile([0, 1, np.inf, -np.inf, np.nan], 8),
        np.tile([1e308, -1e308, 0, 1], 10),
        np.tile([1e15, *range(19)], 2),
        np.ones(2),
    ],
    ids=["copies", "constant", "gaps", "no columns", "infinite", "huge", "outlier", "one row"],
)
def test_awkward_but_equal_samples_get_weights_near_one(estimate, values):
    features = table(values, len(values) // 2)
    w = estimate(features)
    np.testing.assert_allclose(w, 1, atol=1e-3 if estimate is kmm else 0.5)
    assert np.isin(extend_to_target(features, w), w).all()


@both
def test_units_column_order_and_constant_columns_do_not_matter(estimate):
    features = mixed(200, 200)
    values = np.column_stack([features.values * [1000, 1, 1, 1], np.full(400, 0.3)])[:, ::-1]
    changed = table(values, 200, [None, 100, 3, None, None])
    np.testing.assert_allclose(estimate(changed), estimate(features), atol=1e-6)


def test_the_seed_alone_decides():
    features = mixed(200, 200)
    with joblib.parallel_config(backend="threading"):
        assert np.array_equal(vfkmm(features, n_jobs=2), vfkmm(features, n_jobs=1))
    assert not np.array_equal(vfkmm(features, seed=1), vfkmm(features))


def test_many_rows_and_levels_need_no_large_matrix():
    rng = np.random.default_rng(0)
    features = table(np.column_stack([rng.normal(size=8000), np.arange(8000)]), 4000, [None, 8000])
    vfkmm(shifted(5, 5))  # imports are no part of the peak
    tracemalloc.start()
    extend_to_target(features, vfkmm(features, sample_size=200, coverage=0.5))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4000 * 4000  # an eighth of the kernel matrix


def test_target_weights_track_a_smooth_ratio():
    features = shifted(2000, 2000, d=2)
    ratio = np.exp(0.5 * features.values[:, 0] - 0.125)
    extended = extend_to_target(features, ratio[:2000])
    assert np.corrcoef(np.log(extended), np.log(ratio[2000:]))[0, 1] > 0.9
    assert np.mean(extended > 1) == pytest.approx(ndtr(0.25), abs=0.05)


def test_target_weights_are_as_large_as_those_that_carry_the_mass():
    features = shifted(1000, 3000)
    w = kmm(features)
    assert np.mean(w == 0) > 0.5
    assert extend_to_target(features, w).mean() == pytest.approx(np.average(w, weights=w), rel=0.15)


def test_kmm_refuses_a_source_that_it_cannot_hold():
    with pytest.raises(InputError, match=r"10,001.*vfkmm"):
        kmm(shifted(10_001, 10))


@pytest.mark.parametrize(
    ("name", "value"),
    [("cap", 0.5), ("epsilon", -1), ("bandwidth", 0), ("sample_size", 0), ("coverage", 1), ("cap", np.nan)],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(InputError, match=f"{name} is {value}"):
        vfkmm(shifted(10, 10), **{name: value})


@both
def test_an_empty_target_is_refused(estimate):
    with pytest.raises(InputError, match="the target 0"):
        estimate(shifted(10, 0))
