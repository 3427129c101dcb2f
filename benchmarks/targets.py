"""The speed and memory that shiftcert aims at, each measured beside what it is compared with."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import data, peers
from benchmarks.data import FPR, Certify
from benchmarks.interfaces import command, write_files
from benchmarks.markdown import Row, cost, seconds, times, verdict
from benchmarks.measure import Bench, Case, Run, Work

FINE, COARSE = np.linspace(0.0005, 0.5, 1000), np.linspace(0.005, 0.5, 100)
CLASSES = 345


@dataclass(frozen=True)
class Entry:
    """Work that should be `factor` times as fast as the peer's. The `same` method must give its answer."""

    title: str
    case: Case
    factor: int
    megabytes: int | None = None
    same: bool = False


@dataclass(frozen=True)
class Race:
    peer: str
    case: Case
    rows: int
    entries: list[Entry]
    warm_up: Case | None = None


def _against_boosting(rows: int, width: int, megabytes: int | None = None) -> Race:
    ours = Certify(partial(data.flags, width=width), {"at_most": FPR})
    return Race(
        "scikit-learn's boosting, weights alone",
        partial(peers.boosting_on_normals, width=width),
        rows,
        [Entry(f"the whole default job, {width:,} features", ours, 2, megabytes)],
        warm_up=partial(peers.boosting_on_normals, width=3),
    )


def races() -> list[Race]:
    fpr = {"at_most": FPR, "thresholds": FINE}
    precision = {"at_least": {"precision": 0.3}, "thresholds": FINE, "selection": "holm"}
    wsr = {"at_most": FPR, "thresholds": COARSE, "weights": "weight", "method": "ltt-iw"}
    vfkmm = {"at_most": FPR, "weight_model": "vfkmm", "method": "ltt-iw"}
    one_step = Certify(data.flags, {"at_most": FPR, "thresholds": COARSE, "method": "one-step"})
    plain, known = (
        Certify(data.fraud_scores, fpr, target=False),
        Certify(data.fraud_frames, fpr | {"weights": "weight"}),
    )
    controller = partial(peers.mapie_controller, thresholds=FINE)
    return [
        _against_boosting(10**6, 20, megabytes=1000),
        _against_boosting(10**4, 768),
        _against_boosting(5000, 2000),
        Race(
            "MAPIE, fixed sequence",
            partial(controller, risk="fpr", level=0.05, procedure="fixed_sequence"),
            10**6,
            [
                Entry("FPR, 1,000 thresholds, no shift", plain, 300, same=True),
                Entry("the same with known weights and a target, in Polars", known, 150, megabytes=500),
            ],
        ),
        Race(
            "MAPIE, Holm",
            partial(controller, risk="precision", level=0.3, procedure="bonferroni_holm"),
            10**5,
            [Entry("precision, 1,000 thresholds", replace(plain, options=precision), 100, same=True)],
        ),
        Race(
            "MAPIE's WSR bound",
            partial(peers.mapie_wsr, thresholds=COARSE),
            10**4,
            [Entry("`ltt-iw` with WSR, known weights, 100 thresholds", replace(plain, options=wsr), 100)],
        ),
        Race(
            "skada's KMM alone",
            peers.skada_kmm,
            10**4,
            [
                Entry("the whole default job, 20 features", Certify(data.flags, {"at_most": FPR}), 20),
                Entry("the whole job with VFKMM and `ltt-iw`", Certify(data.flags, vfkmm), 12),
            ],
        ),
        Race(
            "`per_threshold=True`",
            replace(one_step, options=one_step.options | {"per_threshold": True}),
            1000,
            [Entry("`one-step`, 100 thresholds, 20 features", one_step, 30)],
            warm_up=one_step,
        ),
    ]


def speed(bench: Bench) -> Iterator[Row]:
    """Against peers. Memory is the peak of the whole process, with its imports and its input."""
    yield ["work", "rows", "shiftcert", "peer", "its cost", "ratio", "target", "result"]
    for race in races():
        rows = bench.rows(race.rows)
        theirs = bench.time(race.case, rows, race.warm_up) if bench.peers else None
        for entry in race.entries:
            ours = bench.time(entry.case, rows)
            yield [entry.title, f"{rows:,}", cost(ours), race.peer, *compared(entry, ours, theirs)]


