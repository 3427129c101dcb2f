"""A backtest's measures against the source size."""

from typing import TYPE_CHECKING

import numpy as np

from shiftcert.errors import one_of
from shiftcert.records.backtest import Backtest
from shiftcert.report import style
from shiftcert.report.plots import LEVEL
from shiftcert.report.style import BLUE, GREEN, GREY, INK, MUTED, ORANGE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MEASURES = ("violation_rate", "certified", "slack", "secondary")
COLOURS, MARKERS = (BLUE, GREY, ORANGE, GREEN, INK, MUTED), "osD^vP"
DODGE = 0.03
"""Methods stand this far apart in log size, so that their intervals do not hide each other."""


def plot_backtest(result: Backtest, ax: "Axes | None" = None, *, measure: str = "violation_rate") -> "Axes":
    """One line for each method. The violation rate comes with its interval, and the rate that is allowed.

    `measure` is "violation_rate", "certified", "slack" or "secondary".
    """
    one_of("measure", measure, MEASURES)
    ax, table = style.styled(ax), result.table
    column = result.secondary if measure == "secondary" else measure
    methods = list(dict.fromkeys(table["method"].tolist()))
    for place, method in enumerate(methods):
        rows, look = table["method"] == method, place % len(COLOURS)
        x = table["size"][rows] * np.exp(DODGE * (place - (len(methods) - 1) / 2))
        ax.plot(x, table[column][rows], marker=MARKERS[look], markersize=5, color=COLOURS[look], label=method)
        if measure == "violation_rate":
            ax.vlines(x, table["violation_low"][rows], table["violation_high"][rows], COLOURS[look])
    if measure == "violation_rate":
        ax.axhline(1 - result.confidence, label=f"Allowed {1 - result.confidence:.3g}", **LEVEL)
    if measure in ("violation_rate", "certified"):
        ax.update_datalim([(table["size"][0], 0)])
    sizes = np.unique(table["size"])
    ax.set_xscale("log")
    ax.set_xlim(sizes[0] / 1.3, sizes[-1] * 1.3)
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.minorticks_off()
    style.label(ax, "source rows", "share certified" if column == "certified" else column.replace("_", " "))
    style.legend(ax, 4)
    return ax
