"""The default job on shifts that really happened, beside the usual recipe for the weights alone."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import shiftcert
from benchmarks import peers
from benchmarks.markdown import Row, seconds, times, verdict
from benchmarks.measure import Bench, Work
from experiments.guarantee.draws import scenario_module

SIZES = (2000, 20_000)


def _drawn(folder: Path, study: str, rows: int) -> tuple[Any, Any, dict[str, Any]]:
    """The study's first case."""
    natural = scenario_module(folder, "natural")
    case = natural.cases({study: natural.STUDIES[study]})[0]
    return *case.draw(rows, rows, 0)[:2], case.options


def _with_features(folder: Path) -> list[str]:
    studies = scenario_module(folder, "natural").STUDIES
    return [study for study in studies if _drawn(folder, study, 1)[1].width > 1]


def _ours(folder: Path, study: str, rows: int) -> Work:
    source, target, options = _drawn(folder, study, rows)
    return lambda: shiftcert.certify(source, target, **options).threshold


def _theirs(folder: Path, study: str, rows: int) -> Work:
    import polars as pl

    source, target, _ = _drawn(folder, study, rows)
    both = pl.concat([source.drop("label"), target]).with_columns(pl.col(pl.String).cast(pl.Categorical))
    return peers.boosting(both, len(source))


def real(bench: Bench) -> Iterator[Row]:
    """The whole default job, and scikit-learn's boosting for the weights alone. It needs --natural."""
    yield ["study", "most rows a side", "shiftcert", "boosting", "ratio", "target", "result"]
    if bench.natural is None:
        return
    studies = bench.apart(_with_features, bench.natural)
    for rows in dict.fromkeys(map(bench.rows, SIZES)):
        ratios = []
        for study in studies:
            ours, theirs = (
                bench.time(partial(side, bench.natural, study), rows) for side in (_ours, _theirs)
            )
            ratios.append(ratio := theirs.seconds / ours.seconds)
            yield [
                study,
                f"{rows:,}",
                seconds(ours),
                seconds(theirs),
                times(ratio),
                "1×",
                verdict(ratio >= 1),
            ]
        mean = geometric_mean(ratios)
        yield ["geometric mean", f"{rows:,}", "", "", times(mean), "2×", verdict(mean >= 2)]
