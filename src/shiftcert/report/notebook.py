"""A certificate in a notebook's output cell. It takes the notebook's own colours, light or dark."""

from shiftcert.records import Result
from shiftcert.report import reading, words
from shiftcert.report.markup import Html, tag
from shiftcert.report.style import GREEN, ORANGE, RED

MOST_ROWS = 8
SHEET = f"""
.shiftcert {{ max-width: 46em; padding: .2em 0 .2em 1em; border-left: 3px solid {GREEN}; line-height: 1.45; }}
.shiftcert.warned {{ border-color: {ORANGE}; }}
.shiftcert.refused {{ border-color: {RED}; }}
.shiftcert p, .shiftcert table, .shiftcert ul {{ margin: .4em 0; }}
.shiftcert table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; }}
.shiftcert th, .shiftcert td {{ padding: .2em 0 .2em 1.4em; text-align: right; font-weight: normal; }}
.shiftcert th:first-child {{ padding-left: 0; text-align: left; }}
.shiftcert thead th {{ border-bottom: 1px solid #8888; }}
.shiftcert thead th, .shiftcert .note {{ opacity: .75; font-size: .9em; }}
.shiftcert .broken {{ font-weight: bold; }}
.shiftcert summary {{ cursor: pointer; }}
"""


def notebook_html(cert: Result) -> str:
    """The verdict, the tightest risks and the assumptions, as a fragment without plots."""
    risks = reading.tightest_first(cert.risks) if cert.by else cert.risks
    details = [f"method {cert.method}", f"{cert.provenance.source.used:,} labelled rows"]
    if cert.certified:
        details.insert(0, f"{words.sentence_case(cert.guarantee)} guarantee")
    if cert.shift:
        details.append(f"{cert.effective_sample_size:,.0f} effective")
    if cert.uncovered_share:
        details.append(f"{words.percent(cert.uncovered_share)} of the target not covered")
    if len(risks) > MOST_ROWS:
        details.append(f"{MOST_ROWS} of {len(risks):,} constraints shown")
    content = (
        tag("style", Html(SHEET)),
        words.warnings(cert),
        tag("p", tag("b", words.headline(cert))),
        tag("p", cert.reason) if cert.reason else None,
        words.risk_table(cert, risks[:MOST_ROWS]) if risks else None,
        words.metric_table(cert) if cert.metrics and cert.one_candidate else None,
        tag("p", words.sentence_case(" · ".join(details)), class_="note"),
        tag(
            "details",
            tag("summary", "Assumptions"),
            tag("ul", (tag("li", each) for each in cert.assumptions)),
        ),
    )
    # The last two classes keep MathJax from reading dollar signs in users' names as formulas.
    classes = f"shiftcert {words.tone(cert)} tex2jax_ignore mathjax_ignore"
    return str(tag("div", content, class_=classes))
