"""HTML from plain values. A string is text, and is escaped, unless it was made here."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import Any

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
# Control characters, lone surrogates, and the marks that would reverse the text around them.
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


class Html(str):
    """Finished markup."""


def visible(text: str) -> str:
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def join(*parts: Any) -> Html:
    """Each part is markup, text, None or an iterable of parts."""
    return Html("".join(map(_markup, parts)))


def _markup(part: Any) -> str:
    if isinstance(part, str):
        return part if isinstance(part, Html) else escape(visible(part))
    return "" if part is None else join(*part)


def tag(name: str, /, *content: Any, **attributes: str | None) -> Html:
    """An element. In an attribute's name, an underscore stands for a hyphen, and a last one is dropped."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{join(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{pairs}>{join(*content)}</{name}>")


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> Html:
    """Rows of figures, each led by its name."""
    head = tag("thead", tag("tr", (tag("th", cell, scope="col") for cell in header)))
    body = (
        tag("tr", tag("th", name, scope="row"), (tag("td", cell) for cell in rest)) for name, *rest in rows
    )
    return tag("div", tag("table", head, tag("tbody", body)), class_="table")


def facts(pairs: Iterable[tuple[Any, Any]], class_: str = "facts") -> Html:
    return tag("dl", (tag("div", tag("dt", name), tag("dd", value)) for name, value in pairs), class_=class_)


def note(*content: Any) -> Html:
    return tag("p", content, class_="note")


def figure(plot: Html, caption: str | None = None) -> Html:
    return tag("figure", plot, tag("figcaption", caption) if caption else None)


def section(title: str, text: Any, plots: Any = None) -> Html:
    """A titled part of the page. Its plots stand beside its text where there is room."""
    if not (plots := join(plots)):
        return tag("section", tag("h2", title), text)
    return tag("section", tag("div", tag("h2", title), text), tag("div", plots), class_="pair")


def document(title: str, *body: Any) -> str:
    """A whole page. Its policy forbids the browser to run or fetch anything."""
    sheet = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    head = Html(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
    )
    head = tag("head", head, tag("title", title), tag("style", Html(sheet)))
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', tag('main', *body)), lang='en')}\n"
