"""A small seeded version of the validity runs: the default method, with estimated weights, on hard shifts."""

import json

import numpy as np
import pytest

from experiments.guarantee import __main__ as command
from experiments.guarantee import natural, shifts
from experiments.guarantee.draws import DELTA, repeat
from experiments.guarantee.saving import label_saving, rows_to_match
from tests.certify.tables import draws_to_catch, holds

pytestmark = pytest.mark.slow

SIZES = (2000, 5000)
POOLED = draws_to_catch(DELTA, 0.15)
"""With this many draws in all, a true rate of 15% fails nine times in ten."""
SHIFTS = ["category-by-number", "coded-levels", "correlation", "three-way", "missingness", "skewed"]
HOLES = [
    "hole-corner",
    "hole-diagonal",
    "hole-ring",
    "hole-limits",
    "rare-slanted",
    *list(shifts.RANDOM_HOLES)[:5],
]


@pytest.mark.parametrize(
    ("names", "options", "control"),
    [
        (SHIFTS, {}, {"method": "ltt"}),
        (HOLES, {}, {"drift": 1}),
        (["skewed", "ring", "missingness"], {"drift": 1}, {"method": "ltt"}),
    ],
    ids=["shifts", "holes", "no margin"],
)
def test_the_default_holds_where_a_control_does_not(names, options, control):
    def risks(draws, **options):
        return np.concatenate(
            [repeat(name, None, SIZES, range(draws), known=False, **options).risks for name in names]
        )

    default = risks(-(-POOLED // len(names)), **options)
    assert holds(default > 1, DELTA)
    assert np.mean(default > 0) > 0.9
    assert default.mean() > 0.3
    assert not holds(risks(2, **control) > 1, DELTA)


def test_margins_are_chosen_without_the_study_that_they_are_judged_on():
    def records(study, breaks_below):
        used = {str(factor): 1.1 if factor < breaks_below else 1 / factor for factor in (1.0, 1.5, 2.0)}
        return [{"study": study, "goal": goal, "used": used | {"own": 0.5}} for goal in ("fpr", "intervals")]

    both = records("calm", 1.5) + records("volatile", 2)
    assert natural.margins_without("volatile", [both]) == ("1.5", "1.5")
    assert natural.margins_without("calm", [both]) == ("2.0", "2.0")
    assert "0.500 / 0.000 /" in natural.tables({"natural": both})[0]


@pytest.mark.parametrize("name", shifts.KINDS)
def test_each_made_up_shift_matters(name):
    assert repeat(name, None, (20_000, 10), range(1), known=False, method="ltt").risks[0] > 1


def test_the_default_needs_fewer_labels_than_the_paper():
    assert label_saving("wave", None, range(15))["saving"] > 1


def test_rows_are_matched_on_a_known_curve():
    rows, _ = rows_to_match(10 / 9000**0.5, lambda n: 10 / n**0.5, 64_000)
    assert rows == pytest.approx(9000)


def test_the_command_writes_its_tables_and_plots(tmp_path):
    command.main(["--out", str(tmp_path), "--only", "wave", "--draws", "2", "--n-jobs", "1"])
    assert json.loads((tmp_path / "made-up.wave.json").read_text())["draws"] == 2
    assert "| wave |" in (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert (tmp_path / "made-up.png").stat().st_size > 0
