"""Repeated certification on a scenario, and the three figures that sum it up."""

import importlib.util
import sys
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binomtest

import shiftcert
from experiments.guarantee import shifts

DELTA = 0.05
RISKS = {
    "fpr": ("fpr", "score"),
    "sets": ("miscoverage", "score_*"),
    "intervals": ("interval_miscoverage", "prediction"),
}


@cache
def scenario_module(folder, name="scenarios"):
    """A module in the folder. scenarios.py has `load(name)`, and the lists `NAMES` and `HARD`."""
    spec = importlib.util.spec_from_file_location(name, Path(folder) / f"{name}.py")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@lru_cache(maxsize=2)
def load(name, folder=None):
    return (
        shifts.load(name)
        if name in (*shifts.KINDS, *shifts.RANDOM_HOLES)
        else scenario_module(folder).load(name)
    )


@dataclass(frozen=True)
class Outcome:
    """The true target risk of each draw's threshold, as a multiple of α. A refusal counts as 0."""

    risks: np.ndarray
    certified: float

    @property
    def violations(self):
        return int(np.sum(self.risks > 1))

    @property
    def holds(self):
        return binomtest(self.violations, len(self.risks), DELTA, alternative="greater").pvalue >= 0.01

    @property
    def slack(self):
        return float(1 - self.risks.mean())


def _risks(name, folder, sizes, seeds, known, options):
    scenario = load(name, folder)
    risk, score = RISKS[scenario.task]
    found = []
    for seed in seeds:
        source, target = scenario.draw(*sizes, seed)
        weighting = {"weights": "true_weight"} if known else {"ignore": ["true_weight"]}
        settings = {"at_most": {risk: scenario.alpha}, "score": score} | weighting | options
        threshold = shiftcert.certify(source, target, **settings).threshold
        found.append(np.nan if threshold is None else scenario.true_risk(threshold) / scenario.alpha)
    return found


def repeat(name, folder, sizes, seeds, *, known, n_jobs=1, **options):
    batches = [seeds[start : start + 25] for start in range(0, len(seeds), 25)]
    tasks = (delayed(_risks)(name, folder, sizes, batch, known, options) for batch in batches)
    risks = np.concatenate(Parallel(n_jobs)(tasks))
    return Outcome(np.nan_to_num(risks), float(np.mean(~np.isnan(risks))))