def compared(entry: Entry, ours: Run, theirs: Run | None) -> Row:
    target = f"{entry.factor}×" + (f", under {entry.megabytes} MB" if entry.megabytes else "")
    if theirs is None:
        return ["not run", "", target, ""]
    ratio = theirs.seconds / ours.seconds
    result = verdict(ratio >= entry.factor and ours.peak < (entry.megabytes or np.inf))
    if entry.same:
        agree = ours.answer == theirs.answer
        result += ", same threshold" if agree else f", **{ours.answer} against {theirs.answer}**"
    return [cost(theirs), times(ratio), target, result]


def rules(bench: Bench) -> Iterator[Row]:
    """Other rules beside flags, with known weights."""
    yield ["rule", "rows a side", "time", "flags", "ratio", "target", "result"]
    rows, known = bench.rows(10**6), {"weights": "weight"}
    flags = bench.time(Certify(partial(data.flags, width=5), {"at_most": FPR} | known), rows)
    for title, tables, risk, most in (
        ("intervals", data.intervals, "interval_miscoverage", 3),
        ("sets of 10 classes", data.classes, "miscoverage", 6),
    ):
        run = bench.time(Certify(tables, {"at_most": {risk: 0.1}} | known), rows)
        ratio = run.seconds / flags.seconds
        figures = [f"{rows:,}", seconds(run), seconds(flags), times(ratio)]
        yield [title, *figures, f"at most {most}×", verdict(ratio <= most)]


def _on_all_cores(n_jobs: int, rows: int) -> Work:
    os.sched_setaffinity(0, range(os.cpu_count() or 1))
    return Certify(data.flags, {"at_most": FPR, "n_jobs": n_jobs})(rows)


def cores(bench: Bench) -> Iterator[Row]:
    """The default job on 20 features, in wall time. It needs two idle cores."""
    yield ["rows a side", "one core", "`n_jobs=2`", "ratio", "target", "result"]
    rows, by_the_wall = bench.rows(10**6), replace(bench, cpu_time=False)
    one, two = (by_the_wall.time(partial(_on_all_cores, n_jobs), rows) for n_jobs in (1, 2))
    ratio = one.seconds / two.seconds
    yield [f"{rows:,}", seconds(one), seconds(two), times(ratio), "1.8×", verdict(ratio >= 1.8)]


def sets(bench: Bench) -> Iterator[Row]:
    """Sets of 345 classes. Memory is the peak above the imports, so it includes the scores themselves."""
    yield ["weights", "rows a side", "time", "scores", "memory", "ratio", "target", "result"]
    rows = bench.rows(10**5)
    scores = 2 * rows * CLASSES * 4 / 1e6
    for title, options in (("known", {"weights": "weight"}), ("estimated from the scores", {})):
        options = options | {"at_most": {"miscoverage": 0.1}}
        run = bench.time(
            Certify(partial(data.classes, count=CLASSES), options), rows, Certify(data.classes, options)
        )
        used = run.peak - run.idle
        figures = [f"{rows:,}", seconds(run), f"{scores:,.0f} MB", f"{used:,.0f} MB", times(used / scores)]
        yield [title, *figures, "within 3×", verdict(used <= 3 * scores)]


def start(bench: Bench) -> Iterator[Row]:
    """Start-up, with that of Python itself."""
    yield ["command", "time", "`import numpy`", "ratio", "target", "result"]
    numpy = bench.python("-c", "import numpy")
    with TemporaryDirectory() as name:
        bench.apart(write_files, Path(name), bench.rows(1000))
        job = bench.python("-m", "shiftcert", *command("estimated", "csv", Path(name)))
    for title, run, most in (
        ("`import shiftcert`", bench.python("-c", "import shiftcert"), 2),
        ("`shiftcert --help`", bench.python("-m", "shiftcert", "--help"), 2),
        ("`shiftcert certify` on 1,000 rows", job, 13),
    ):
        ratio = run.seconds / numpy.seconds
        yield [title, seconds(run), seconds(numpy), times(ratio), f"at most {most}×", verdict(ratio <= most)]
