"""Each plot draws on the axes that it is given, or on new ones, and returns them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert.errors import InputError
from shiftcert.records import Result, RiskResult
from shiftcert.report import reading, style, words
from shiftcert.report.style import BLUE, GREEN, GREY, INK, MUTED, ORANGE, PALE_BLUE, RED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 20
LEVEL: dict[str, Any] = {"color": RED, "linewidth": 1.1, "linestyle": (0, (4, 2))}
DOT: dict[str, Any] = {"linestyle": "none", "marker": "o", "markersize": 5.5, "clip_on": False}
DASH: dict[str, Any] = DOT | {"marker": "_", "markersize": 9}
TICK: dict[str, Any] = DASH | {"marker": "|"}


def plot_risk(cert: Result, ax: "Axes | None" = None, *, risk: str | RiskResult | None = None) -> "Axes":
    """A risk's estimate and pointwise bound around the answer, with the level and the chosen threshold.

    `risk` is a name such as "fpr", a label such as "fpr[north]", or one of `cert.risks`.
    By default it is the first constraint, in its tightest group.
    """
    result, ax = _find(cert, risk)[0], style.styled(ax)
    shown = reading.window(cert, [result])
    x = reading.abscissae(cert)[shown]
    estimates, bounds = (np.array(each, dtype=float)[shown] for each in (result.estimates, result.bounds))
    side = "Lower bound" if result.at_least else "Upper bound"
    side += ", with drift" * words.has_drift(cert)
    if np.isnan(estimates).all():
        ax.text(0.5, 0.7, "No row counts for this risk", color=MUTED, ha="center", transform=ax.transAxes)
        ax.update_datalim([(each, result.level) for each in x])
    elif _is_sparse(cert):
        _whiskers(ax, x, estimates, bounds, side)
    else:
        ax.plot(x, estimates, color=BLUE, linewidth=1.6, label="Estimate", zorder=3)
        band = {"facecolor": PALE_BLUE, "edgecolor": "#8fb3da", "linewidth": 0.6}
        ax.fill_between(x, estimates, bounds, label=side, **band)  # type: ignore[arg-type]
    ax.axhline(result.level, label=f"Level {result.level:g}", **LEVEL)
    _mark_choices(cert, ax, result, [result.estimates])
    _candidate_axis(cert, ax, shown, result.title if result.group is None else result.label)
    return ax


def plot_price(cert: Result, ax: "Axes | None" = None) -> "Axes":
    """What the thresholds near the answer cost: flag rate and recall, set size, width or share answered."""
    if not (risks := reading.binding(cert)):
        raise InputError("This certificate has no goal, and so no price to plot.")
    ax = style.styled(ax)
    shown = reading.window(cert, risks)
    x = reading.abscissae(cert)[shown]
    # A joint rule's own price is the x-axis. Other rules' further prices are on another scale.
    prices = cert.prices[1:] if reading.is_joint(cert) else cert.prices[: 1 + cert.rule.has_recall]
    for price, colour in zip(prices[::-1], (BLUE, GREY), strict=False):
        look: dict[str, Any] = DOT if _is_sparse(cert) else {"linewidth": 1.6}
        values = np.array(price.values, dtype=float)[shown]
        ax.plot(x, values, color=colour, label=words.sentence_case(price.name), **look)
    if cert.shares_threshold:
        _mark_choices(cert, ax, risks[0], [price.values for price in prices])
    _candidate_axis(cert, ax, shown, "share of rows" if len(prices) > 1 else prices[0].name)
    return ax


def plot_groups(cert: Result, ax: "Axes | None" = None, *, risk: str | None = None) -> "Axes":
    """A constraint's estimate and bound in its 20 tightest groups. The default is the first constraint."""
    if cert.by is None:
        raise InputError("This certificate has no groups to plot. Certify with by= to get some.")
    risks, ax = _find(cert, risk)[:MOST_ROWS], style.styled(ax)
    first, y = risks[0], _rows(ax, [str(each.group) for each in risks])
    estimates, bounds = np.array([(each.estimate, each.bound) for each in risks], dtype=float).T
    ax.hlines(y, estimates, bounds, color=PALE_BLUE, linewidth=4)
    ax.plot(estimates, y, color=BLUE, label="Estimate", **DOT)
    side = "Lower bound" if first.at_least else "Upper bound"
    ax.plot(bounds, y, color=BLUE, label=side, **TICK)
    ax.axvline(first.level, label=f"Level {first.level:g}", **LEVEL)
    style.label(ax, first.title)
    style.legend(ax)
    return ax


