"""`shiftcert monitor`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from rich.console import RenderableType

import shiftcert
from shiftcert.cli import NOT_CERTIFIED, OK
from shiftcert.cli.console import percent, show, show_json, table, text
from shiftcert.cli.flags import in_shell_terms
from shiftcert.cli.outputs import check_outputs
from shiftcert.cli.streams import complain

if TYPE_CHECKING:
    from shiftcert.jobs.monitor import Monitoring

ALARM = 4


def command(
    certificate: Path,
    batch: Path,
    /,
    *,
    state: Path,
    budget: int | None = None,
    sheet: Path | None = None,
    labels: Path | None = None,
    id: str | None = None,
    confidence: float | None = None,
    label: str | None = None,
    positive: str | None = None,
    json: bool = False,
    check_scale: Annotated[bool, Parameter(negative="--no-check-scale")] = True,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
) -> int:
    """Raise an alarm when new target labels show that a risk is too high.

    Run it on each batch as it arrives. An alarm stays raised, and a repeated batch is not counted again.

    Example: shiftcert monitor cert.json batch.csv --state state.json

    Exit status: 0 no alarm, 4 alarm, 3 the certificate is a refusal, 2 bad input.

    Parameters
    ----------
    certificate
        A file from shiftcert certify --out.
    batch
        A random sample of target rows, with their scores, and with labels unless you give --budget.
    state
        The file that remembers earlier batches. The first run creates it.
    budget
        For a batch without labels: choose at most this many of its rows to label.
    sheet
        The CSV file for those rows, by default sheet.csv.
    labels
        The filled-in sheet, given later with the same batch and state.
    id
        A column that names each row, so that batches may overlap. Give it from the first batch on.
    confidence
        The chance that no false alarm is ever raised, by default the certificate's confidence.
    label
        The label column, if it is not named as in the source.
    positive
        The label of the positive class, if it is not spelled as in the source.
    json
        Print the result as JSON in place of the summary.
    check_scale
        Stop if the scores are on another scale than the certified ones.
    encoding
        The encoding of text files.
    separator
        The character between the cells of a text file.
    decimal
        The decimal mark of a text file: . or ,
    """
    cert = shiftcert.load(certificate)
    if cert.reason is not None:
        complain("Nothing is certified, so there is nothing to monitor", in_shell_terms(cert.reason))
        return NOT_CERTIFIED
    sheet = sheet or (None if budget is None else Path("sheet.csv"))
    check_outputs({"--state": state, "--sheet": sheet}, [certificate, batch, labels])
    result = shiftcert.monitor(
        cert,
        batch,
        state=state,
        budget=budget,
        sheet=sheet,
        labels=labels,
        id=id,
        confidence=confidence,
        label=label,
        positive=positive,
        check_scale=check_scale,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
    )
    if json:
        show_json(result.summary())
    else:
        show(text(result.verdict, "bold red" if result.alarm else "bold green"), _risks(result))
        if result.to_label:
            show(
                "",
                f"Fill in the labels in {sheet}. Then repeat this with --labels in place of --budget and "
                "--sheet.",
            )
    return ALARM if result.alarm else OK


def _risks(result: Monitoring) -> RenderableType:
    header = ("Claim", "Rows", "So far", "Last batch", f"Evidence (alarm at {result.alarm_at:.4g})")
    rows = [
        (risk.claim, f"{risk.rows:,}", percent(risk.estimate), percent(risk.latest), f"{risk.e_value:.3g}")
        for risk in result.risks
    ]
    return table(header, rows)
