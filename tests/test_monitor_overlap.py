"""Without ids no row counts twice, and rows that are alike by chance all count."""

import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest

from shiftcert import InputError, certify, monitor
from shiftcert.jobs.monitor.state import locked


def draw(seed, n, levels=None):
    """With `levels`, the scores take only that many values."""
    rng = np.random.default_rng(seed)
    score = rng.random(n) if levels is None else (rng.integers(levels, size=n) + 0.5) / levels
    return pd.DataFrame({"score": score, "label": (rng.random(n) < score**2).astype(int)})


def certified(levels=None):
    return certify(draw(0, 2000, levels), at_most={"fpr": 0.4})


def feed(cert, batches):
    state = None
    for batch in batches:
        state = monitor(cert, batch, state=state)
    return state


LATER = {
    "grown": lambda rows: rows[:250],
    "newest first": lambda rows: pd.concat([rows[200:250], rows[:200]]),
    "rolling": lambda rows: rows[100:300],
    "grown and shuffled": lambda rows: rows[:250].sample(frac=1, random_state=0),
    "sorted, with the day of export": lambda rows: rows[:250].sort_values("score").assign(exported=2),
    "rounded": lambda rows: rows[:250].sample(frac=1, random_state=0).round(6).astype({"score": "float32"}),
    "a part": lambda rows: rows[20:190].sample(frac=1, random_state=0),
}


@pytest.mark.parametrize(
    ("levels", "name"),
    [(5, name) for name in list(LATER)[:3]] + [(k, name) for k in (None, 100) for name in LATER],
)
def test_an_overlap_asks_for_an_id_and_loses_nothing(levels, name, tmp_path):
    cert, rows, path = certified(levels), draw(1, 400, levels), tmp_path / "state.json"
    monitor(cert, rows[:200], state=path)
    with pytest.raises(InputError, match=r"rows of batch 1.*id="):
        monitor(cert, LATER[name](rows), state=path)
    assert monitor(cert, rows[200:], state=path).rows == 400


def test_a_coarse_file_that_grows_and_is_shuffled_is_stopped():
    rows = draw(1, 500, 5)
    with pytest.raises(InputError, match="id="):
        feed(certified(5), (rows[:n].sample(frac=1, random_state=n) for n in range(50, 500, 50)))


def test_an_old_batch_is_known_among_later_ones():
    rows = draw(1, 1000)
    with pytest.raises(InputError, match="rows of batch 1"):
        feed(
            certified(),
            [
                *(rows[at : at + 100] for at in range(0, 900, 100)),
                pd.concat([rows[900:], rows[40:50]]),
            ],
        )


@pytest.mark.parametrize("levels", [2, 5, 100, 3000, None])
@pytest.mark.parametrize("order", [None, "score"])
def test_fresh_rows_that_look_alike_all_count(levels, order):
    cert, sizes = certified(levels), np.random.default_rng(1).integers(40, 400, 25)
    batches = [draw(seed + 1, n, levels) for seed, n in enumerate(sizes)]
    state = feed(cert, (batch.sort_values(order) if order else batch for batch in batches))
    rows = pd.concat(batches)
    assert state.rows == len(rows)
    assert state.risks[0].estimate == pytest.approx(cert.predict(rows[rows.label == 0]).mean())


@pytest.mark.parametrize("id", [None, "key"])
def test_the_sources_own_rows_are_an_error(id, tmp_path):
    cert, source = certified(), draw(0, 2000).assign(key=range(2000))
    source.astype({"score": "float32", "label": bool}).to_csv(tmp_path / "source.csv", index=False)
    mixed = pd.concat([source[:400], draw(1, 600).assign(key=range(-600, 0))])
    for batch in (source, source.sample(200, random_state=0), mixed, tmp_path / "source.csv"):
        with pytest.raises(InputError, match="a source row's scores and label"):
            monitor(cert, batch, id=id)


@pytest.mark.parametrize(("levels", "rows"), [(10, 2000), (3000, 1000)])
def test_a_coarse_source_is_known_when_nothing_else_comes_with_it(levels, rows):
    with pytest.raises(InputError, match="a source row's scores and label"):
        monitor(certified(levels), draw(0, 2000, levels)[::-1][:rows])


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_ends_the_wait_for_a_lock(tmp_path):
    cert, start = certified(), time.monotonic()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with locked(tmp_path / "state.json"), pytest.raises(KeyboardInterrupt):
        monitor(cert, draw(1, 50), state=tmp_path / "state.json")
    signal.signal(signal.SIGINT, before)
    assert time.monotonic() - start < 5
