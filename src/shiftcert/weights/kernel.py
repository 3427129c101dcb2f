"""Density ratios by kernel mean matching, as in section 4.1.2 of Almeida et al.

KMM (Huang et al., 2006) picks the source weights w that minimise

    ‖ mean over the target of k(x, ·) − mean over the source of w(x)·k(x, ·) ‖²

subject to 0 ≤ w ≤ cap and |mean w − 1| ≤ ε, where k(x, x') = exp(−‖x − x'‖² / σ²). Distances are
between z-scored numbers and one-hot categories.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert._parallel import parallel_map
from shiftcert.data import Features
from shiftcert.errors import InputError
from shiftcert.weights.qp import meet_total, solve_qp

# Among weights that match equally well, this prefers the most even. It adds RIDGE·mean(w²)/n to
# an objective whose sampling noise is about 1/n.
RIDGE = 1e-6
KMM_ROWS = 10_000  # distinct source rows, whose kernel matrix takes 800 MB
GROUP_ROWS = 10_000
GROUP_PAIRS = 10**8
MEDIAN_ROWS = 1_000
DONOR_ROWS = 2_000
ONE_HOT_LEVELS = 64
BLOCK_CELLS = 2**17


def kmm(
    features: Features,
    *,
    seed: int = 0,
    cap: float = 10_000,
    epsilon: float | None = None,
    bandwidth: float | None = None,
) -> Floats:
    """KMM weights at the source rows, from one quadratic program.

    By default ε is 1 − 1/√n_source, and the bandwidth σ is the median distance between pooled rows
    (between 1,000 of them, drawn with `seed`, if there are more). Equal rows get equal weights.
    """
    epsilon = _checked_epsilon(features, cap, epsilon)
    source, target = _embed(features, bandwidth, np.random.default_rng(seed))
    if (distinct := len(source.distinct()[0])) > KMM_ROWS:
        raise InputError(
            f"KMM holds a kernel matrix of at most {KMM_ROWS:,} distinct source rows, and the source has "
            f'{distinct:,}. Use VFKMM (weight_model="vfkmm"), which needs no such matrix.'
        )
    return _match((source, _kernel_means(target, source)), cap, epsilon)


def vfkmm(
    features: Features,
    *,
    seed: int = 0,
    cap: float = 10_000,
    epsilon: float | None = None,
    bandwidth: float | None = None,
    sample_size: int = 1000,
    coverage: float = 0.9999,
    n_jobs: int | None = None,
) -> Floats:
    """Very fast KMM (Chandra et al., 2016): each source row's mean KMM weight over bootstrap samples.

    The samples have `sample_size` rows, and are so many that each row is drawn with
    probability `coverage`. A row never drawn takes the weight of the nearest one drawn.

    To keep the work linear, a source of over 10,000 rows is dealt at random into groups of at most
    that size, and a group meets at most 10⁸ / (its size) target rows. Each group draws its own, so
    that the noise of this sampling averages out.
    """
    epsilon = _checked_epsilon(features, cap, epsilon)
    _check_bootstrap(sample_size, coverage)
    rng = np.random.default_rng(seed)
    source, target = _embed(features, bandwidth, rng)
    match = partial(_match, cap=cap, epsilon=epsilon)
    weights = np.empty(len(source))
    for rows in np.array_split(rng.permutation(len(source)), math.ceil(len(source) / GROUP_ROWS)):
        group = source[rows]
        means = _kernel_means(target.sample(GROUP_PAIRS // len(group), rng), group)
        count = bootstrap_count(len(group), sample_size, coverage)
        samples = rng.integers(len(group), size=(count, sample_size))
        solved = parallel_map(match, ((group[drawn], means[drawn]) for drawn in samples), n_jobs=n_jobs)
        weights[rows] = _average(group, samples.ravel(), np.concatenate(solved))
    # Rows are drawn unequally often, so the average can leave the constraints that each sample met.
    total = (len(source) * (1 - epsilon), len(source) * (1 + epsilon))
    return meet_total(lambda shift: np.clip(weights + shift, 0, cap), total, (-weights.max(), 1.0))


def bootstrap_count(n: int, sample_size: int, coverage: float) -> int:
    """The fewest samples s with 1 − (1 − 1/n)^(s·sample_size) ≥ coverage."""
    return 1 if n == 1 else math.ceil(math.log1p(-coverage) / (sample_size * math.log1p(-1 / n)))


def extend_to_target(features: Features, source_weights: Floats, *, seed: int = 0) -> Floats:
    """Weights at the target rows: each takes that of a nearby source row.

    Under the target, a density ratio follows its source distribution tilted by w. A local average
    would lose this, since KMM puts its mass on few rows, and would understate the weights that
    the target meets. So the source row is drawn, with chance proportional to w times a kernel a
    quarter as wide as KMM's, from a weighted sample of 2,000.
    """
    if not source_weights.any():
        return np.zeros(len(features.values) - features.n_source)
    rng = np.random.default_rng(seed)
    source, target = _embed(features, None, rng)
    drawn = rng.choice(len(source), DONOR_ROWS, p=source_weights / source_weights.sum())
    donors, counts = np.unique(drawn, return_counts=True)
    order = rng.permutation(len(target))  # a block shares its noise, so its rows should be unrelated
    weights = np.empty(len(target))
    for rows, log_kernel in _log_kernel_blocks(target[order], source[donors], max_rows=32):
        # Adding Gumbel noise to log-chances and taking the largest draws from those chances.
        log_kernel += rng.gumbel(np.log(counts)) / 4**2
        weights[order[rows]] = source_weights[donors[log_kernel.argmax(axis=1)]]
    return weights


@dataclass(frozen=True)
class _Points:
    """Rows as the kernel sees them. Categories stay codes until a block of rows is needed."""

    numbers: Floats  # z-scores
    codes: Ints
    n_levels: Ints
    bandwidth: float = 1.0

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Rows) -> "_Points":
        return replace(self, numbers=self.numbers[rows], codes=self.codes[rows])

    def sample(self, at_most: int, rng: np.random.Generator) -> "_Points":
        return self if len(self) <= at_most else self[rng.choice(len(self), at_most, replace=False)]

    def distinct(self) -> tuple[Ints, Ints, Ints]:
        """The first row of each kind, the kind of each row, and the count of each kind."""
        table = np.ascontiguousarray(np.column_stack([np.zeros(len(self)), self.numbers, self.codes]))
        as_bytes = table.view(f"V{table[0].nbytes}").ravel()
        return np.unique(as_bytes, return_index=True, return_inverse=True, return_counts=True)[1:]

    def coordinates(self) -> tuple[Floats, Floats]:
        """Numbers and short one-hot columns in units of the bandwidth, and each row's squared length."""
        short = self.n_levels <= ONE_HOT_LEVELS
        widths = self.n_levels[short]
        one_hot = np.zeros((len(self), widths.sum()))
        np.put_along_axis(one_hot, self.codes[:, short] + widths.cumsum() - widths, 1.0, axis=1)
        x = np.hstack([self.numbers, one_hot]) / self.bandwidth
        return x, np.einsum("ij,ij->i", x, x)


