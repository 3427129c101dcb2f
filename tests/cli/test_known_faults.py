"""Small inputs on which a careless tool gives a false certificate, as files from the shell."""

import numpy as np
import pytest

WEIGHTED = ("augmented", "ltt-iw", "ltt-rs", "one-step", "tmle")
ONE_LOSS = "--loss loss --at-most loss=0.15 --json"


@pytest.fixture(params=["csv", "parquet"])
def tables(request, save):
    """Save a source and a target in each format, and return the start of the command line."""

    def write(*given):
        names = [f"{role}.{request.param}" for role in ("source", "target")]
        return " ".join(
            ["certify", *(save(name, rows).name for name, rows in zip(names, given, strict=False))]
        )

    return write


def two_groups(scale=1.0):
    """The risk is 0.10 on the source and 0.25 on the target."""

    def rows(a, b):
        return {"group": np.repeat(["A", "B"], [a, b]), "w": scale * np.repeat([0.25, 4], [a, b])}

    return rows(800, 200) | {"loss": np.repeat([1, 0, 1, 0], [40, 760, 60, 140])}, rows(200, 800)


@pytest.mark.parametrize("weights", ["--weights w", "--ignore w"])
def test_a_risk_that_the_shift_raises_is_refused(shell, tables, weights):
    line = f"{tables(*two_groups())} {ONE_LOSS}"
    done = shell(f"{line} {weights}")
    assert (done.status, done.json["certified"]) == (3, False)
    assert done.json["risks"][0]["estimate"] == pytest.approx(0.25, abs=0.03)
    assert shell(f"{line} --method ltt").status == 0


@pytest.mark.parametrize("method", WEIGHTED)
def test_weights_that_are_far_too_small_certify_nothing(shell, tables, method):
    done = shell(f"{tables(*two_groups(0.001))} {ONE_LOSS} --weights w --method {method}")
    assert done.status == 3 or (done.status == 2 and "'w'" in done.err)


def scored(n=300):
    return {"score": np.linspace(0, 1, n), "label": (np.arange(n) >= 0.8 * n).astype(int)}


def test_labels_in_any_spelling(shell, tables):
    def run(no, yes, flags=""):
        rows = scored() | {"label": np.where(scored()["label"], yes, no)}
        return shell(f"{tables(rows)} --at-most fpr=0.1 --json {flags}")

    runs = [run(0, 1), run(-1, 1), run(False, True), run("ok", "fraud", "--positive fraud")]
    assert [done.status for done in runs] == [0] * 4
    assert len({done.json["threshold"] for done in runs}) == 1
    for done in (run("ok", "fraud"), run("ok", "fraud", "--positive scam")):
        assert (done.status, done.out) == (2, "")
        assert "'fraud', 'ok'" in done.err
        assert "with --positive." in done.err


@pytest.mark.parametrize("method", WEIGHTED)
@pytest.mark.parametrize("weights", ["--weights w", "--ignore w"])
def test_a_category_that_the_source_lacks(shell, tables, method, weights):
    def rows(region):
        sure = np.random.default_rng(len(set(region))).uniform(0.8, 1, 500)
        return {"region": region, "score_a": sure, "score_b": 1 - sure, "w": np.full(500, 0.7)}

    source, target = rows(["old"] * 500) | {"label": ["a"] * 500}, rows(["old"] * 350 + ["new"] * 150)
    line = f"{tables(source, target)} --at-most miscoverage=0.1 --thresholds 0.5"
    done = shell(f"{line} --method {method} {weights}")
    assert done.status == 3
    assert "30% of the target" in done.words
    assert "set apart by 'region'" in done.words


@pytest.mark.parametrize(
    ("column", "value"), [("score", np.nan), ("label", np.nan), ("w", np.nan), ("w", -1), ("w", 2.5)]
)
def test_a_bad_value_is_named_with_its_row(shell, tables, column, value):
    rows = scored() | {"w": np.ones(300)}
    rows[column] = np.where(np.isin(np.arange(300), (6, 99)), value, rows[column])
    done = shell(f"{tables(rows)} --at-most fpr=0.1 --weights w --weight-bound 2 --json")
    assert (done.status, done.out) == (2, "")
    assert repr(column) in done.err
    assert "row 7" in done.err


def test_an_id_that_separates_the_tables(shell, tables):
    rng = np.random.default_rng(0)
    source = scored(600) | {"id": rng.permutation(600)}
    line = f"{tables(source, {'score': rng.random(600), 'id': 600 + np.arange(600)})} --at-most fpr=0.1"
    done = shell(line)
    assert done.status == 3
    assert "leave it out with --ignore id." in done.words
    assert shell(f"{line} --ignore id").status == 0
