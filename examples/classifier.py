"""Train, certify, report, apply and monitor a binary classifier.

    python examples/classifier.py OUT [TABLE COLUMN]

TABLE is a Parquet file with a 0/1 `label`, such as UCI Bank Marketing. The target leans toward the low values
of COLUMN. Without a table, the rows are synthetic.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import shiftcert
from shiftcert.synthetic import FraudShift


def main(out, table=None, column="age"):
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    rows = pd.read_parquet(table) if table else pd.DataFrame(FraudShift().draw(25_000, 1)[0])
    rows = rows.drop(columns="score", errors="ignore").sample(frac=1, random_state=0)
    in_target = np.random.default_rng(0).random(len(rows)) > 0.1 + 0.8 * rows[column].rank(pct=True)
    labelled, target = rows[~in_target], rows[in_target]
    train, source = labelled[::2], labelled[1::2]
    target, later = target[::2].drop(columns="label"), target[1::2]

    text = (
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        make_column_selector(dtype_exclude="number"),
    )
    model = make_pipeline(
        make_column_transformer(text, remainder="passthrough"),
        HistGradientBoostingClassifier(max_iter=40, max_depth=4, random_state=0),
    ).fit(train.drop(columns="label"), train["label"])
    source, target, later = (
        each.assign(score=model.predict_proba(each[model.feature_names_in_])[:, 1])
        for each in (source, target, later)
    )

    cert = shiftcert.certify(source, target, at_most={"fpr": 0.05})
    cert.save(out / "cert.json")
    cert.report(out / "report.html")
    print(cert.verdict)

    target.to_csv(out / "target.csv", index=False)
    shiftcert.apply(out / "cert.json", out / "target.csv", out / "decided.csv")

    result = None
    for start in range(0, len(later), 1000):
        result = shiftcert.monitor(cert, later[start : start + 1000], state=result)
    print(result.verdict)
    return cert, result


if __name__ == "__main__":
    main(*sys.argv[1:])
