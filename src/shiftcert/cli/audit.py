"""`shiftcert audit`."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

from cyclopts import Group, Parameter

import shiftcert
from shiftcert.cli import NOT_CERTIFIED, OK
from shiftcert.cli.console import show, show_json, text, working
from shiftcert.cli.flags import in_shell_terms
from shiftcert.cli.options import METHOD, OUTPUT, SHIFT, CertifyOptions
from shiftcert.cli.outputs import check_outputs
from shiftcert.cli.streams import printable
from shiftcert.cli.summary import summary
from shiftcert.errors import InputError

if TYPE_CHECKING:
    from shiftcert.certificate import Certificate
    from shiftcert.jobs.audit import Audit

AUDIT = Parameter(group=Group("Audit", sort_key=0))
DIALECT = ("encoding", "separator", "decimal")


def _hiding_the_shift(options: type[AuditOptions]) -> type[AuditOptions]:
    """An audit assumes nothing about the shift, so its help leaves those flags out."""
    for field in fields(CertifyOptions):
        if (
            any(each is SHIFT or each is METHOD for each in get_args(field.type))
            and field.name != "sample_weight"
        ):
            options.__annotations__[field.name] = Annotated[field.type, Parameter(show=False)]
    return dataclass(frozen=True, kw_only=True)(options)


@Parameter(name="*")
@_hiding_the_shift
class AuditOptions(CertifyOptions):
    __doc__ = CertifyOptions.__doc__


DEFAULTS = AuditOptions()


def command(
    *tables: Path,
    budget: Annotated[int | None, AUDIT] = None,
    rounds: Annotated[int, AUDIT] = 1,
    record: Annotated[Path, AUDIT] = Path("audit.json"),
    sheet: Annotated[Path | None, AUDIT] = None,
    show_score: Annotated[bool, AUDIT] = False,
    labels: Annotated[tuple[Path, ...], AUDIT, Parameter(show_default=False, consume_multiple=True)] = (),
    labelled: Annotated[bool, AUDIT] = False,
    options: AuditOptions = DEFAULTS,
    json: Annotated[bool, OUTPUT] = False,
    out: Annotated[Path | None, OUTPUT] = None,
    report: Annotated[Path | None, OUTPUT] = None,
) -> int:
    """Choose target rows to label, and certify from their labels with no assumption about the shift.

    Choose: shiftcert audit source.csv target.csv --at-most fpr=0.05 --budget 300 --sheet sheet.csv

    Certify: shiftcert audit target.csv --labels sheet.xlsx --out audited.json

    Exit status: 0 rows chosen or certified, 3 nothing certified, 2 bad input.

    Parameters
    ----------
    tables
        The source, which only guides the choice and may be left out, and then the target.
    budget
        The most rows to label, in all rounds together. By default 300.
    rounds
        Spend the budget in this many rounds. You may stop after any of them.
    record
        The file that holds the audit's design. Keep it until the labels are back.
    sheet
        The CSV file for the rows to label, by default sheet.csv. With --labels, it gets the next round.
    show_score
        Put the score in the sheet, where it may sway the labeller.
    labels
        The filled-in sheets of all rounds so far, as CSV or xlsx. A blank counts as the worst case.
    labelled
        Certify now: the target's filled-in labels are a uniform random sample of its rows.
    json
        Print JSON in place of the summary.
    out
        Save the certificate to this file.
    report
        Write an HTML report to this file.
    """
    if not 1 <= len(tables) <= 2:
        raise InputError("Give the source and the target, or only the target. See: shiftcert audit --help")
    (source, target), keywords = (None, *tables)[-2:], options.keywords()
    if labelled and (labels or sheet):
        raise InputError("--labelled uses the labels in the target, so it takes no --labels and no --sheet.")
    if not (labels or labelled) and (out or report):
        raise InputError("There is no certificate yet. Give --out and --report later, with --labels.")
    sheet = sheet if labels or labelled else sheet or Path("sheet.csv")
    files = {"--out": out, "--report": report, "--sheet": sheet, "--record": record if sheet else None}
    check_outputs(files, [*tables, *labels, record if labels and not sheet else None])
    cert = None
    with working():
        if labels:
            given = {"budget": budget, "rounds": rounds != 1} | dict.fromkeys(keywords.keys() - DIALECT, True)
            if fixed := sorted(name for name, value in given.items() if value):
                flag = "--" + fixed[0].replace("_", "-")
                raise InputError(
                    f"{flag} was fixed when the rows were chosen. Leave it out: the record has it."
                )
            audit = shiftcert.load_audit(record, target)
            cert = audit.certify(*labels, **keywords)
            audit = audit.extend(*labels, **keywords) if sheet else audit
        else:
            audit = shiftcert.audit(
                source, target, budget=budget, rounds=rounds, labelled=labelled, **keywords
            )
            cert = audit.certify() if labelled else None
        if sheet:
            audit.save(record, sheet, show_score=show_score)
        if cert and out:
            cert.save(out)
        if cert and report:
            cert.report(report)
    _tell(audit, cert, json, {"certificate": out, "report": report})
    if sheet and not json:
        _ask_for_labels(audit, target, record, [*labels, sheet])
    elif cert and audit.rounds_left and not json:
        print(f"\nTo buy the next round, repeat this with --sheet round{len(audit.record.rounds) + 1}.csv")
    return OK if cert is None or cert.certified or sheet else NOT_CERTIFIED


def _tell(audit: Audit, cert: Certificate | None, json: bool, files: dict[str, Path | None]) -> None:
    if json and cert:
        show_json(cert.to_json())
    elif json:
        rows = {"audit": audit.record.id, "rows": audit.rows.tolist(), "rounds_left": audit.rounds_left}
        show_json(rows | {"warnings": audit.warnings})
    elif cert:
        show(*summary(cert), *(f"The {kind} is in {path}." for kind, path in files.items() if path))
        print()
    elif audit.warnings:
        show(*(text(f"Warning. {in_shell_terms(each)}", "bold yellow") for each in audit.warnings))


def _ask_for_labels(audit: Audit, target: Path | None, record: Path, sheets: list[Path]) -> None:
    design = audit.record
    which = f", for round {len(design.rounds)} of {design.planned_rounds}" * (design.planned_rounds > 1)
    columns = ", ".join(map(repr, design.label_columns[:3])) + " and the others" * (
        len(design.label_columns) > 3
    )
    show(
        text(
            f"{len(audit.new_rows):,} of {design.target.total:,} target rows are in {sheets[-1]}{which}.",
            "bold",
        ),
        f"Fill in {columns}. You may sort the rows, add notes and save as xlsx. A row left blank counts as "
        f"the worst case. Keep {record} and the target as they are. Then:",
    )
    out = record.with_name(f"{record.stem}-certificate.json")
    words = ["shiftcert", "audit", target, "--record", record, "--labels", *sheets, "--out", out]
    print(f"  {printable(shlex.join(map(str, words)))}")
