"""`shiftcert plan`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

import shiftcert
from shiftcert.cli import NOT_CERTIFIED, OK, values
from shiftcert.cli.console import show, show_json, table, text, working
from shiftcert.cli.options import DEFAULTS, OUTPUT, CertifyOptions

AIM = Parameter(group=Group("Aim", sort_key=0))


def command(
    source: Path,
    target: Path | None = None,
    /,
    *,
    threshold: Annotated[str | None, AIM, Parameter(allow_leading_hyphen=True)] = None,
    recall: Annotated[float | None, AIM] = None,
    probability: Annotated[float, AIM] = 0.8,
    options: CertifyOptions = DEFAULTS,
    json: Annotated[bool, OUTPUT] = False,
) -> int:
    """Estimate how many more source labels, or audited target labels, would reach a threshold or a recall.

    Example: shiftcert plan source.csv target.csv --at-most fpr=0.05 --recall 0.3

    Exit status: 0 the aim is within reach, 3 no number of labels is likely to do, 2 bad input.

    Parameters
    ----------
    source
        The labelled rows in hand.
    target
        Rows with scores from the population that the rule will serve.
    threshold
        The threshold that should be certified. With --loss, the name of a candidate.
    recall
        The true recall on the target that the certified threshold should have.
    probability
        The wanted chance of reaching the aim.
    json
        Print the plan as JSON in place of the summary.
    """
    keywords = options.keywords()
    aim = threshold if threshold is None or options.loss else values.number(threshold, "--threshold", "0.3")
    with working(options.scheduler) as progress:
        found = shiftcert.plan(
            source,
            target,
            threshold=aim,
            recall=recall,
            probability=probability,
            progress=progress,
            **keywords,
        )
    if json:
        show_json(asdict(found) | {"rows_needed": found.rows_needed})
    else:
        pairs = zip(found.added, found.probabilities, strict=True)
        lines = [(f"{more:,}", f"{found.rows + more:,}", f"{chance:.0%}") for more, chance in pairs]
        audits = [
            (f"{n:,}", f"{chance:.0%}")
            for n, chance in zip(found.budgets, found.audit_probabilities, strict=True)
        ]
        show(
            text(found.verdict, "bold"),
            table(("More source labels", "In all", "Probability"), lines),
            *([table(("Audited target labels", "Probability"), audits)] if audits else []),
        )
    return NOT_CERTIFIED if found.obstacle and not found.audit_budget else OK
