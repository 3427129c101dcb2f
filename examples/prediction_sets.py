"""Train a multi-class model, wrap it as a certified set predictor, then report, apply and monitor.

    python examples/prediction_sets.py OUT [TABLE COLUMN]

TABLE is a Parquet file with numeric features and a `label`, such as UCI Letter Recognition. The target leans
toward the high values of COLUMN. Without a table, the rows are synthetic.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import shiftcert


def blobs():
    features, label = make_blobs(12_000, n_features=4, centers=8, cluster_std=5, random_state=0)
    return pd.DataFrame(features, columns=list("abcd")).assign(label=np.array(list("STUVWXYZ"))[label])


def main(out, table=None, column="a"):
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    rows = pd.read_parquet(table) if table else blobs()
    inputs = [name for name in rows if name != "label" and not name.startswith("score")]
    rows = rows[[*inputs, "label"]].sample(frac=1, random_state=0)
    in_target = np.random.default_rng(0).random(len(rows)) < 0.1 + 0.8 * rows[column].rank(pct=True)
    labelled, served = rows[~in_target], rows[in_target]
    train, source, target, later = labelled[::2], labelled[1::2], served[::2], served[1::2]

    model = LinearDiscriminantAnalysis().fit(train[inputs], train["label"])
    sets = shiftcert.CertifiedSetPredictor(model, at_most={"miscoverage": 0.1})
    cert = sets.fit(source[inputs], source["label"], X_target=target[inputs]).certificate_
    cert.save(out / "cert.json")
    cert.report(out / "report.html")
    print(cert.verdict, f"Mean set size: {sets.predict(target[inputs]).sum(axis=1).mean():.2f}.")

    def scored(rows):
        return rows.assign(**dict(zip(cert.rule.columns, model.predict_proba(rows[inputs]).T, strict=True)))

    scored(target[inputs]).to_csv(out / "target.csv", index=False)
    shiftcert.apply(out / "cert.json", out / "target.csv", out / "decided.csv")

    result = shiftcert.monitor(cert, scored(later))
    print(result.verdict)
    return cert, result


if __name__ == "__main__":
    main(*sys.argv[1:])
