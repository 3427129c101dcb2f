"""The files in states/ stand for those that users have saved. Never write them again."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest

from shiftcert import InputError, load, monitor

FOLDERS = sorted((Path(__file__).parent / "states").iterdir())


def rows(start, stop):
    """Each saved state has counted rows(1000, 1050) and rows(1050, 1100)."""
    key = np.arange(start, stop)
    score = key * 0.6180339887 % 1
    return {"key": key, "score": score, "label": (key * 0.7548776662 % 1 < score**2).astype(int)}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize(("name", "id"), [("with-id", "key"), ("without-id", None)])
def test_a_saved_state_goes_on(folder, name, id, tmp_path):
    cert, state = folder / "certificate.json", shutil.copy(folder / f"{name}.json", tmp_path)
    assert monitor(cert, rows(1050, 1100), state=state).repeated
    resumed, fresh = monitor(cert, rows(1100, 1150), state=state), None
    for start in (1000, 1050, 1100):
        fresh = monitor(cert, rows(start, start + 50), state=fresh, id=id)
    assert (resumed.rows, resumed.batches) == (150, 3)
    assert resumed.risks[0].e_value == pytest.approx(fresh.risks[0].e_value)
    assert monitor(cert, rows(1000, 1050), state=state).repeated


def test_a_state_outlives_a_new_field_of_its_rule(tmp_path):
    cert = load(FOLDERS[0] / "certificate.json")
    later = dataclasses.make_dataclass("Later", [("new", int, 0)], bases=(type(cert.rule),), frozen=True)
    cert = dataclasses.replace(cert, rule=later(**vars(cert.rule)))
    state = shutil.copy(FOLDERS[0] / "with-id.json", tmp_path)
    assert monitor(cert, rows(1100, 1150), state=state).rows == 150


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_saved_state_notices_that_its_last_batch_has_grown(folder, tmp_path):
    state = shutil.copy(folder / "without-id.json", tmp_path)
    with pytest.raises(InputError, match="rows of batch 2"):
        monitor(folder / "certificate.json", rows(1050, 1150), state=state)
