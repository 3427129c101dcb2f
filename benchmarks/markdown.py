"""The words and figures in a table's cells."""

from benchmarks.measure import Run

Row = list[str]


def cost(run: Run) -> str:
    return f"{seconds(run)}, {run.peak:,.0f} MB"


def seconds(run: Run) -> str:
    return f"{run.seconds * 1000:.3g} ms" if run.seconds < 0.9995 else f"{run.seconds:.3g} s"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.1f}×"


def verdict(met: bool) -> str:
    return "met" if met else "**short**"


def line(row: Row) -> str:
    return f"| {' | '.join(row)} |"
