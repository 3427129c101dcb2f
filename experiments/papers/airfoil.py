"""The shift of Tibshirani et al. (2019): intervals for an airfoil's noise, under an exponential tilt."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LinearRegression

from experiments.papers.tasks import INTERVALS, Task, read_table

FEATURES = ["Frequency", "Angle", "Chord", "Velocity", "Suction"]


def task(path: Path, seed: int) -> Task:
    """A linear model is fitted on a quarter of the rows. The rest are the population, so risks are exact."""
    rows = read_table(path, [*FEATURES, "Sound"]).with_columns(pl.col("Frequency", "Suction").log())
    rows = rows[np.random.default_rng(seed).permutation(len(rows))]
    fitting, rows = rows[: len(rows) // 4], rows[len(rows) // 4 :]
    model = LinearRegression().fit(fitting[FEATURES].to_numpy(), fitting["Sound"].to_numpy())
    tilt, everything = np.exp((rows["Suction"] - rows["Frequency"]).to_numpy()), np.arange(len(rows))
    return Task(
        "UCI Airfoil Self-Noise",
        "tilted by Suction / Frequency",
        INTERVALS,
        model.predict(rows[FEATURES].to_numpy())[:, None],
        rows["Sound"].to_numpy(),
        {name: rows[name].to_numpy() for name in FEATURES},
        source=everything,
        target=everything,
        weights=tilt / tilt.mean(),
        tilt=tilt,
    )
