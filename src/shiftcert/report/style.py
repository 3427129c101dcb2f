"""The look that all plots share. It is set on each axes, so Matplotlib's global settings stay as they are."""

from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

from shiftcert.report.markup import visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, MUTED, GREY, RULE = "#1d2733", "#5d6876", "#a3abb5", "#dfe3e8"
BLUE, PALE_BLUE, GREEN, ORANGE, RED = "#25609f", "#cfdff1", "#1c7a55", "#b8650f", "#b3362f"
SIZE = (5.0, 3.1)
"""Inches. On the page, a plot of this width is legible both on a phone and beside its text."""
FONT_SIZE = 9.5


def rows_size(rows: int) -> tuple[float, float]:
    """The size of a plot with this many named rows."""
    return SIZE[0], 1 + 0.2 * max(rows, 3)


def styled(ax: "Axes | None" = None) -> "Axes":
    """The given axes, or those of a new figure that pyplot does not know of, in the shared look."""
    from matplotlib.figure import Figure

    if ax is None:
        ax = Figure(figsize=SIZE, layout="constrained", facecolor="white").add_subplot()
    ax.set(facecolor="white", axisbelow=True)
    for side, spine in ax.spines.items():
        spine.set(visible=side == "bottom", color=MUTED, linewidth=0.8)
    ax.tick_params(colors=MUTED, labelsize=FONT_SIZE, length=3, width=0.8, direction="out", left=False)
    grid(ax, "y")
    return ax


def grid(ax: "Axes", axis: Any) -> None:
    ax.grid(False)
    ax.grid(True, axis=axis, color=RULE, linewidth=0.6, linestyle="-")


def label(ax: "Axes", x: str, y: str = "") -> None:
    ax.set_xlabel(literal(ax, x, 64), color=INK, fontsize=FONT_SIZE)
    ax.set_ylabel(literal(ax, y, 38), color=INK, fontsize=FONT_SIZE)


def legend(ax: "Axes", columns: int = 3) -> None:
    """A key above the axes, where it hides nothing. Users' words belong in ticks and labels, not here."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.02),
        ncols=columns,
        frameon=False,
        fontsize=FONT_SIZE - 0.5,
        labelcolor=INK,
        borderpad=0,
        borderaxespad=0,
        columnspacing=1.2,
        handlelength=1.5,
        handletextpad=0.5,
        labelspacing=0.3,
    )


def literal(ax: "Axes", text: str, longest: int = 24) -> str:
    """Users' words as Matplotlib draws them unchanged, cut in the middle if they are too long.

    On the page the browser finds the glyphs. Elsewhere, a character that the fonts lack becomes its escape.
    """
    from matplotlib import rcParams

    from shiftcert.report.svg import PageCanvas

    text = visible(text)
    if not isinstance(ax.figure.canvas, PageCanvas):
        text = "".join(each if _has_glyph(each) else ascii(each)[1:-1] for each in text)
    if any(east_asian_width(each) in "WF" for each in text):
        longest = longest * 2 // 3
    if len(text) > longest:
        text = f"{text[: longest * 2 // 3]}…{text[1 - longest // 3 :]}"
    return text.replace("$", r"\$") if rcParams["text.parse_math"] else text


def _has_glyph(character: str) -> bool:
    from matplotlib import rcParams
    from matplotlib.font_manager import FontProperties, findfont, get_font

    fonts = (get_font(findfont(FontProperties(family=[name]))) for name in rcParams["font.family"])
    return character.isascii() or any(font.get_char_index(ord(character)) for font in fonts)
