"""The speed and memory that shiftcert aims at, each measured beside what it is compared with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks import data, peers
from benchmarks.data import FPR, Certify
from benchmarks.markdown import Row, cost, seconds, times, verdict
from benchmarks.measure import Bench, Case, Run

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


def races() -> list[Race]:
    fpr = {"at_most": FPR, "thresholds": FINE}
    precision = {"at_least": {"precision": 0.3}, "thresholds": FINE, "selection": "holm"}
    wsr = {"at_most": FPR, "thresholds": COARSE, "weights": "weight", "method": "ltt-iw"}
    vfkmm = {"at_most": FPR, "weight_model": "vfkmm", "method": "ltt-iw"}
    one_step = Certify(data.flags, {"at_most": FPR, "thresholds": COARSE, "method": "one-step"})
    plain, known = (
        Certify(data.fraud_scores, fpr, target=False),
        Certify(data.fraud_scores, fpr | {"weights": "weight"}),
    )
    controller = partial(peers.mapie_controller, thresholds=FINE)
    return [
        Race(
            "MAPIE, fixed sequence",
            partial(controller, risk="fpr", level=0.05, procedure="fixed_sequence"),
            10**6,
            [
                Entry("FPR, 1,000 thresholds, no shift", plain, 300, same=True),
                Entry("the same with known weights and as many target rows", known, 100, megabytes=500),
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
                Entry("the whole job with VFKMM and `ltt-iw`", Certify(data.flags, vfkmm), 10),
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
    runs = {
        "import shiftcert": bench.python("-c", "import shiftcert"),
        "shiftcert --help": bench.python("-m", "shiftcert", "--help"),
    }
    for title, run in runs.items():
        ratio = run.seconds / numpy.seconds
        yield [f"`{title}`", seconds(run), seconds(numpy), times(ratio), "at most 2×", verdict(ratio <= 2)]
