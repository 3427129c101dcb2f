"""A small seeded version of the validity runs: the default method, with estimated weights, on hard shifts."""

import json

import pytest

from experiments.guarantee import __main__ as command
from experiments.guarantee import shifts
from experiments.guarantee.draws import repeat
from experiments.guarantee.saving import label_saving, rows_to_match
from shiftcert.weights.overlap import search

SIZES = (2000, 6000)
KINDS = [
    "category-by-number",
    "coded-levels",
    "correlation",
    "three-way",
    "hole-corner",
    "hole-cube",
    "hole-diagonal",
    "hole-four-columns",
    "hole-off-diagonal",
    "hole-limits",
    "rare-slanted",
]


@pytest.mark.parametrize("name", KINDS)
def test_the_default_holds_where_ignoring_the_shift_does_not(name):
    default = repeat(name, None, SIZES, range(12), known=False)
    assert default.holds
    assert default.certified > 0.9
    assert default.slack < 0.8
    assert not repeat(name, None, SIZES, range(12), known=False, method="ltt").holds


def test_an_older_models_cut_holds_only_with_the_search_for_it(monkeypatch):
    default = repeat("hole-trees", None, (10_000, 6000), range(8), known=False)
    assert default.holds
    assert default.slack < 0.6
    monkeypatch.setattr(search, "additive_cut", lambda *_: None)
    assert not repeat("hole-trees", None, (10_000, 6000), range(8), known=False).holds


@pytest.mark.parametrize("name", shifts.KINDS)
def test_each_made_up_shift_matters(name):
    assert repeat(name, None, (20_000, 10), range(1), known=False, method="ltt").risks[0] > 1


def test_the_default_needs_fewer_labels_than_the_paper():
    assert label_saving("wave", None, range(15), known=True)["saving"] > 1


def test_rows_are_matched_on_a_known_curve():
    rows, _ = rows_to_match(10 / 9000**0.5, lambda n: 10 / n**0.5, 64_000)
    assert rows == pytest.approx(9000)


def test_the_command_writes_its_tables_and_plots(tmp_path):
    command.main(["--out", str(tmp_path), "--only", "wave", "--draws", "2", "--n-jobs", "1"])
    assert json.loads((tmp_path / "made-up.wave.json").read_text())["draws"] == 2
    assert "| wave |" in (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert (tmp_path / "made-up.png").stat().st_size > 0
