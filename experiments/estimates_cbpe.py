"""NannyML's CBPE on saved draws. `experiments.estimates` runs this file in NannyML's own environment."""

import json
import os
import sys
import warnings
from pathlib import Path

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"

import nannyml
import numpy as np
import pandas as pd

METRICS = ["specificity", "recall", "precision", "accuracy", "f1"]


def estimate(draw):
    """With its default calibration, and the whole target as one chunk."""
    source, target = (
        pd.DataFrame({"score": draw[name], "flag": (draw[name] >= draw["threshold"]).astype(int)})
        for name in ("source", "target")
    )
    estimator = nannyml.CBPE(
        y_pred_proba="score",
        y_pred="flag",
        y_true="label",
        metrics=METRICS,
        problem_type="classification_binary",
        chunk_number=1,
    )
    estimator.fit(source.assign(label=draw["label"].astype(int)))
    found = estimator.estimate(target).filter(period="analysis").to_df()
    values = {name: float(found[name, "value"].iloc[0]) for name in METRICS}
    return values | {"fpr": 1 - values["specificity"]}


if __name__ == "__main__":
    nannyml.disable_usage_logging()
    warnings.simplefilter("ignore")  # They are about the single chunk, and realised metrics, which go unused.
    for path in Path(sys.argv[1]).glob("*.npz"):
        path.with_suffix(".json").write_text(json.dumps(estimate(np.load(path))))
    print("NannyML", nannyml.__version__)
