"""The paper's first task: the false positive rate of a fraud model, with each credit domain as the target."""

from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

from experiments.papers.partition import DOMAINS
from experiments.papers.tasks import FLAGS, Array, Task, read_table
from experiments.papers.training import train
from shiftcert.synthetic import FraudShift

CREDIT = "credit_risk_score"
MISSING_AS_MINUS_ONE = (
    "prev_address_months_count",
    "current_address_months_count",
    "bank_months_count",
    "session_length_in_minutes",
    "device_distinct_emails_8w",
)
MISSING_IF_NEGATIVE = "intended_balcon_amount"
TRAINING_SHARE = 0.7


def read_baf(path: Path) -> pl.DataFrame:
    """Bank Account Fraud, with nulls for its codes of missing values, and without the month."""
    rows = read_table(path, ["fraud_bool", "month", CREDIT, MISSING_IF_NEGATIVE, *MISSING_AS_MINUS_ONE])
    return (
        rows.with_columns(
            *(pl.when(pl.col(name) != -1).then(name) for name in MISSING_AS_MINUS_ONE),
            pl.when(pl.col(MISSING_IF_NEGATIVE) >= 0).then(MISSING_IF_NEGATIVE),
        )
        .drop("month")
        .rename({"fraud_bool": "label"})
    )


def synthetic(n: int, seed: int) -> pl.DataFrame:
    return pl.DataFrame(FraudShift().population(n, seed)).drop("score")


def preprocess(rows: pl.DataFrame) -> pl.DataFrame:
    """Appendix A: gaps take the mean or the mode, numbers become z-scores, and constant columns go."""
    numbers, text = cs.numeric() - cs.by_name("label"), ~cs.numeric() - cs.by_name("label")
    rows = rows.with_columns(
        numbers.cast(pl.Float64).fill_nan(None).fill_null(strategy="mean"),
        text.cast(pl.String).fill_null(text.cast(pl.String).drop_nulls().mode().min()),
        pl.col("label").cast(pl.Int64),
    )
    rows = rows.select(column.name for column in rows if column.name == "label" or column.n_unique() > 1)
    return rows.with_columns((numbers - numbers.mean()) / numbers.std())


def task(data: str, rows: pl.DataFrame, stages: Array, target: int, trials: int, seed: int) -> Task:
    """The model learns from 70% of the two source domains. The other 30% of each controls the risk."""
    training = np.random.default_rng([seed, 1]).random(len(rows)) < TRAINING_SHARE
    in_source = (stages != target) & (stages < len(DOMAINS))
    features, labels = rows.drop("label"), rows["label"].to_numpy()
    x = features.with_columns(cs.string().rank("dense")).to_numpy()
    categorical = [j for j, kind in enumerate(features.dtypes) if kind == pl.String]
    model = train(x[training & in_source], labels[training & in_source], categorical, trials, seed)
    kept = ~training & (stages < len(DOMAINS))
    return Task(
        data,
        DOMAINS[target],
        FLAGS,
        np.asarray(model.predict(x[kept], num_threads=1))[:, None],
        labels[kept],
        {column.name: np.array(column.to_list()) for column in features.filter(kept)},
        source=np.flatnonzero(in_source[kept]),
        target=np.flatnonzero(stages[kept] == target),
    )
