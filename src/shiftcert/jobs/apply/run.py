"""Put a certificate to work on a file of rows."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from shiftcert.certificate import Certificate, load
from shiftcert.data import Table
from shiftcert.errors import InputError


def apply(
    certificate: Certificate | str | os.PathLike[str],
    rows: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    prefix: str = "",
    check_scale: bool = True,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
    progress: Callable[[str], None] | None = None,
) -> int:
    """Copy the file `rows` to `out` with the certified decision added to each row, and return the row count.

    The new column `decision` holds true or false for a flag, a JSON list of classes for a set, the
    class or nothing for a selective prediction, and approve, review or block for triage. An interval adds
    `lower` and `upper`, and several outputs add `lower_<output>` and `upper_<output>`. The rows pass in
    batches, so the file may be larger than memory. For a table in memory, use `Certificate.predict`.

    Parameters
    ----------
    certificate
        A certificate, or the path of a saved one.
    rows
        A file, a glob or a Parquet folder with the certificate's score columns.
    out
        A .csv, .tsv, .parquet or .jsonl file. It is written whole or not at all, and is never an input.
    prefix
        Put before the new columns' names, for rows that already have such a column.
    check_scale
        Refuse scores that seem to be on another scale, or in another class order, than the certified ones.
    encoding
        The encoding of text input. The output is UTF-8.
    separator, decimal
        The separator and the decimal mark of CSV input, where the file leaves them open.
    progress
        Hears a few words after each batch.
    """
    if not all(isinstance(path, str | os.PathLike) for path in (rows, out)):
        raise InputError("rows and out must be paths. For a table in memory, use cert.predict(table).")
    if prefix and not (prefix[0].isalnum() or prefix[0] == "_"):
        raise InputError(
            f"prefix={prefix!r} (--prefix) must begin with a letter, a digit or _, so that no spreadsheet "
            "takes the new name for a formula."
        )
    cert = certificate if isinstance(certificate, Certificate) else _load(certificate, out)
    if not cert.certified:
        raise InputError(f"This certificate has no threshold to apply. {cert.reason}")
    from shiftcert.data.sources import Source
    from shiftcert.jobs.apply.appending import append_columns
    from shiftcert.jobs.apply.batches import read_batches

    source = Source(Path(rows), "rows", encoding, separator, decimal, keep_types=True)
    needed = [*cert.rule.columns, *cert.by_columns]
    return append_columns(
        source,
        Path(os.path.expanduser(out)),
        read_batches(source, needed, lambda sample: cert.predict(sample, check_scale=check_scale)),
        lambda batch: _new_columns(cert, batch, prefix),
        lambda done: progress(f"Decided {done:,} rows") if progress else None,
    )


def _load(path: str | os.PathLike[str], out: str | os.PathLike[str]) -> Certificate:
    cert, destination = load(path), os.path.expanduser(out)
    if os.path.exists(destination) and os.path.samefile(path, destination):
        raise InputError(
            f"The output {out} is the certificate, which is never overwritten. Choose another name."
        )
    return cert


def _new_columns(cert: Certificate, batch: Table, prefix: str) -> dict[str, NDArray[Any]]:
    decisions = cert.predict(batch, check_scale=False)  # A sample of all batches is checked.
    columns = {prefix + name: values for name, values in cert.rule.as_columns(decisions).items()}
    for name in columns:
        if taken := batch.find(name):
            raise InputError(
                f"The rows already have a column {taken!r}. Give the new one another name with "
                "prefix='certified_' (--prefix certified_)."
            )
    return columns
