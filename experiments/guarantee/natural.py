"""The default on shifts that really happened. Each case's target table is its population."""

from functools import cache
from itertools import product

import numpy as np
import polars as pl
from joblib import Parallel, delayed

import shiftcert
from experiments.guarantee.draws import scenario_module
from experiments.guarantee.summary import markdown

DRAWS, TARGET_ROWS = 5, 10_000
GOALS = ("fpr", "recall", "precision", "intervals")
CLASS_CONDITIONAL = GOALS[:2]
TENTH = {"negatives": 0.1}
STUDIES = {
    "natural": ("the default", 4000, {}, {}),
    "natural-ignored": ("ignoring the shift", 4000, {}, {"method": "ltt"}),
    "natural-many": ("the default, up to 20,000 source rows", 20_000, {}, {}),
    "history": ("all earlier periods or other sites: the default", 4000, {"history": True}, {}),
    "history-domain": ("the same with `domain=`", 4000, {"history": True}, {"domain": "domain"}),
    "tenth": ("a tenth of the negatives, undeclared", 4000, TENTH, {}),
    "tenth-declared": ("the same with `sample_weight=`", 4000, TENTH, {"sample_weight": "stands_for"}),
}
"""Each study's title, source rows, way of drawing them, and options."""
WANTED = 0.04
"""Margins are chosen for this share of false certificates, which leaves room for chance below 0.05."""


@cache
def _cases(folder):
    return scenario_module(folder, "natural").cases()


def _draws(folder, index, study, draws):
    case, (_, rows, drawing, options) = _cases(folder)[index], STUDIES[study]
    found = []
    for seed in range(100, 100 + draws):
        source, target, _ = case.draw(rows, TARGET_ROWS, seed, **drawing)
        if "sample_weight" in options:
            source = source.with_columns(stands_for=10 - 9 * pl.col("label"))
        if "domain" not in options:
            source = source.drop("domain", strict=False)
        cert = shiftcert.certify(source, target, **case.options, **options)
        places = [("own", dict(cert.chosen).get(None)), *(cert.drift.sensitivity if cert.drift else ())]
        used = {
            str(key): None if at is None else case.true_risk(cert.candidates[at]) / case.alpha
            for key, at in places
        }
        found.append({"study": case.study, "goal": case.goal, "name": case.name, "used": used})
    return found


def measure(study, folder, draws, n_jobs):
    """A record for each case and draw, with the share of the level that each margin's threshold used."""
    drawing = STUDIES[study][2]
    chosen = [
        index
        for index, case in enumerate(_cases(folder))
        if not ("history" in drawing and case.history["domain"].n_unique() < 3)
        and not ("negatives" in drawing and case.goal == "intervals")
    ]
    parts = Parallel(n_jobs)(delayed(_draws)(folder, index, study, draws) for index in chosen)
    return [record for part in parts for record in part]


def figures(used):
    """The shares of false certificates and of refusals, and the slack.

    A refusal is None, and uses nothing.
    """
    used = np.array(used, dtype=float)
    return np.mean(used > 1), np.mean(np.isnan(used)), 1 - np.minimum(np.nan_to_num(used), 1).mean()


def _cell(used):
    return "{:.3f} / {:.3f} / {:.2f}".format(*figures(used)) if len(used) else ""


def _row(title, records, used):
    return [
        title,
        _cell(used),
        *(_cell([u for u, r in zip(used, records, strict=True) if r["goal"] == goal]) for goal in GOALS),
    ]


def _under(record, margins):
    return record["used"][margins[record["goal"] not in CLASS_CONDITIONAL]]


def margins_without(left_out, both_sizes):
    """The margins with the least slack on the other studies, of those that are false seldom enough."""
    others = [[record for record in records if record["study"] != left_out] for records in both_sizes]

    def rank(margins):
        found = [figures([_under(record, margins) for record in records]) for records in others]
        return max(WANTED, *(false for false, _, _ in found)), found[0][2]

    return min(product([key for key in others[0][0]["used"] if key != "own"], repeat=2), key=rank)


def tables(results):
    """Each cell is false / refused / slack."""
    rows = [
        _row(STUDIES[study][0], records, [r["used"]["own"] for r in records])
        for study, records in results.items()
    ]
    if "natural" not in results:
        return [markdown(["", "all", *GOALS], rows)] if rows else []
    default = results["natural"]
    studies = list(dict.fromkeys(record["study"] for record in default))
    rows.append(_row("`drift=1`", default, [record["used"]["1.0"] for record in default]))
    both = [results[study] for study in ("natural", "natural-many") if study in results]
    margins = {study: margins_without(study, both) for study in studies}
    for title, records in zip(
        ("margins chosen with each study left out", "the same, up to 20,000 source rows"), both, strict=False
    ):
        rows.append(_row(title, records, [_under(record, margins[record["study"]]) for record in records]))
    by_study = [
        [*_row(study, own, [record["used"]["own"] for record in own]), " and ".join(margins[study])]
        for study in studies
        if (own := [record for record in default if record["study"] == study])
    ]
    return [
        markdown(["", "all", *GOALS], rows),
        markdown(["study", "all", *GOALS, "margins without it"], by_study),
    ]
