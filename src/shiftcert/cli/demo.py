"""`shiftcert demo`."""

import csv
import io
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import RenderableType

import shiftcert
from shiftcert.cli import OK
from shiftcert.cli.console import percent, show, table, text, working
from shiftcert.cli.streams import printable
from shiftcert.errors import InputError
from shiftcert.settings import Settings

ROWS = 10_000
LABELLED_ROWS = 2_000
LEVEL = 0.05
DRIFT, HONEST = 10, 0.85


def command(*, out: Path | None = None, seed: int = 0) -> int:
    """See on synthetic fraud data what ignoring a shift costs, and an audit catching a drift.

    The data's true risks are known, so each threshold can be checked against them.

    Parameters
    ----------
    out
        A folder for source.csv, target.csv, answers.csv and labelled.csv, to try the other commands on.
    seed
        Another seed draws other rows.
    """
    from shiftcert.synthetic import FraudShift

    fraud = FraudShift()
    source, answers = fraud.draw(ROWS, ROWS, Settings(seed=seed).seed, labels=True)
    target = {name: values for name, values in answers.items() if name != "label"}
    if out:
        labelled = fraud.population(LABELLED_ROWS, seed, of="target")
        _write(
            out,
            {"source.csv": source, "target.csv": target, "answers.csv": answers, "labelled.csv": labelled},
        )
    with working() as progress:
        cert = shiftcert.certify(source, target, at_most={"fpr": LEVEL}, progress=progress)
        progress("Auditing")
        drift = _drift(seed)
    naive = cert.candidates[cert.shift.naive] if cert.shift and cert.shift.naive is not None else None
    columns = [_outcome(fraud, threshold) for threshold in (naive, cert.threshold)]
    names = ("Threshold", "True false positive rate", f"Within {LEVEL:.0%}", "True share of fraud caught")
    show(
        f"A fraud model has {ROWS:,} labelled applications from before a marketing campaign (the source), "
        f"and {ROWS:,} unlabelled ones from after it (the target). It may flag at most {LEVEL:.0%} of the "
        "honest applicants that it will now see. The data are synthetic, so the truth is known.",
        table(("On the target", "Ignoring the shift", "With shiftcert"), zip(names, *columns, strict=True)),
        text(cert.verdict, "bold"),
        *drift,
    )
    print(_next_steps(out) if out else "\nTo go on with these rows as files: shiftcert demo --out demo")
    return OK


def _drift(seed: int) -> list[RenderableType]:
    """Rows that have not shifted, with labels that have drifted further than any margin."""
    from shiftcert.synthetic import FraudShift

    fraud, goal = FraudShift(FraudShift.target_share, drift=DRIFT), {"npv": HONEST}
    source, target = fraud.draw(ROWS, ROWS, seed, labels=True)
    labels = target.pop("label")
    audit = shiftcert.audit(source, target, at_least=goal)
    columns = []
    for cert in (shiftcert.certify(source, target, at_least=goal), audit.certify(labels[audit.rows])):
        if cert.certified:
            share = fraud.true_risk(cert.threshold, "npv")
            columns.append((str(cert.threshold), percent(share), "yes" if share >= HONEST else "no"))
        else:
            columns.append(("none", "", ""))
    names = ("Threshold", "Honest, of those passed", f"At least {HONEST:.0%}")
    header = ("After a drift", "Without target labels", f"With an audit of {len(audit.rows)} labels")
    return [
        f"A year on, the applicants look just as they did, but their odds of fraud have risen {DRIFT}-fold. "
        f"At least {HONEST:.0%} of those who pass must be honest. Only fresh labels can show such a drift. "
        "An audit chooses a few rows to label, and assumes nothing about the shift.",
        table(header, zip(names, *columns, strict=True)),
    ]


def _outcome(fraud: Any, threshold: float | None) -> tuple[str, ...]:
    if threshold is None:
        return "none", "", "", ""
    rate, caught = (fraud.true_risk(threshold, risk) for risk in ("fpr", "recall"))
    return str(threshold), percent(rate), "yes" if rate <= LEVEL else "no", percent(caught)


def _write(folder: Path, tables: Mapping[str, Mapping[str, Any]]) -> None:
    """A second run may write the same files again, but never over other data."""
    from shiftcert.data import atomic_write

    files = {folder.expanduser() / name: _as_csv(columns) for name, columns in tables.items()}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{str(path)!r} already holds other data. Give --out a new folder.")
    try:
        folder.expanduser().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out {str(folder)!r} cannot be made a folder: {error.strerror}.") from error
    for path, content in files.items():
        with atomic_write(path) as temporary:
            temporary.write_bytes(content)


def _as_csv(columns: Mapping[str, Any]) -> bytes:
    cells = [["" if value != value else value for value in column.tolist()] for column in columns.values()]
    content = io.StringIO()
    csv.writer(content, lineterminator="\n").writerows([list(columns), *zip(*cells, strict=True)])
    return content.getvalue().encode()


def _next_steps(folder: Path) -> str:
    source, target, answers, labelled, cert, decided = (
        printable(shlex.quote(str(folder.expanduser() / name)))
        for name in ("source.csv", "target.csv", "answers.csv", "labelled.csv", "cert.json", "decided.csv")
    )
    return (
        "\nThe rows are saved. Go on with:\n"
        f"  shiftcert certify {source} {target} --at-most fpr={LEVEL} --out {cert}\n"
        f"  shiftcert apply {cert} {target} --out {decided}\n"
        f"{labelled} holds {LABELLED_ROWS:,} more target rows with labels, for shiftcert monitor.\n"
        f"{answers} holds the target's own labels, which can stand in for a labeller in shiftcert audit."
    )
