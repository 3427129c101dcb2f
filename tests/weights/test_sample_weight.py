"""Sample weights that depend on the label tell the density ratio nothing about it."""

import numpy as np

import shiftcert


def test_raking_many_small_groups_keeps_the_share_of_positives():
    rng = np.random.default_rng(0)

    def rows(n):
        shares = rng.dirichlet(np.full(1500, 1.5))
        return {"shop": rng.choice(1500, n, p=shares).astype(str), "score": rng.random(n)}

    source, target, label = rows(4000), rows(10_000), rng.random(4000) < 0.4
    source |= {"label": label, "stands_for": np.where(label, 1.0, 10.0)}
    weights = shiftcert.estimate_weights(source, target, sample_weight="stands_for").source
    assert weights[~label].std() > 0.3 * weights[~label].mean(), "the groups were raked"
    assert abs(weights[label].mean() / weights[~label].mean() - 1) < 0.08