def _embed(features: Features, bandwidth: float | None, rng: np.random.Generator) -> tuple[_Points, _Points]:
    """The source and the target, on their pooled scale. A missing category is a level of its own."""
    if bandwidth is not None and not 0 < bandwidth < math.inf:
        raise InputError(f"bandwidth is {bandwidth}, but must be positive. Omit it for the median distance.")
    numeric = [j for j, levels in enumerate(features.levels) if levels is None]
    n_levels = {j: len(levels) + 1 for j, levels in enumerate(features.levels) if levels is not None}
    numbers = np.empty((len(features.values), len(numeric)))
    for position, j in enumerate(numeric):
        numbers[:, position] = _z_scores(features.values[:, j])
    codes = np.nan_to_num(features.values[:, list(n_levels)] + 1).astype(np.int32)
    pooled = _Points(numbers, codes, np.array(list(n_levels.values()), dtype=int))
    pooled = replace(pooled, bandwidth=bandwidth or _median_distance(pooled.sample(MEDIAN_ROWS, rng)))
    return pooled[: features.n_source], pooled[features.n_source :]


def _z_scores(column: Floats) -> Floats:
    """A gap counts as the mean, and an infinity as the most extreme finite value on its side."""
    column = np.ascontiguousarray(column)
    finite = column[np.isfinite(column)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    if low == high:
        return np.zeros(len(column))
    column = np.clip(column, low, high) / max(-low, high)  # so that squares cannot overflow
    column[np.isnan(column)] = np.nanmean(column)
    # Distances ignore the centre. The median keeps ordinary rows precise beside a wild outlier.
    return (column - np.median(column)) / column.std()


def _median_distance(points: _Points) -> float:
    """Where most pairs of rows are equal the median is 0, and that of the other pairs stands in."""
    from scipy.spatial.distance import pdist

    squares = pdist(points.numbers, "sqeuclidean")
    if n_categorical := len(points.n_levels):
        squares += 2 * n_categorical * pdist(points.codes, "hamming")
    distances = np.sqrt(squares)
    return float(np.median(distances) or np.median(distances[distances > 0])) if distances.any() else 1.0


def _log_kernel_blocks(a: _Points, b: _Points, max_rows: int = 1024) -> Iterator[tuple[slice, Floats]]:
    """−‖a − b‖²/σ², for a few rows of `a` at a time, so that each block stays in the CPU's cache."""
    y, y_squared = b.coordinates()
    right = np.vstack([2 * y.T, -y_squared, -np.ones(len(b))])
    long_columns = np.flatnonzero(a.n_levels > ONE_HOT_LEVELS)
    step = min(max(BLOCK_CELLS // len(b), 16), max_rows)
    for start in range(0, len(a), step):
        rows = slice(start, start + step)
        x, x_squared = a[rows].coordinates()
        block = np.column_stack([x, np.ones(len(x)), x_squared]) @ right
        for j in long_columns:
            block -= (a.codes[rows, j, None] != b.codes[:, j]) * (2 / a.bandwidth**2)
        yield rows, block


def _kernel_blocks(a: _Points, b: _Points) -> Iterator[tuple[slice, Floats]]:
    for rows, block in _log_kernel_blocks(a, b):
        # Rounding can push an exponent above 0, and arithmetic near underflow is very slow.
        yield rows, np.exp(np.clip(block, -100, 0, out=block), out=block)


def _kernel_means(target: _Points, source: _Points) -> Floats:
    """The mean of k(x, ·) over the target, at each source row."""
    means = np.zeros(len(source))
    for start in range(0, len(source), 1024):
        rows = slice(start, start + 1024)
        for _, block in _kernel_blocks(target, source[rows]):
            means[rows] += block.sum(axis=0)
    return means / len(target)


def _match(sample: tuple[_Points, Floats], cap: float, epsilon: float) -> Floats:
    """KMM weights, given rows and their kernel means. The unknowns are the distinct rows' shares of mass."""
    points, means = sample
    first, kind, counts = points.distinct()
    gram = np.empty((len(first), len(first)))
    for rows, block in _kernel_blocks(points[first], points[first]):
        gram[rows] = block
    np.fill_diagonal(gram, 1 + RIDGE / counts)
    shares = counts / len(points)
    mass = solve_qp(gram, means[first], cap * shares, (1 - epsilon, 1 + epsilon))
    return np.minimum(mass / shares, cap)[kind]


def _average(points: _Points, drawn: Ints, weights: Floats) -> Floats:
    """Each row's mean weight over its draws, or that of the nearest row drawn."""
    counts = np.bincount(drawn, minlength=len(points))
    means = np.bincount(drawn, weights, len(points)) / np.maximum(counts, 1)
    seen, unseen = np.flatnonzero(counts), np.flatnonzero(counts == 0)
    for rows, log_kernel in _log_kernel_blocks(points[unseen], points[seen]):
        means[unseen[rows]] = means[seen[log_kernel.argmax(axis=1)]]
    return means


def _checked_epsilon(features: Features, cap: float, epsilon: float | None) -> float:
    n_source, n_target = features.n_source, len(features.values) - features.n_source
    if n_source == 0 or n_target == 0:
        raise InputError(f"KMM needs rows on both sides: the source has {n_source}, the target {n_target}.")
    if epsilon is None:
        epsilon = 1 - 1 / math.sqrt(n_source)
    if not 0 <= epsilon < 1:
        raise InputError(f"epsilon is {epsilon}, but must be at least 0 and below 1. Omit it for 1 − 1/√n.")
    if not cap >= 1:
        raise InputError(f"cap is {cap}, but must be at least 1, since density ratios average 1.")
    return epsilon


def _check_bootstrap(sample_size: int, coverage: float) -> None:
    if not (isinstance(sample_size, Integral) and 1 <= sample_size <= KMM_ROWS):
        raise InputError(f"sample_size is {sample_size}, but must be a whole number from 1 to {KMM_ROWS:,}.")
    if not 0 < coverage < 1:
        raise InputError(f"coverage is {coverage}, but must lie strictly between 0 and 1, such as 0.9999.")
