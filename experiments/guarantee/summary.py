"""The measurements as Markdown tables and as plots."""

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binomtest, gmean

from experiments.guarantee.draws import DELTA
from experiments.guarantee.shifts import HOLE_SHARES

TITLES = {
    "estimated": "the default",
    "no-drift": "`drift=1`",
    "known": "known weights",
    "few-labels": "the default, 300 source rows",
    "many-labels": "the default, 20,000 source rows",
    "made-up": "the default",
    "saving-known": "over ltt-iw, known weights",
}


def markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _validity_cell(found):
    cell = f"{found['violations'] / found['draws']:.3f} / {found['slack']:.2f}"
    cell += "" if found["certified"] > 0.95 else f" ({found['certified']:.0%})"
    return cell if found["holds"] else f"**{cell} fails**"


def _saving_cell(found):
    return f"{'> ' * found['at_least']}{found['saving']:.2f}× (slack {found['slack']:.3f})"


def _table(results, studies, cell):
    names = dict.fromkeys(name for study in studies for name in results[study])
    rows = [
        [name, *(cell(results[s][name]) if name in results[s] else "" for s in studies)] for name in names
    ]
    return markdown(["scenario", *(TITLES[study] for study in studies)], rows)


def _plot_validity(results, studies, path):
    names = list(dict.fromkeys(name for study in studies for name in results[study]))
    figure = Figure(figsize=(9, 1.2 + 0.4 * len(names)), layout="constrained")
    rates, slacks = figure.subplots(1, 2, sharey=True)
    for offset, study in zip(np.linspace(-0.3, 0.3, len(studies)), studies, strict=True):
        found = list(results[study].values())
        places = [names.index(name) + offset for name in results[study]]
        ends = np.array([binomtest(each["violations"], each["draws"]).proportion_ci() for each in found])
        [points] = rates.plot([each["violations"] / each["draws"] for each in found], places, "o", ms=3.5)
        rates.hlines(places, *ends.T, color=points.get_color(), lw=0.8)
        slacks.plot([each["slack"] for each in found], places, "o", ms=3.5, label=TITLES[study])
    rates.axvline(DELTA, color="black", ls="--", lw=1)
    rates.set(xlabel="violation rate, with its 95% interval", yticks=range(len(names)), yticklabels=names)
    rates.invert_yaxis()
    slacks.set(xlabel="slack", xlim=(0, 1))
    figure.legend(loc="outside upper center", ncols=len(studies), frameon=False, fontsize=8)
    figure.savefig(path, dpi=90)


def _plot_saving(results, studies, path):
    names = list(results[studies[0]])
    figure = Figure(figsize=(10, 5), layout="constrained")
    for name, ax in zip(names, figure.subplots(2, (len(names) + 1) // 2).flat, strict=False):
        for colour, study in zip(("C0", "C1"), studies, strict=False):
            if found := results[study].get(name):
                sizes, slacks = zip(*sorted((int(n), s) for n, s in found["rival"].items()), strict=True)
                ax.plot(np.array(sizes) / 1000, slacks, "o-", ms=3, color=colour, label=TITLES[study])
                ax.axhline(found["slack"], color=colour, ls=":", label="the default at 2,000 rows")
        ax.set(title=name, ylim=(0, None))
    figure.supxlabel("the rival's source rows, in thousands")
    figure.supylabel("slack")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    figure.savefig(path, dpi=80)


def _pooled(found):
    draws, wrong = (sum(each[key] for each in found.values()) for key in ("draws", "violations"))
    slack, certified = (np.mean([each[key] for each in found.values()]) for key in ("slack", "certified"))
    return (
        f"{len(found)} random holes: {wrong} false in {draws} draws, slack {slack:.2f}, {certified:.0%} "
        "certified."
    )


def write(results, natural_tables, folder):
    holes = [
        f"{share:.0%} of the target in {_pooled(results.pop(study))}"
        for study, share in HOLE_SHARES.items()
        if study in results
    ]
    parts = [*natural_tables, *holes]
    savings = [study for study in results if study.startswith("saving")]
    main = [study for study in results if study not in (*savings, "made-up")]
    for studies, name in ((main, "validity"), (["made-up"] * ("made-up" in results), "made-up")):
        if studies:
            parts.append(_table(results, studies, _validity_cell))
            _plot_validity(results, studies, folder / f"{name}.png")
    if savings:
        parts.append(_table(results, savings, _saving_cell))
        parts += [
            f"Geometric mean {TITLES[s]}: {gmean([f['saving'] for f in results[s].values()]):.2f}×"
            for s in savings
        ]
        _plot_saving(results, savings, folder / "saving.png")
    (folder / "tables.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
