"""What every command shows: results on standard output, and progress on standard error.

All text goes through `text`, so a user's names are never read as markup or as terminal escapes.
"""

import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from shiftcert._parallel import cluster
from shiftcert.cli.streams import printable

QUIET_SECONDS = 1.0
WIDEST = 110


def text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def percent(share: float | None) -> str:
    return "unknown" if share is None else f"{round(100 * share, 4):.3g}%"


def facts(pairs: Iterable[tuple[str, str | Sequence[str]]]) -> Table:
    """Names on the left, and on the right their values, or lists of them."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", overflow="fold")
    grid.add_column(overflow="fold")
    for name, value in pairs:
        grid.add_row(text(name), text(value) if isinstance(value, str) else _bullets(value))
    return grid


def _bullets(items: Sequence[str]) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for item in items:
        grid.add_row("-", text(item))
    return grid


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """A name in the first column, and figures in the others."""
    grid = Table(box=None, pad_edge=False)
    for position, name in enumerate(header):
        grid.add_column(text(name), justify="right" if position else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(text, row))
    return grid


def show(*blocks: RenderableType) -> None:
    """Print the blocks with a blank line between them. A string is a paragraph."""
    console = Console()
    console.width = min(console.width, WIDEST)
    with console.capture() as captured:
        for block in blocks:
            console.print(text(block) if isinstance(block, str) else block)
            console.print()
    print("\n".join(line.rstrip() for line in captured.get().rstrip().split("\n")))


def show_json(document: Any) -> None:
    """Print strict JSON and nothing else. A string is taken to be JSON already."""
    print(document if isinstance(document, str) else json.dumps(document, indent=2, allow_nan=False))


@contextmanager
def working(scheduler: str | None = None) -> Iterator[Callable[[str], None]]:
    """Surround the long work, which runs on the Dask cluster at `scheduler` if there is one.

    Yields a function that takes a few words on the current stage. They appear only on a terminal, and
    only once the work has taken a while.
    """
    with _spinner() as progress, cluster(scheduler):
        yield progress


@contextmanager
def _spinner() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda stage: None
        return
    status = Console(stderr=True).status("Starting", spinner="line")
    delay = threading.Timer(QUIET_SECONDS, status.start)
    delay.start()
    try:
        yield lambda stage: status.update(text(stage))
    finally:
        delay.cancel()
        delay.join()
        status.stop()
