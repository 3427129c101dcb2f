"""Appendix F: LightGBM, tuned by Optuna's TPE for its 5-fold AUROC."""

from typing import Any

import lightgbm
import numpy as np
import optuna

from experiments.papers.tasks import Array

FIXED = {"objective": "binary", "metric": "auc", "bagging_freq": 1, "feature_pre_filter": False}
QUIET_AND_REPEATABLE = {"verbosity": -1, "num_threads": 1, "deterministic": True, "force_col_wise": True}


def suggest(trial: optuna.Trial) -> dict[str, Any]:
    """Table 2. LightGBM ignores `bagging_fraction` once a class has its own, so it goes to the positives."""
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.5, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 10, 201),
        "max_depth": trial.suggest_int("max_depth", -1, 21),
        "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 20, 101),
        "pos_bagging_fraction": trial.suggest_float("pos_bagging_fraction", 0.5, 1),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.5, 1),
        "num_iterations": trial.suggest_int("num_iterations", 50, 1000),
        "lambda_l2": trial.suggest_float("lambda_l2", 10, 10_000, log=True),
        "neg_bagging_fraction": trial.suggest_float("neg_bagging_fraction", 0.01, 0.5),
        "early_stopping_round": trial.suggest_int("early_stopping_round", 20, 100),
    }


def train(x: Array, labels: Array, categorical: list[int], trials: int, seed: int) -> lightgbm.Booster:
    """The best trial's model, refitted on all rows for as many rounds as its cross-validation kept."""
    rows = lightgbm.Dataset(x, labels, categorical_feature=categorical, free_raw_data=False)
    fixed = FIXED | QUIET_AND_REPEATABLE | {"seed": seed}

    def auroc(trial: optuna.Trial) -> float:
        curve = np.array(lightgbm.cv(fixed | suggest(trial), rows, nfold=5, seed=seed)["valid auc-mean"])
        trial.set_user_attr("rounds", int(curve.argmax()) + 1)
        return float(curve.max())

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(auroc, n_trials=trials)
    rounds = {"num_iterations": study.best_trial.user_attrs["rounds"], "early_stopping_round": 0}
    return lightgbm.train(fixed | study.best_params | rounds, rows)