def plot_balance(cert: Result, ax: "Axes | None" = None) -> "Axes":
    """How far the source is from the target in the features that shifted most, before and after weighting."""
    if cert.shift is None or not cert.shift.balance:
        raise InputError(
            "This certificate has no balance to plot. That needs a target, features and weights."
        )
    balance, ax = cert.shift.balance[:MOST_ROWS], style.styled(ax)
    y = _rows(ax, [each.column for each in balance])
    before, after = np.array([(each.before, each.after) for each in balance]).T
    ax.hlines(y, before, after, color=PALE_BLUE, linewidth=2)
    ax.plot(before, y, color=ORANGE, markerfacecolor="white", label="Unweighted", **DOT)
    ax.plot(after, y, color=BLUE, label="Weighted", **DOT)
    ax.set_xlim(0, 1.06 * max(before.max(), after.max(), 0.1))
    style.label(ax, "distance from the target")
    style.legend(ax)
    return ax


def plot_weights(cert: Result, ax: "Axes | None" = None) -> "Axes":
    """A histogram of the source's weights. Counts are on a log scale, since the rare large weights matter."""
    if cert.shift is None:
        raise InputError("This certificate has no weights to plot: it corrects for no shift.")
    edges, counts, ax = (
        np.array(cert.shift.weight_edges),
        np.array(cert.shift.weight_counts),
        style.styled(ax),
    )
    filled, floor = counts > 0, 0.5
    middles = (edges[:-1] + edges[1:]) / 2
    width = 0.86 * (edges[1] - edges[0])
    ax.bar(
        middles[filled],
        counts[filled] - floor,
        width,
        floor,
        facecolor=BLUE,
        edgecolor="none",
        label="Source rows",
    )
    ax.axvline(1, color=INK, linewidth=1, linestyle=":", label="No shift (weight 1)")
    ax.set(yscale="log", ylim=(floor, max(2 * counts.max(), 12)), xlim=(0, 1.03 * max(edges[-1], 1)))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.minorticks_off()
    style.label(ax, "weight", "rows (log scale)")
    style.legend(ax)
    return ax


def _find(cert: Result, risk: str | RiskResult | None) -> list[RiskResult]:
    """The results that go by this name, the tightest first."""
    for risks in reading.constraints(cert):
        if found := [
            each for each in risks if risk in (None, each, each.name, each.label, words.constraint(each))
        ]:
            return found
    labels = words.listing([each.label for each in cert.risks], 10)
    raise InputError(f"risk is {risk!r}, which this certificate does not have. It has {labels or 'no goal'}.")


def _is_sparse(cert: Result) -> bool:
    """Whether a line between the candidates would suggest more than is known."""
    return len(cert.candidates) <= (40 if not cert.rule.numeric else reading.FEW_CANDIDATES)


def _whiskers(ax: "Axes", x: Floats, estimates: Floats, bounds: Floats, side: str) -> None:
    ax.vlines(x, estimates, bounds, color=PALE_BLUE, linewidth=5)
    ax.plot(x, estimates, color=BLUE, label="Estimate", zorder=3, **DOT)
    ax.plot(x, bounds, color=BLUE, label=side, **DASH)


def _mark_choices(cert: Result, ax: "Axes", risk: RiskResult, curves: Sequence[Sequence[Any]]) -> None:
    """The answer as a dot and the naive choice as a ring, so that both show where they agree."""
    x = reading.abscissae(cert)

    def mark(at: int | None, name: str, colour: str, line: str, **look: Any) -> None:
        if at is not None and np.isfinite(x[at]):
            ax.axvline(x[at], color=colour, linewidth=1.3, linestyle=line, label=name, zorder=1.9)
            y = np.array([curve[at] for curve in curves], dtype=float)
            ax.plot(np.full(len(y), x[at]), y, color=colour, zorder=4, **DOT | look)

    name, colour = ("Certified", GREEN) if cert.certified else ("Closest", MUTED)
    mark(reading.described(cert, risk), name, colour, "-")
    mark(reading.naive(cert), "Ignoring the shift", ORANGE, ":", markersize=8, markerfacecolor="none")


def _candidate_axis(cert: Result, ax: "Axes", shown: Ints, quantity: str) -> None:
    if reading.is_listed(cert):
        names = [words.candidate(cert, at) for at in shown]
        # The ticks share about 60 characters, and each gets up to 14.
        step = -(-len(shown) // (60 // (min(max(map(len, names)), 14) + 2)))
        ticks = range(0, len(shown), step)
        ax.set_xticks(shown[ticks], [style.literal(ax, names[at], 15) for at in ticks])
        ax.set_xlim(shown[0] - 0.6, shown[-1] + 0.6)
    else:
        ax.set_xmargin(0.04 if _is_sparse(cert) else 0.01)
        ax.locator_params(axis="x", nbins=6)
        ax.ticklabel_format(axis="x", useOffset=False)
    across = cert.rule.price if reading.is_joint(cert) and not reading.is_listed(cert) else words.noun(cert)
    style.label(ax, across, quantity)
    style.legend(ax, 3 if len(ax.get_legend_handles_labels()[0]) != 4 else 2)


def _rows(ax: "Axes", names: Sequence[str]) -> Ints:
    """One named row for each, from the top down."""
    y = np.arange(len(names))
    ax.set_yticks(y, [style.literal(ax, name) for name in names], color=INK)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)
    style.grid(ax, "x")
    return y
