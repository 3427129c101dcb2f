"""Plots as SVG that can stand inside a page. Importing this module imports Matplotlib.

Matplotlib's own SVG takes random ids and turns words into outlines, unless global settings are changed.
This renderer needs no ids, and leaves words as text: searchable, and in any script that the browser can draw.
"""

from collections.abc import Callable
from math import cos, radians, sin
from typing import Any
from unicodedata import east_asian_width

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase, RendererBase
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter
from matplotlib.transforms import Affine2D

from shiftcert.report.markup import Html, tag
from shiftcert.report.style import SIZE

COMMANDS = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE3: "Q", Path.CURVE4: "C"}
ANCHORS = {"left": ("start", 0.0), "center": ("middle", 0.5), "right": ("end", 1.0)}


def inline_svg(draw: Callable[[Axes], object], description: str, size: tuple[float, float] = SIZE) -> Html:
    """What `draw` puts on fresh axes. `description` is for readers who cannot see it."""
    figure = Figure(figsize=size, dpi=72, layout="constrained", frameon=False)
    renderer = PageCanvas(figure).get_renderer()
    draw(ax := figure.add_subplot())
    for formatter in (ax.xaxis.get_major_formatter(), ax.yaxis.get_major_formatter()):
        if isinstance(formatter, ScalarFormatter):
            formatter.set_usetex(False)
    for text in figure.findobj(Text):
        text.set_usetex(False)
    figure.draw(renderer)
    box = f"0 0 {renderer.width:g} {renderer.height:g}"
    return tag("svg", renderer.parts, viewBox=box, role="img", aria_label=description, class_="plot")


class PageCanvas(FigureCanvasBase):
    def get_renderer(self) -> "PageRenderer":
        return PageRenderer(*self.figure.bbox.size)


class PageRenderer(RendererBase):
    """Matplotlib reduces lines, markers, bars and fills to `draw_path`. Images and hatching are not drawn."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__()
        self.width, self.height = width, height
        self.parts: list[Html] = []

    def get_canvas_width_height(self) -> tuple[float, float]:
        return self.width, self.height

    def draw_path(self, gc: Any, path: Path, transform: Any, rgbFace: Any = None) -> None:
        downward = transform + Affine2D().scale(1, -1).translate(0, self.height)
        steps = [
            "Z" if code == Path.CLOSEPOLY else COMMANDS[code] + " ".join(f"{each:.1f}" for each in points)
            for points, code in path.iter_segments(downward, simplify=False)
        ]
        shape = tag(
            "path",
            d="".join(steps),
            fill="none" if rgbFace is None else to_hex(rgbFace, keep_alpha=True),
            stroke=to_hex(gc.get_rgb(), keep_alpha=True),
            stroke_width=f"{gc.get_linewidth():g}",
            stroke_dasharray=" ".join(f"{each:.1f}" for each in gc.get_dashes()[1] or ()) or None,
        )
        self.parts.append(self._clipped(shape, gc.get_clip_rectangle()))

    def _clipped(self, shape: Html, box: Any) -> Html:
        """A nested viewport hides whatever leaves it."""
        if box is None:
            return shape
        x, y, width, height = (f"{v:.1f}" for v in (box.x0, self.height - box.y1, box.width, box.height))
        return tag("svg", shape, x=x, y=y, width=width, height=height, viewBox=f"{x} {y} {width} {height}")

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if ismath:
            return super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
        # Anchoring words where they are aligned keeps them in place in a font of any width.
        anchor, share = ANCHORS[mtext.get_horizontalalignment() if mtext else "left"]
        along = share * self.get_text_width_height_descent(s, prop, False)[0]
        x, y = x + along * cos(radians(angle)), y - along * sin(radians(angle))
        place = f"translate({x:.1f} {y:.1f})" + (f" rotate({-angle:g})" if angle else "")
        size, colour = f"{prop.get_size_in_points():g}", to_hex(gc.get_rgb())
        self.parts.append(tag("text", s, transform=place, text_anchor=anchor, font_size=size, fill=colour))

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> tuple[float, float, float]:
        """Room for the words in a common sans-serif font. The browser's is not known."""
        if ismath:
            return super().get_text_width_height_descent(s, prop, ismath)
        size = prop.get_size_in_points()
        return size * sum(map(_ems, s)), size, 0.22 * size


def _ems(character: str) -> float:
    if east_asian_width(character) in "WF" or character in "mwMW%@…":
        return 1.0
    return 0.32 if character in "fijlrt.,:;'() " else 0.72 if character.isupper() else 0.58
