"""Text for a terminal."""

import json
import re
from collections.abc import Sequence
from typing import Any

from unkind.model.redaction import SECRETS

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """A message that is fit to print."""
    return printable(SECRETS.text(text))


def printable(text: str) -> str:
    """Spells out control characters, so that an object's text or a log cannot steer the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def show(value: Any, width: int = 200) -> str:
    """A value for a message. Secrets go first, while they are still whole and unescaped."""
    text = _as_json(value)
    if SECRETS.may_hold_secret(text.encode(errors="replace")):
        text = _as_json(SECRETS.shown(value))
    return text if len(text) <= width else text[: width - 3] + "..."


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=lambda other: SECRETS.text(repr(other)))


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [[printable(cell).replace("\n", " ") for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
