"""Faults that users of neighbouring libraries have met, each as a small input to `certify`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from shiftcert import InputError, Loss, certify, estimate_weights
from tests.certify.tables import METHODS, WEIGHTED, tables

FORMS = ["fpr", "recall", "sets", "intervals"]
FPR = {"at_most": {"fpr": 0.2}}


def losses(*counts):
    """For each (losses, rows), that many rows with the losses first."""
    return np.concatenate([np.arange(n) < lost for lost, n in counts])


def encode(form, lost, level):
    """Rows whose loss at the threshold 0.5 is `lost`, and the arguments that ask about it."""
    lost, zeros = np.asarray(lost), np.zeros(len(lost), dtype=int)
    right, wrong = np.where(lost, 0.1, 0.9), np.where(lost, 0.9, 0.1)
    rows, options = {
        "fpr": ({"score": wrong, "label": zeros}, {"at_most": {"fpr": level}}),
        "recall": ({"score": right, "label": zeros + 1}, {"at_least": {"recall": 1 - level}}),
        "sets": (
            {"score_0": zeros + 0.9, "score_1": zeros + 0.1, "label": lost.astype(int)},
            {"at_most": {"miscoverage": level}, "score": "score_*"},
        ),
        "intervals": ({"score": zeros, "label": lost * 1.0}, {"at_most": {"interval_miscoverage": level}}),
    }[form]
    return rows, options | {"thresholds": [0.5]}


def ask(form, lost, level, **options):
    rows, asked = encode(form, lost, level)
    return certify(rows, **asked | options)


def without(rows, *names):
    return {name: values for name, values in rows.items() if name not in names}


def two_groups(form, scale=1.0):
    """The source's risk is 0.10 and the target's 0.25."""
    source, options = encode(form, losses((40, 800), (60, 200)), 0.15)
    target, _ = encode(form, losses((10, 200), (240, 800)), 0.15)
    for rows, sizes in ((source, [800, 200]), (target, [200, 800])):
        rows |= {"group": np.repeat(["A", "B"], sizes), "w": np.repeat([0.25, 4], sizes) * scale}
    return source, without(target, "label"), options


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("method", WEIGHTED)
def test_a_shift_toward_the_risky_group_is_refused(form, method):
    source, target, options = two_groups(form)
    assert certify(source, **options).certified
    known = {"weights": "w", "method": method, **options}
    found = [
        certify(source, target, **known),
        certify(source, target, weight_bound=4, **known),
        certify(without(source, "w"), without(target, "w"), method=method, **options),
        certify(source, without(target, "w"), **known),
    ]
    if method not in ("one-step", "tmle"):
        found += [certify(source, **known), certify(source, weight_bound=4, **known)]
    for cert in found:
        assert (cert.certified, cert.threshold, cert.refusal.kind) == (False, None, "risk-too-high")
        assert abs(cert.risks[0].estimate - (0.75 if form == "recall" else 0.25)) < 0.06


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table, "csv", "parquet"])
def test_every_container_gives_that_refusal(container, tmp_path):
    source, target, options = two_groups("fpr")

    def held(rows, name):
        if not isinstance(container, str):
            return container(rows)
        getattr(pl.DataFrame(rows), f"write_{container}")(path := tmp_path / f"{name}.{container}")
        return path

    expected = certify(source, target, ignore=["w"], **options)
    assert certify(held(source, "source"), held(target, "target"), ignore=["w"], **options) == expected


@pytest.mark.parametrize("method", WEIGHTED)
@pytest.mark.parametrize("bound", [None, 4, 0.004])
def test_weights_on_the_wrong_scale_are_an_error(method, bound):
    source, target, options = two_groups("fpr", scale=1e-3)
    for rows in [target, without(target, "w")] + [None] * (method not in ("one-step", "tmle")):
        with pytest.raises(InputError, match=r"'w' has mean 0\.001"):
            certify(source, rows, weights="w", weight_bound=bound, method=method, **options)


@pytest.mark.parametrize("model", ["classifier", "kmm", "vfkmm", LogisticRegression()], ids=str)
def test_estimated_weights_ignore_the_tables_sizes_and_follow_a_shift(model):
    rng = np.random.default_rng(0)
    source, target = ({"x": rng.normal(size=n), "z": rng.normal(size=n)} for n in (1000, 10_000))
    alike = estimate_weights(source, target, weight_model=model).source
    assert alike.mean() == pytest.approx(1, abs=0.02)
    assert np.average(source["x"] > 0, weights=alike) == pytest.approx(0.5, abs=0.05)
    assert model in ("kmm", "vfkmm") or alike.std() < 0.2
    moved = estimate_weights(
        source, {"x": target["x"][:2000] + 0.5, "z": target["z"][:2000]}, weight_model=model
    )
    assert np.average(source["x"], weights=moved.source) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("method", ["augmented", "ltt"])
@pytest.mark.parametrize(
    ("lost", "n", "level", "p"),
    [(4, 100, 0.085, 0.0658), (7, 100, 0.13, 0.0431), (0, 58, 0.05, 0.0510), (0, 59, 0.05, 0.0485)],
)
def test_close_cases_are_decided_by_exact_counts(method, lost, n, level, p):
    table = Loss(losses((lost, n)).astype(np.float32))
    found = [ask(form, losses((lost, n)), level, method=method) for form in FORMS]
    found.append(certify({"x": np.zeros(n)}, at_most={table: level}, thresholds=[0.5], method=method))
    for cert in found:
        assert cert.risks[0].p_value == pytest.approx(p, abs=5e-5)
        assert cert.threshold == (0.5 if p < 0.05 else None)


@pytest.mark.parametrize("method", WEIGHTED)
def test_58_rows_without_a_loss_are_too_few_for_any_method(method):
    source, options = encode("intervals", losses((0, 58)), 0.05)
    target = {"score": np.zeros(500), "w": np.ones(500)}
    cert = certify(source | {"w": np.ones(58)}, target, weights="w", method=method, **options)
    assert cert.refusal.kind == "too-few-labels"


def test_clopper_pearson_refuses_fractional_losses():
    with pytest.raises(InputError, match="losses of 0 or 1"):
        certify({"x": np.zeros(99)}, at_most={Loss(np.full(99, 0.5)): 0.9}, p_value="clopper-pearson")


@pytest.mark.parametrize("form", FORMS)
def test_refusals_tell_too_few_rows_from_too_much_risk(form):
    few = ask(form, losses((0, 40)), 0.05)
    assert (few.refusal.kind, few.refusal.rows_needed) == ("too-few-labels", 59)
    assert "59" in few.reason
    for lost, outlook in ((20, "unlikely to help"), (11, "within noise")):
        high = ask(form, losses((lost, 200)), 0.05)
        assert high.refusal.kind == "risk-too-high"
        assert outlook in high.reason
    many = ask(form, losses((0, 80)), 0.05, thresholds=np.linspace(0.4, 0.6, 10), selection="bonferroni")
    assert (many.refusal.kind, many.refusal.rows_needed) == ("too-few-labels", 104)


def test_rows_needed_also_count_those_in_the_event():
    rows = {"score": [0.1] * 40 + [0.9] * 10, "label": [0] * 40 + [1] * 10}
    assert "About 74 are needed. Of those, 59" in certify(rows, at_most={"fpr": 0.05}).reason


@pytest.mark.parametrize(("selection", "passed"), [("fixed-sequence", [0, 1]), ("bonferroni", [0, 1, 3])])
def test_a_fixed_sequence_stops_at_its_first_failure(selection, passed):
    table = Loss(np.column_stack([losses((lost, 100)) for lost in (0, 2, 8, 3)]))
    cert = certify({"x": np.zeros(100)}, at_most={table: 0.1}, selection=selection)
    assert np.flatnonzero(cert.curve["certified"]).tolist() == passed
    assert cert.threshold == passed[-1]


@pytest.mark.parametrize("thresholds", [[0.95, 0.8, 0.6, 0.4], None])
@pytest.mark.parametrize("unflagged", [0, 600])
def test_precision_does_not_stall_where_few_rows_are_flagged(thresholds, unflagged):
    score = np.repeat([0.9, 0.7, 0.5, 0.1], [5, 195, 200, unflagged])
    rows = {"score": score, "label": ~losses((0, 5), (4, 195), (76, 200), (unflagged, unflagged))}
    cert = certify(rows, at_least={"precision": 0.9}, thresholds=thresholds)
    assert cert.predict(rows).sum() == 200
    assert "NaN" not in cert.to_json()
    assert not certify(rows, at_least={"precision": 0.9}, thresholds=[0.95]).certified


def test_labels_may_be_written_in_any_way():
    source, _ = tables()
    yes, words = source["label"] == 1, np.where(source["label"], "fraud", "ok")
    spellings = [(yes * 1, None), (yes * 2 - 1, None), (yes, None), (words, "fraud")]
    found = {certify(source | {"label": label}, positive=name, **FPR).threshold for label, name in spellings}
    assert len(found - {None}) == len(found) == 1
    for positive in (None, "scam"):
        with pytest.raises(InputError, match=r"'fraud'.*'ok'"):
            certify(source | {"label": words}, positive=positive, **FPR)


def test_a_messy_frame_is_matched_by_name_and_reaches_a_pipeline_intact():
    source, target = (
        pd.DataFrame({name: rows[name] for name in ("x", "group", "score", "label") if name in rows})
        for rows in tables()
    )
    source.loc[::9, "x"] = target.loc[::9, "x"] = np.nan
    shuffled = source.set_axis(np.random.default_rng(0).permutation(len(source)))
    steps = make_column_transformer((OneHotEncoder(), ["group"]), (SimpleImputer(), [0]))
    for model in ("classifier", make_pipeline(steps, LogisticRegression())):
        clean = certify(source, target, weight_model=model, **FPR)
        assert clean.certified
        assert clean.shift.balance[0].after < clean.shift.balance[0].before / 2
        assert certify(shuffled, target[target.columns[::-1]], weight_model=model, **FPR) == clean


@pytest.mark.parametrize("form", FORMS)
def test_a_pooled_guarantee_can_hide_a_group(form):
    rows, options = encode(form, losses((10, 900), (10, 100)), 0.05)
    rows["group"] = np.repeat(["A", "B"], [900, 100])
    assert certify(rows, **options).certified
    for per_group in (False, True):
        assert "in group 'B'" in certify(rows, by="group", per_group=per_group, **options).reason


@pytest.mark.parametrize("method", WEIGHTED)
@pytest.mark.parametrize("thresholds", [[0.5], None])
@pytest.mark.parametrize(
    ("usual", "unseen"),
    [(None, None), (0.7, np.inf), (0.7, 1e9), (0.7, 100), (0.7, None), (1, None), (1, 1), (1, np.inf)],
)
def test_a_category_that_the_source_lacks_is_refused_and_named(method, thresholds, usual, unseen):
    (source, options), (target, _) = (encode("sets", losses((0, 1000)), 0.1) for _ in range(2))
    source["region"] = np.resize(["north", "south"], 1000)
    target["region"] = np.where(new := np.arange(1000) < 300, "west", source["region"])
    options |= {"method": method, "thresholds": thresholds}
    if usual:
        source["w"], options["weights"] = np.full(1000, usual), "w"
    if unseen:
        target["w"] = np.where(new, unseen, usual)
    cert = certify(source, without(target, "label"), **options)
    assert cert.refusal.kind == "no-overlap"
    assert "30%" in cert.reason
    assert "'region'" in cert.reason


@pytest.mark.parametrize("weight", [1, 0.7])
def test_a_category_that_the_source_lacks_shows_in_a_hundred_rows(weight):
    rng = np.random.default_rng(0)

    def rows(shares):
        top, label = rng.uniform(0.7, 0.99, 100), rng.integers(2, size=100)
        score = np.where(label[:, None] == [0, 1], top[:, None], 1 - top[:, None])
        return {
            "score": score,
            "label": label,
            "x": rng.normal(size=100),
            "region": rng.choice(list("abc"), 100, p=shares),
        }

    source, target = rows([0.5, 0.5, 0]) | {"w": np.full(100, weight)}, rows([0.35, 0.35, 0.3])
    cert = certify(source, target, at_most={"miscoverage": 0.1}, weights="w", thresholds=[0.5])
    assert not cert.certified
    assert "'region'" in cert.reason


@pytest.mark.parametrize("method", WEIGHTED)
@pytest.mark.parametrize(
    ("side", "column", "value"),
    [(0, "label", np.nan)]
    + [(side, *bad) for side in (0, 1) for bad in [("score", np.nan), ("w", np.nan), ("w", -1), ("w", 9)]],
)
def test_a_bad_value_is_named_with_its_first_row(method, side, column, value):
    both = tables(100, 100)
    both[side][column] = np.where(np.isin(np.arange(100), [6, 50]), value, both[side][column])
    with pytest.raises(InputError, match=rf"'{column}' of the {('source', 'target')[side]}.* row 7\b"):
        certify(*both, weights="w", weight_bound=2, method=method, **FPR)


def test_a_missing_score_is_never_taken_as_not_flagged():
    with pytest.raises(InputError, match="row 2"):
        certify(tables()[0], **FPR).predict([0.3, np.nan])


@pytest.mark.parametrize("model", ["kmm", "vfkmm"])
def test_kernel_weights_survive_repeated_points_and_a_constant_column(model):
    source = {"x": np.repeat(np.arange(5.0), 200), "constant": np.ones(1000)}
    target = {"x": np.repeat(np.arange(5.0), [50, 50, 100, 100, 200]), "constant": np.ones(500)}
    weights = estimate_weights(source, target, weight_model=model).source
    assert weights.reshape(5, 200).mean(axis=1) == pytest.approx([0.5, 0.5, 1, 1, 2], abs=0.15)


@pytest.mark.parametrize("method", METHODS)
def test_neither_the_global_seed_nor_a_features_unit_matters(method):
    source, target = tables(300, 400)
    options = {"features": ["x", "score"], "method": method, **FPR}
    found = []
    for seed in (1, 2):
        np.random.seed(seed)  # noqa: NPY002
        found.append(certify(source, target, **options))
    assert found[0] == found[1]
    scaled = certify(source | {"x": source["x"] * 1000}, target | {"x": target["x"] * 1000}, **options)
    assert scaled.threshold == pytest.approx(found[0].threshold, abs=0.01)


@pytest.mark.parametrize("method", WEIGHTED)
@pytest.mark.parametrize("kind", ["number", "text", "time"])
def test_an_id_that_separates_the_tables_is_named_with_the_way_out(method, kind):
    source, target = tables(500, 500)
    ids = np.arange(1000)
    ids = {"number": ids, "text": np.char.add("c", ids.astype(str)), "time": ids.astype("datetime64[D]")}[
        kind
    ]
    source["id"], target["id"] = np.split(ids, 2)
    options = {"features": ["x", "id"], "method": method, **FPR}
    assert "ignore=['id']" in certify(source, target, **options).reason
    if kind == "number":
        assert certify(source, target, ignore=["id"], **options).certified


@pytest.mark.parametrize("method", METHODS)
def test_tied_scores_get_a_threshold_between_them_and_constant_ones_get_none(method):
    source, target = (rows | {"score": np.round(rows["score"] * 4) / 4} for rows in tables())
    options = {"weights": "w", "features": ["x"], "method": method, **FPR}
    cert = certify(source, target, **options)
    assert cert.threshold * 4 % 1 > 0
    assert np.array_equal(cert.predict(source), source["score"] >= cert.threshold)
    assert cert.predict(source)[source["label"] == 0].mean() < 0.2
    source, target = (rows | {"score": np.full(len(rows["x"]), 0.3)} for rows in (source, target))
    for thresholds in (None, [0.3], [0.5]):
        assert certify(source, target, thresholds=thresholds, **options).threshold is None
