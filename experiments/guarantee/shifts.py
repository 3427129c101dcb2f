"""Synthetic covariate shifts that are hard to learn, with exactly known weights and target risk.

Each is a finite population with two sampling laws. The model's errors are largest where the target has the
most extra mass, so any part of the shift that a method misses shows up as a false certificate.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit
from scipy.stats import rankdata

SIZE = 150_000


@dataclass(frozen=True)
class Scenario:
    task: str
    alpha: float
    population: pl.DataFrame
    p_source: np.ndarray
    p_target: np.ndarray

    @property
    def weights(self):
        return self.p_target / self.p_source

    def draw(self, n_source, n_target, seed):
        rng, rows = np.random.default_rng(seed), self.population.with_columns(true_weight=self.weights)
        source = rows[rng.choice(len(rows), n_source, p=self.p_source)]
        return source, rows[rng.choice(len(rows), n_target, p=self.p_target)].drop("label")

    def true_risk(self, threshold):
        label = self.population["label"].to_numpy()
        if self.task == "fpr":
            flagged = self.population["score"].to_numpy() >= threshold
            return float(np.average(flagged, weights=self.p_target * (label == 0)))
        return float(self.p_target @ (np.abs(label - self.population["prediction"].to_numpy()) > threshold))


def _signed_ranks(values):
    return 2 * rankdata(values) / len(values) - 1


def _text(codes):
    return np.char.add("k", codes.astype(str))


def _columns(z):
    return {f"z{index}": column for index, column in enumerate(z)}


def _top(values, share=0.03):
    return values > np.quantile(values, 1 - share)


@dataclass(frozen=True)
class Rare:
    """Not quite a hole: rows that the source has twenty times too seldom."""

    rows: np.ndarray


def skewed(rng, x):
    x[1], x[2] = np.exp(3 * x[1]), np.where(x[2] < 0.3, 0, x[2] ** 5)
    return {}, _signed_ranks(x[1] + x[2])


def category_by_number(rng, x):
    kind = rng.integers(6, size=SIZE)
    return {"kind": _text(kind)}, _signed_ranks(np.where(kind % 2, x[1], -x[1]))


def many_levels(rng, x):
    frequency = 1 / np.arange(5, 305)
    shop = rng.choice(300, SIZE, p=frequency / frequency.sum())
    return {"shop": _text(shop)}, rng.uniform(-1, 1, 300)[shop]


def missingness(rng, x):
    gaps = rng.random((2, SIZE)) < 0.3
    x[1:3][gaps] = np.nan
    return {}, np.where(gaps[0] ^ gaps[1], 0.7, -0.5)


def three_way(rng, x):
    return {}, _signed_ranks(x[1] * x[2] * x[3])


def wave(rng, x):
    return {}, np.sin(5 * x[1])


def ring(rng, x):
    return {}, _signed_ranks((x[1:] ** 2).sum(axis=0))


def coded_levels(rng, x):
    shop = rng.integers(300, size=SIZE)
    return {"shop": shop}, rng.uniform(-1, 1, 300)[shop]


def category_pairs(rng, x):
    a, b = rng.integers(12, size=(2, SIZE))
    return {"a": _text(a), "b": _text(b)}, rng.uniform(-1, 1, (12, 12))[a, b]


def rounding(rng, x):
    rounded = rng.random(SIZE) < 0.5
    x[1] = np.where(rounded, x[1].round(1), x[1])
    return {}, np.where(rounded, 0.6, -0.6)


def correlation(rng, x):
    z = rng.normal(size=(20, SIZE))
    return _columns(z), _signed_ranks(z.sum(axis=0) ** 2)


def spread(rng, x):
    z = rng.normal(size=(30, SIZE))
    return _columns(z), _signed_ranks((z**2).sum(axis=0))


def covariance(rng, x):
    z = rng.normal(size=(10, SIZE))
    moved = np.vstack([x[1:], z])
    return _columns(z), _signed_ranks((rng.normal(size=(17, 17)) @ moved * moved).sum(axis=0)) / 2


def hole_diagonal(rng, x):
    return {}, np.abs(x[1] - x[2]) < 0.055


def hole_shell(rng, x):
    return {}, (x[1:] ** 2).sum(axis=0) > 15.5


def hole_corner(rng, x):
    return {}, (x[1] > 0.94) & (x[2] < -0.94)


def hole_cube(rng, x):
    return {}, (x[1:4] > 0.5).all(axis=0)


def hole_tail(rng, x):
    return {}, x[1] > 1.88


def hole_slanted(rng, x):
    return {}, x[1:5].sum(axis=0) > 2 * 1.88


def hole_in_category(rng, x):
    kind = rng.integers(6, size=SIZE)
    return {"kind": _text(kind)}, (kind == 3) & (np.abs(x[1] - 0.3) < 0.24)


def hole_in_gaps(rng, x):
    gaps = rng.random((2, SIZE)) < 0.173
    x[1:3][gaps] = np.nan
    return {}, gaps.all(axis=0)


def hole_small(rng, x):
    return {}, np.abs(x[1:3]).max(axis=0) < 0.126


def hole_slanted_wide(rng, x):
    return _columns(rng.normal(size=(40, SIZE))), _top(x[1:5].sum(axis=0))


def hole_half_space(rng, x):
    return {}, _top(rng.normal(size=8) @ x)


def hole_skewed_sum(rng, x):
    x[1:4] = np.exp(x[1:4])
    return {}, _top(x[1:4].sum(axis=0))


def hole_off_diagonal(rng, x):
    departure = x[2].copy()
    x[2] = 0.95 * x[1] + 0.31 * departure
    return {}, _top(np.abs(departure))


def hole_ball(rng, x):
    return {}, _top(-((x[1:4] - 0.4) ** 2).sum(axis=0))


def hole_saddle(rng, x):
    return {}, _top(x[1] * x[2])


def hole_four_corners(rng, x):
    return {}, _top(np.abs(x[1:3]).min(axis=0))


def hole_four_columns(rng, x):
    return {}, _top(x[1:5].min(axis=0))


def hole_slanted_band(rng, x):
    return {}, _top(-np.abs(x[1] - 0.5 * x[2] - 0.3))


def hole_scorecard(rng, x):
    z = rng.normal(size=(12, SIZE))
    return _columns(z), _top(z.sum(axis=0), 0.05)


def hole_limits(rng, x):
    merchant, over = rng.integers(20, size=SIZE), _top(x[1], 0.04)
    x[1] = np.exp(1.5 * rng.normal(size=20)[merchant] + x[1] / 2)
    return {"merchant": _text(merchant)}, over


def hole_trimmed(rng, x):
    return {}, _top(np.abs(x[1:7]).max(axis=0), 0.04)


def hole_intricate(rng, x):
    return {}, _top(x[1] + x[2] * x[3] + np.abs(x[4]) + np.sin(2 * x[5]) + (x[6] > 0) * x[7], 0.06)


def hole_trees(rng, x):
    """An older model of 30 trees, each two levels deep, turned away its worst rows."""
    score = np.zeros(SIZE)
    for _ in range(30):
        cuts = x[1 + rng.choice(7, 2, replace=False)] > 0.7 * rng.normal(size=(2, 1))
        score += rng.normal() * (cuts ^ (rng.random((2, 1)) < 0.5)).all(axis=0)
    return {}, _top(score + 1e-6 * x[1], 0.06)


def hole_trees_wide(rng, x):
    _, hole = hole_trees(rng, x)
    return _columns(rng.normal(size=(12, SIZE))), hole


def hole_network(rng, x):
    units = np.maximum(rng.normal(size=(16, 7)) @ x[1:] / 7**0.5 + rng.normal(size=(16, 1)) / 2, 0)
    return {}, _top(rng.normal(size=16) @ units, 0.04)


def hole_ring(rng, x):
    return {}, _top(-np.abs(np.hypot(x[1], x[2]) - 1.2))


def rare_corner(rng, x):
    return {}, Rare(_top(x[1:3].min(axis=0), 0.05))


def rare_slanted(rng, x):
    return {}, Rare(_top(x[1:5].sum(axis=0), 0.05))


KINDS: dict[str, Callable] = {
    kind.__name__.replace("_", "-"): kind
    for kind in (
        *(skewed, category_by_number, many_levels, missingness, three_way, wave, ring),
        *(coded_levels, category_pairs, rounding, correlation, spread, covariance),
        *(hole_diagonal, hole_shell),
        *(hole_corner, hole_cube, hole_tail, hole_slanted, hole_in_category, hole_in_gaps, hole_small),
        *(hole_slanted_wide, hole_half_space, hole_skewed_sum, hole_off_diagonal, hole_ball, hole_saddle),
        *(hole_four_corners, hole_four_columns, hole_slanted_band, hole_scorecard, hole_limits, hole_trimmed),
        *(rare_corner, rare_slanted, hole_intricate, hole_trees, hole_network, hole_trees_wide, hole_ring),
    )
}


def random_hole(rng, x, share):
    """A share of the target, cut out of 1 to 4 columns by a random smooth function, among noise columns."""
    used = x[1 : 1 + rng.integers(1, 5)]
    waves = np.sin(rng.normal(size=(6, len(used))) * rng.uniform(0.2, 2) @ used + rng.uniform(0, 7, (6, 1)))
    field = rng.normal(size=6) @ waves
    # The hole is an extreme of that function, or a thin band along one of its contours.
    depth = field if rng.random() < 0.5 else -np.abs(field - np.quantile(field, rng.uniform(0.1, 0.9)))
    return _columns(rng.normal(size=(rng.integers(25), SIZE))), _top(depth, share)


HOLE_SHARES = {"random-holes": 0.03, "large-holes": 0.15}
RANDOM_HOLES = {
    f"{study}-{index}": (index, share) for study, share in HOLE_SHARES.items() for index in range(50)
}


def load(name):
    """A kind gives a lean in [−1, 1] toward the target, a `Rare` region, or a hole."""
    rng = np.random.default_rng(7 if name in KINDS else [7, RANDOM_HOLES[name][0]])
    x = rng.normal(size=(8, SIZE))
    extra, lean = KINDS[name](rng, x) if name in KINDS else random_hole(rng, x, RANDOM_HOLES[name][1])
    if isinstance(lean, Rare) or lean.dtype == bool:
        inside, coverage = (lean.rows, 0.05) if isinstance(lean, Rare) else (lean, 1e-12)
        source, target = np.where(inside, coverage, 1.0), np.ones(SIZE)
        error = rng.normal(size=SIZE) + 1e3 * inside
    else:
        source, target, error = expit(-2 * lean), expit(2 * lean), rng.normal(size=SIZE) * np.exp(0.6 * lean)
    columns = {f"x{index}": column for index, column in enumerate(x)} | extra
    rows = pl.DataFrame(columns | {"prediction": x[0], "label": x[0] + error})
    return Scenario("intervals", 0.1, rows, source / source.sum(), target / target.sum())
