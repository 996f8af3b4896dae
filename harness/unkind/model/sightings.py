"""Finds known values in text, however escaped, encoded or cut, at a cost that their number does not change."""

import base64
import json
import re
from collections.abc import Iterator
from urllib.parse import quote

Span = tuple[int, int]
SHORTEST = 8  # replacing a value such as "true" everywhere would garble the history
_SHORTEST_STUB = 3  # of what is left of a value beside an ellipsis
_TELLING = 16  # a part this long is no coincidence
_LARGE = 4096
_ELLIPSIS = re.compile(r"\.\.\.|…")
_WORD = re.compile(r"\W*[A-Za-z][a-z]+([A-Z][a-z]+)?\W*")
# What a diff puts between a value's lines: as they are, and as the string literals into which pprint cuts them.
_MARGIN = r"\n(?:E? *\? [ ^+-]*\n(?:E? *\n)?)?(?:E )? *(?:[+-] +)?"
_SEAMS = ((re.compile(_MARGIN), "\n"), (re.compile(f"['\"]{_MARGIN}b?['\"]"), ""))


class KnownValues:
    """Only ever grows, by steps that are atomic, so threads need no lock."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._forms: set[str] = set()
        self._lengths: dict[str, list[int]] = {}  # of the forms that begin with these characters
        self._openings: set[int] = set()  # each form's first eight bytes in JSON, as a number
        self._pieces: set[str] = set()
        self._heads: set[str] = set()
        self._tails: set[str] = set()
        self._has_lines = False

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, value: str) -> bool:
        return value in self._values

    def add(self, value: str) -> None:
        if value not in self._values:
            for form in _forms(value):
                if len(form) >= SHORTEST and form not in self._forms:
                    self._index(form)
            self._has_lines = self._has_lines or "\n" in value
            self._values.add(value)

    def may_be_in(self, encoded: bytes) -> bool:
        """A quick test on JSON or plain text."""
        view = memoryview(encoded)
        starts = range(min(8, len(view)) if self._openings else 0)
        return any(not self._openings.isdisjoint(view[i : i + (len(view) - i) // 8 * 8].cast("Q")) for i in starts)

    def in_field(self, text: str) -> list[Span]:
        """Whole values, and the start of one that was cut. Other likenesses are left, as checks read these again."""
        starts = self._starts(text)
        cut = (
            (start, end)
            for start, end in (self._runs(text) if starts else ())
            if text[start : start + SHORTEST] in self._lengths
            and (_ELLIPSIS.match(text, end) or (end == len(text) and end - start >= _TELLING))
        )
        return _merged([*self._whole(text, starts), *cut])

    def in_message(self, text: str) -> list[Span]:
        """Whole values, and any part of one but an ordinary word, also if it is set out over many lines."""
        spans = self._in_prose(text)
        if self._has_lines:
            for seam, glue in _SEAMS:
                spans += self._across(seam, glue, text)
        return _merged(spans)

    def _across(self, seam: re.Pattern[str], glue: str, text: str) -> list[Span]:
        """The telling parts that show once each seam is replaced by `glue`."""
        if (joined := seam.sub(glue, text)) == text:
            return []
        places = _places(text, seam, glue)
        return [(places[start], places[end - 1] + 1) for start, end in self._runs(joined) if end - start >= _TELLING]

    def _in_prose(self, text: str) -> list[Span]:
        parts = (
            (start, end)
            for start, end in self._runs(text)
            if end - start >= _TELLING
            or not _WORD.fullmatch(text, start, end)
            or _ELLIPSIS.search(text, max(start - 3, 0), end + 3)
        )
        return [*self._whole(text, self._starts(text)), *parts, *self._stubs(text)]

    def _index(self, form: str) -> None:
        last = len(form) - SHORTEST
        # The middle of a large value is tiled, which takes an eighth of the memory.
        ends = {*range(min(last, _LARGE // 2)), *range(max(last - _LARGE // 2, 0), last + 1)}
        self._pieces.update([form[i : i + SHORTEST] for i in ends.union(range(0, last, SHORTEST))])
        self._heads.update([form[:size] for size in range(_SHORTEST_STUB, SHORTEST)])
        self._tails.update([form[-size:] for size in range(_SHORTEST_STUB, SHORTEST)])
        self._forms.add(form)
        head = form[:SHORTEST]
        if len(form) not in (lengths := self._lengths.setdefault(head, [])):
            lengths.append(len(form))
        for spelling in (head, json.dumps(head, ensure_ascii=False)[1:]):
            self._openings.add(memoryview(spelling.encode(errors="replace")[:8]).cast("Q")[0])

    def _starts(self, text: str) -> list[int]:
        return [i for i in range(len(text) - SHORTEST + 1) if text[i : i + SHORTEST] in self._lengths]

    def _whole(self, text: str, starts: list[int]) -> Iterator[Span]:
        reached = 0
        for start in starts:
            for length in self._lengths[text[start : start + SHORTEST]]:
                if reached < (end := start + length) <= len(text) and text[start:end] in self._forms:
                    reached = end
                    yield start, end

    def _runs(self, text: str) -> list[Span]:
        found = (i for i in range(len(text) - SHORTEST + 1) if text[i : i + SHORTEST] in self._pieces)
        return _merged([(i, i + SHORTEST) for i in found])

    def _stubs(self, text: str) -> Iterator[Span]:
        for ellipsis in _ELLIPSIS.finditer(text):
            start, end = ellipsis.span()
            for size in range(_SHORTEST_STUB, SHORTEST):
                if size <= start and text[start - size : start] in self._heads:
                    yield start - size, start
                if end + size <= len(text) and text[end : end + size] in self._tails:
                    yield end, end + size


def _places(text: str, seam: re.Pattern[str], glue: str) -> list[int]:
    """For each character of the text with `glue` for its seams, where it stands in `text`."""
    places, done = list[int](), 0
    for found in seam.finditer(text):
        places += range(done, found.start() + len(glue))
        done = found.end()
    return [*places, *range(done, len(text))]


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _forms(value: str) -> set[str]:
    data = value.encode(errors="replace")
    forms = {base64.b64encode(data).decode()}
    if len(value) < SHORTEST:
        return forms
    forms.add(value)
    if len(value) > _LARGE:
        return forms | {json.dumps(value)[1:-1]}
    for shift in range(3):  # inside a longer text in base64, such as "user:password"
        forms.add(base64.b64encode(bytes(shift) + data).decode()[(shift * 4 + 2) // 3 : (shift + len(data)) * 4 // 3])
    escaped = _escapes(value)
    return forms.union(escaped, *map(_escapes, escaped), [quote(data, safe="")])


def _escapes(text: str) -> set[str]:
    """As JSON, Go's JSON, Go's %q and Python's repr, of text or of bytes, spell it."""
    in_json = json.dumps(text, ensure_ascii=False)[1:-1]
    in_go = re.sub("[<>&\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", in_json)
    both_quotes = text + "'\""  # which makes repr escape the single one
    in_python = {repr(both_quotes)[1:-4], repr(both_quotes.encode(errors="replace"))[2:-4]}
    unquoted = {form.replace("\\'", "'") for form in in_python}
    in_q = {form.replace('"', '\\"') for form in unquoted}
    return {in_json, json.dumps(text)[1:-1], in_go, *in_python, *unquoted, *in_q}
