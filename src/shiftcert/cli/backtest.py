"""`shiftcert backtest`."""

import csv
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

import shiftcert
from shiftcert.cli import OK, values
from shiftcert.cli.console import percent, show, show_json, table, working
from shiftcert.cli.options import DEFAULTS, OUTPUT, CertifyOptions, Words
from shiftcert.cli.outputs import check_outputs
from shiftcert.errors import InputError

if TYPE_CHECKING:
    from shiftcert.records.backtest import Backtest

DESIGN = Parameter(group=Group("Backtest", sort_key=0), show_default=False, json_list=False)
SUFFIXES = {"--out": (".csv",), "--plot": (".png", ".svg", ".pdf")}


def command(
    rows: Path,
    /,
    *,
    target: Annotated[Words, DESIGN] = (),
    time: Annotated[str | None, DESIGN] = None,
    cut: Annotated[str | None, DESIGN] = None,
    tilt: Annotated[str | None, DESIGN] = None,
    strength: Annotated[float | None, DESIGN] = None,
    known_weights: Annotated[bool, DESIGN] = False,
    methods: Annotated[Words, DESIGN] = (),
    sizes: Annotated[Words, DESIGN] = (),
    n_target: Annotated[int | None, DESIGN] = None,
    budget: Annotated[int | None, DESIGN] = None,
    draws: Annotated[int, DESIGN, Parameter(show_default=True)] = 100,
    options: CertifyOptions = DEFAULTS,
    json: Annotated[bool, OUTPUT] = False,
    out: Annotated[Path | None, OUTPUT] = None,
    plot: Annotated[Path | None, OUTPUT] = None,
) -> int:
    """Repeat a certification on labelled data, and count how often it fails.

    Give one shift: --domain with --target, --time with --cut, or --tilt. Here --domain names the shift, and
    measures no drift.

    Example: shiftcert backtest rows.csv --tilt age --at-most fpr=0.05

    Exit status: 0 done, whatever it shows, 2 bad input.

    Parameters
    ----------
    rows
        Rows with scores and labels: a file, a glob, or a Parquet folder.
    target
        The values of the --domain column that make the target, as a,b. The other rows are the source.
    time
        A column of numbers or dates.
    cut
        The rows at or after this time are the target.
    tilt
        A numeric column, whose high values the target draws more often.
    strength
        The highest rows are exp(STRENGTH) times as likely as the lowest. By default 3.
    known_weights
        Give the methods the tilt's true weights.
    methods
        The methods to compare, as a,b. By default augmented and ltt, which ignores the shift. Or audit.
    budget
        Also replay audits with this many target labels.
    sizes
        The numbers of source rows to try, as a,b. By default 500,2000, if the table is large enough.
    n_target
        The number of target rows in each draw, by default up to 10000.
    draws
        The number of certifications for each method and size.
    json
        Print the result as JSON, with every draw, in place of the table.
    out
        Save the table to this .csv file.
    plot
        Save plots to this .png, .svg or .pdf file.
    """
    keywords: dict[str, Any] = replace(options, domain=None).keywords() | {
        "domain": options.domain,
        "target": values.listed(target) or None,
        "methods": values.listed(methods) or None,
        "sizes": [_count(word) for word in values.listed(sizes)] or None,
    }
    _check_files({"--out": out, "--plot": plot}, rows)
    with working(options.scheduler) as progress:
        result = shiftcert.backtest(
            rows,
            time=time,
            cut=cut,
            tilt=tilt,
            strength=strength,
            known_weights=known_weights,
            n_target=n_target,
            budget=budget,
            draws=draws,
            progress=lambda done, total: progress(f"{done:,} of {total:,} draws are done"),
            **keywords,
        )
    if json:
        show_json(asdict(result))
    else:
        _show(result)
    if out:
        _save_table(result, out)
    if plot:
        _save_plots(result, plot)
    return OK


def _count(word: str) -> int:
    if not word.isdecimal():
        raise InputError(f"--sizes has {word!r} where it needs a whole number, as in --sizes 500,2000.")
    return int(word)


def _check_files(files: dict[str, Path | None], rows: Path) -> None:
    check_outputs(files, [rows])
    for flag, path in files.items():
        if path and path.suffix.lower() not in SUFFIXES[flag]:
            raise InputError(f"{flag} is {str(path)!r}. Its name must end in {' or '.join(SUFFIXES[flag])}.")


def _show(result: "Backtest") -> None:
    header = ("Method", "Size", "Violations", "95% interval", "Holds", "Certified", "Slack")
    lines = [
        (
            row.method,
            f"{row.size:,}",
            f"{row.violation_rate:.1%}",
            f"{100 * row.violation_low:.1f}-{row.violation_high:.1%}",
            "yes" if row.holds else "NO",
            percent(row.certified),
            f"{row.slack:.2f}",
            "" if row.secondary is None else f"{row.secondary:.4g}",
        )
        for row in result.summaries
    ]
    show(
        f"{result.summaries[0].draws:,} draws with {result.n_target:,} target rows each: {result.shift}. "
        f"A method may be wrong in {percent(1 - result.confidence)} of draws.",
        table(
            (
                *header,
                result.secondary.upper() if len(result.secondary) == 3 else result.secondary.capitalize(),
            ),
            lines,
        ),
        *result.notes,
    )


def _save_table(result: "Backtest", path: Path) -> None:
    from shiftcert.data import atomic_write

    with atomic_write(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(result.table), *map(astuple, result.summaries)])


def _save_plots(result: "Backtest", path: Path) -> None:
    from matplotlib.figure import Figure

    from shiftcert.data import atomic_write
    from shiftcert.report.backtest import MEASURES, plot_backtest
    from shiftcert.report.style import SIZE

    figure = Figure(figsize=(2 * SIZE[0], 2 * SIZE[1]), layout="constrained")
    for place, measure in enumerate(MEASURES, 1):
        plot_backtest(result, figure.add_subplot(2, 2, place), measure=measure)
    with atomic_write(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=150)
