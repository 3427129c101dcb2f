"""`shiftcert certify`."""

from pathlib import Path
from typing import Annotated

import shiftcert
from shiftcert.cli import NOT_CERTIFIED, OK
from shiftcert.cli.console import show, show_json, working
from shiftcert.cli.options import DEFAULTS, OUTPUT, CertifyOptions
from shiftcert.cli.outputs import check_outputs
from shiftcert.cli.summary import summary
from shiftcert.errors import InputError
from shiftcert.settings import Settings


def command(
    source: Path,
    target: Path | None = None,
    /,
    *,
    options: CertifyOptions = DEFAULTS,
    json: Annotated[bool, OUTPUT] = False,
    out: Annotated[Path | None, OUTPUT] = None,
    report: Annotated[Path | None, OUTPUT] = None,
    uncovered: Annotated[Path | None, OUTPUT] = None,
) -> int:
    """Find a threshold with a guarantee on the target, or say why there is none.

    Example: shiftcert certify source.csv target.csv --at-most fpr=0.05

    Exit status: 0 certified, 3 nothing certified, 2 bad input.

    Parameters
    ----------
    source
        Rows with scores and labels: a CSV, Parquet, JSON Lines or xlsx file, a glob, or a Parquet folder.
    target
        Rows with scores from the population that the rule will serve. They need no labels.
    json
        Print the certificate as JSON in place of the summary.
    out
        Save the certificate to this file.
    report
        Write an HTML report to this file.
    uncovered
        Copy the target to this file, with a column that marks the rows that the source does not cover.
    """
    keywords = options.keywords()
    if uncovered and target is None:
        raise InputError("--uncovered marks rows of the target, so give a target file.")
    check_outputs({"--out": out, "--report": report, "--uncovered": uncovered}, [source, target])
    with working(options.scheduler) as progress:
        cert = shiftcert.certify(source, target, progress=progress, **keywords)
        if out:
            cert.save(out)
        if report:
            progress("Drawing the report")
            cert.report(report)
        if uncovered and target:
            from shiftcert.jobs.estimate_weights import mark_uncovered

            progress("Marking the uncovered rows")
            mark_uncovered(source, target, uncovered, Settings(**keywords))
    if json:
        show_json(cert.to_json())
    else:
        files = {"certificate": out, "report": report, "marked target": uncovered}
        show(*summary(cert), *(f"The {kind} is in {path}." for kind, path in files.items() if path))
    return OK if cert.certified else NOT_CERTIFIED
