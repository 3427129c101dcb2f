"""The peers' side of each comparison. Like shiftcert, they start from scores and labels."""

import warnings
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.measure import Work


def mapie_controller(rows: int, risk: str, level: float, thresholds: Any, procedure: str) -> Work:
    """Its answer is the lowest threshold that it certifies, which is the one that shiftcert chooses."""
    from mapie.risk_control import BinaryClassificationController

    warnings.filterwarnings("ignore", "No predict parameters")  # The warm-up has too few rows.
    source = data.fraud_scores(rows)[0]
    chances = np.column_stack([1 - source["score"], source["score"]])

    def work() -> float | None:
        controller = BinaryClassificationController(
            lambda x: x, risk, level, 0.95, list_predict_params=thresholds, fwer_method=procedure
        )
        return min(controller.calibrate(chances, source["label"]).valid_predict_params.tolist(), default=None)

    return work


def mapie_wsr(rows: int, thresholds: Any) -> Work:
    """The bound alone, on the unweighted false positives. MAPIE's classes use it for multi-label sets."""
    from mapie.risk_control.methods import get_r_hat_plus

    source = data.fraud_scores(rows)[0]

    def work() -> None:
        losses = (source["score"][:, None] >= thresholds) & (source["label"][:, None] == 0)
        get_r_hat_plus(losses.astype(float), thresholds, "rcps", "wsr", 0.05, 0.25)

    return work


def skada_kmm(rows: int) -> Work:
    from skada import KMMReweightAdapter

    x, domain = np.vstack([table["x"] for table in data.flags(rows)]), np.repeat([1, -1], rows)

    def work() -> None:
        KMMReweightAdapter().fit(x, sample_domain=domain)

    return work


def boosting(both: Any, n_source: int) -> Work:
    """The chance that each row is the target's, cross-fitted over three folds."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import cross_val_predict

    model, in_target = HistGradientBoostingClassifier(random_state=0), np.arange(len(both)) >= n_source
    return lambda: len(cross_val_predict(model, both, in_target, cv=3, method="predict_proba"))


def boosting_on_normals(rows: int, width: int) -> Work:
    return boosting(np.vstack([table["x"] for table in data.flags(rows, width)]), rows)
