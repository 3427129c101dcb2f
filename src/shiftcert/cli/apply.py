"""`shiftcert apply`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import shiftcert
from shiftcert.cli import NOT_CERTIFIED, OK
from shiftcert.cli.console import show, working
from shiftcert.cli.flags import in_shell_terms
from shiftcert.cli.outputs import check_outputs
from shiftcert.cli.streams import complain


def command(
    certificate: Path,
    rows: Path,
    /,
    *,
    out: Path,
    prefix: str = "",
    check_scale: Annotated[bool, Parameter(negative="--no-check-scale")] = True,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
) -> int:
    """Add a certificate's decisions to a file of rows.

    Every row and column stays as it was. The new column is decision, or lower and upper for an interval.

    Example: shiftcert apply cert.json rows.csv --out decided.csv

    Exit status: 0 written, 3 the certificate is a refusal, 2 bad input.

    Parameters
    ----------
    certificate
        A file from shiftcert certify --out.
    rows
        A file, a glob or a Parquet folder with the certificate's score columns.
    out
        The .csv, .tsv, .parquet or .jsonl file to write.
    prefix
        Put this before the new columns' names, if the rows already have such a column.
    check_scale
        Stop if the scores are on another scale than the certified ones.
    encoding
        The encoding of text input. The output is UTF-8.
    separator
        What stands between the cells of CSV input, such as ; or tab. By default, the file shows it.
    decimal
        The decimal mark of CSV input, a point or a comma. By default, the file shows it.
    """
    cert = shiftcert.load(certificate)
    if cert.reason is not None:
        complain("Nothing is certified, so nothing was written", in_shell_terms(cert.reason))
        return NOT_CERTIFIED
    check_outputs({"--out": out}, [certificate, rows])
    with working() as progress:
        progress("Reading the rows")
        count = shiftcert.apply(
            cert,
            rows,
            out,
            prefix=prefix,
            check_scale=check_scale,
            encoding=encoding,
            separator=separator,
            decimal=decimal,
            progress=progress,
        )
    show(f"Wrote {count:,} rows to {out}. {cert.verdict}")
    return OK
