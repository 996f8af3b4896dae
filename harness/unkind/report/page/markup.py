"""HTML in which a string is always text."""

import html
from collections.abc import Iterable, Sequence

from unkind.model.text import printable


class Markup(str):
    """Already escaped."""


def text(value: str) -> Markup:
    return value if isinstance(value, Markup) else Markup(html.escape(printable(value)))


def tag(name: str, *children: str, kind: str = "", href: str = "") -> Markup:
    attributes = "".join(f' {key}="{text(value)}"' for key, value in (("class", kind), ("href", href)) if value)
    return Markup(f"<{name}{attributes}>{''.join(map(text, children))}</{name}>")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "") -> Markup:
    body = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    return tag("table", tag("tr", *(tag("th", heading) for heading in headings)), *body, kind=kind)
