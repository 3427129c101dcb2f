"""Redraw the figures and table 1 of Almeida et al., with one-step, tmle and augmented as further lines."""

import argparse
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from joblib import parallel_config

from experiments.papers import figures, scales, studies
from shiftcert import InputError

STUDIES = ("fraud", "classes", "airfoil")


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    start = time.monotonic()
    try:
        with parallel_config(n_jobs=options.n_jobs):
            for name, table in _tables(options):
                table.write_csv(options.out / f"{name}.csv")
                _say(f"{time.monotonic() - start:6.0f} s  {name}.csv")
    except InputError as error:
        _say(str(error))
        return 2
    figures.draw_all(options.out)
    _say(f"The figures and tables are in {options.out}.")
    return 0


def _tables(options: argparse.Namespace) -> studies.Tables:
    """The shortest studies come first, so that a wrong file shows early."""
    scale, seed = replace(options.scale, runs=options.runs or options.scale.runs), options.seed
    if "airfoil" in options.only:
        if options.airfoil:
            yield from studies.airfoil_study(options.airfoil, scale, seed)
        else:
            _say("The airfoil study is skipped: give its data with --airfoil FILE.")
    if "classes" in options.only:
        yield from studies.class_study(options.domainnet, options.letter, scale, seed)
    if "fraud" in options.only:
        yield from studies.fraud_study(options.baf, scale, seed)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m experiments.papers", description=__doc__)
    size = parser.add_mutually_exclusive_group(required=True)
    for flag, scale in (("--quick", scales.QUICK), ("--full", scales.FULL)):
        size.add_argument(flag, dest="scale", action="store_const", const=scale, help=f"{scale.runs:,} runs")
    parser.add_argument("--runs", type=int, help="the runs of LTT, LTT-RS and LTT-IW, in place of those")
    parser.add_argument("--baf", type=_file, help="Bank Account Fraud (default: synthetic data)")
    sets = parser.add_mutually_exclusive_group()
    sets.add_argument("--domainnet", type=_file, help="score_<class>, label and domain (default: digits)")
    sets.add_argument("--letter", type=_file, help="Letter Recognition: score_<class>, label and x-ege")
    parser.add_argument("--airfoil", type=_file, help="Airfoil Self-Noise (default: skip that study)")
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=STUDIES, help="the studies to run")
    parser.add_argument("--out", type=Path, default=Path("papers-results"), help="default: %(default)s")
    parser.add_argument("--n-jobs", type=int, default=-1, help="worker processes (default: all cores)")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
