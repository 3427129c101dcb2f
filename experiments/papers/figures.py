"""The figures, each drawn from one of the CSV files in the output folder."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

STYLES = {
    "LTT": ("#7f7f7f", "x"),
    "LTT-RS": ("#e69f00", "s"),
    "LTT-IW": ("#0072b2", "o"),
    "LTT-IW, Hoeffding–Bentkus": ("#d55e00", "s"),
    "LTT-IW, Bernstein": ("#009e73", "^"),
    "LTT-IW, control variate": ("#d55e00", "s"),
    "LTT-IW, normal": ("#d55e00", "s"),
    "one-step": ("#d55e00", "v"),
    "tmle": ("#cc79a7", "^"),
    "augmented": ("#009e73", "D"),
}
PAPER = ("LTT", "LTT-RS", "LTT-IW")
P_VALUES = ("LTT-IW", "LTT-IW, Hoeffding–Bentkus", "LTT-IW, Bernstein")
MODELS = ("LTT-IW", "one-step", "tmle", "augmented")
MEASURES = {
    "fraud": ("FPR", "FNR"),
    "bound": ("FPR", "FNR"),
    "classes": ("miscoverage", "set size"),
    "airfoil": ("miscoverage", "width (dB)"),
}
SIZE_LABEL = "source rows N"


@dataclass(frozen=True)
class Pair:
    """Two figures with a panel for each target: the risk's 0.95-quantile, and the average price."""

    names: tuple[str, str]
    table: str
    methods: tuple[str, ...]
    average: str = "mean"


PAIRS = (
    Pair(("figure-01", "figure-02"), "fraud", PAPER),
    Pair(("figure-03", "figure-04"), "classes", PAPER),
    Pair(("figure-05", "figure-06"), "fraud", P_VALUES),
    Pair(("figure-08", "figure-09"), "fraud", ("LTT-IW", "LTT-IW, control variate")),
    Pair(("figure-10", "figure-11"), "bound", ("LTT-IW", "LTT-IW, normal")),
    Pair(("models-fraud-risk", "models-fraud-price"), "fraud", MODELS),
    Pair(("models-classes-risk", "models-classes-price"), "classes", MODELS),
    # One refusal is an endless interval, which makes the mean width infinite.
    Pair(("airfoil-risk", "airfoil-price"), "airfoil", PAPER[:2] + MODELS, "median"),
)


def draw_all(folder: Path) -> None:
    for pair in PAIRS:
        if (table := folder / f"{pair.table}-summary.csv").exists():
            summary = pl.read_csv(table, schema_overrides={"domain": pl.String})
            for name, y in zip(pair.names, ("risk_quantile", f"{pair.average}_price"), strict=True):
                _save(_by_target(summary, pair, y), folder / f"{name}.png")
    if (table := folder / "ltt-iw-costs.csv").exists():
        _save(_costs(pl.read_csv(table)), folder / "figure-07.png")


def _by_target(summary: pl.DataFrame, pair: Pair, y: str) -> Figure:
    risk, price = MEASURES[pair.table]
    x, y_label = "size", f"0.95-quantile of {risk}" if y == "risk_quantile" else f"{pair.average} {price}"
    panels = summary.partition_by("domain")
    figure, axes = _panels(len(panels), f"{summary['data'][0]}: {y_label}")
    for ax, panel in zip(axes, panels, strict=True):
        title = f"target: {panel['domain'][0]}"
        if pair.table == "bound":
            x, title = "bound_factor", f"{title}, N = {panel['size'][0]:,}"
        for method in pair.methods:
            line, (colour, marker) = panel.filter(method=method), STYLES[method]
            label = f"{method} ({line['runs'][0]:,} runs)"
            ax.plot(line[x], line[y], color=colour, marker=marker, markerfacecolor="none", label=label)
        if y == "risk_quantile":
            ax.axhline(panel["alpha"][0], color="black", linestyle="--", linewidth=1, label="α")
        elif pair.table == "classes":
            ax.set_yscale("log", base=2)
            ax.yaxis.set_major_formatter("{x:g}")
        ax.set_title(title, fontsize="medium", parse_math=False)
        _x_axis(ax, panel[x])
    for ax in axes[::3]:
        ax.set_ylabel(y_label)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False, fontsize="small"
    )
    return figure


def _costs(costs: pl.DataFrame) -> Figure:
    data, domain, runs = costs.select("data", "domain", "runs").row(0)
    figure, axes = _panels(2, f"{data}: LTT-IW on the target {domain}, mean of {runs:,} runs")
    for ax, y, label in zip(
        axes, ("milliseconds", "megabytes"), ("CPU time (ms)", "peak memory (MB)"), strict=True
    ):
        ax.plot(costs["size"], costs[y], color=STYLES["LTT-IW"][0], marker="o")
        ax.set(xlabel=SIZE_LABEL, ylabel=label, xlim=(0, None), ylim=(0, None))
    return figure


def _panels(count: int, title: str) -> tuple[Figure, list[Axes]]:
    rows, columns = -(-count // 3), min(count, 3)
    figure = Figure(figsize=(4.5 + 2.2 * columns, 0.5 + 2.6 * rows), layout="constrained")
    figure.suptitle(title)
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(axis="y", color="#e5e5e5")
    return figure, axes


def _x_axis(ax: Axes, values: pl.Series) -> None:
    if values.name == "size":
        ax.set(xscale="log", xlabel=SIZE_LABEL)
        ax.minorticks_off()
    else:
        ax.set_xlabel("factor γ on the weights' bound")
    ticks = values.unique().sort()
    ax.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])


def _save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=80, pil_kwargs={"optimize": True})
