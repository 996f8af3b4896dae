"""Reads YAML and JSON as kubectl does, and remembers the line of every key and item."""

import codecs
import json
import math
import re
from base64 import b64decode
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from unkind.model.errors import UsageError

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 200
MAX_ALIASED_BYTES = 4 * 2**20

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_WORDS = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, "~ null "))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[][{}\n]|[^][{}\s,:]+')
_SPACE = re.compile(r"[ \t\n]*")
_QUOTED_OR_COMMENT = re.compile(r""""[^"]*"|'[^']*'|#.*""")
_HELM_ACTION = re.compile(r'\{\{[^{}]*?(?:\.(?:Values|Release|Chart)\.|include ")')
_TEMPLATE = "this is an unrendered Helm template ('{{'). Render it with `helm template`, or quote the value."
_TOO_DEEP = f"the nesting is deeper than the limit of {MAX_DEPTH} levels. Flatten it."


class YamlMap(dict[str, Any]):
    line = 1
    lines: dict[str, int]

    def line_of(self, key: str) -> int:
        return self.lines.get(key, self.line)


class YamlList(list[Any]):
    line = 1
    lines: dict[int, int]

    def line_of(self, index: int) -> int:
        return self.lines.get(index, self.line)


class _Refusal(Exception):
    """Its arguments are a line and what is wrong there."""


class _Anchor(NamedTuple):
    value: Any
    size: int
    height: int


def read_documents(path: Path, *, allow_duplicates: bool = False) -> list[Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}:1: cannot read the file: {error.strerror}. Check the path.") from None
    _check_size(len(data), str(path))
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise UsageError(f"{path}:{line}: this is not {encoding.upper()} text. Save the file as UTF-8.") from None
    return parse_documents(text, str(path), allow_duplicates=allow_duplicates)


def parse_documents(text: str, where: str, *, allow_duplicates: bool = False) -> list[Any]:
    """The documents that are not empty. With `allow_duplicates`, the last value of a key counts."""
    _check_size(len(text), where)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    events = _json_events(text) if _is_json(text) else _yaml_events(text)
    builder = _Builder(events, allow_duplicates)
    try:
        return [document for document in builder.documents() if document is not None]
    except _Refusal as refusal:
        raise UsageError(f"{where}:{refusal.args[0]}: {refusal.args[1]}") from None


def _check_size(size: int, where: str) -> None:
    if size > MAX_BYTES:
        raise UsageError(f"{where}:1: the file is larger than the limit of {MAX_BYTES >> 20} MiB. Split it.")


def _encoding_of(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return {0: "utf-16-be", 1: "utf-16-le"}.get(data[:2].find(0), "utf-8")


def _is_json(text: str) -> bool:
    """Whether it is a run of JSON values, not all of which a YAML parser takes."""
    position, decoder = 0, json.JSONDecoder(parse_int=str)
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            if text[space.end()] not in "{[":
                return False
            position = decoder.raw_decode(text, space.end())[1]
    except (ValueError, RecursionError):
        return False
    return True


def _json_events(text: str) -> Iterator[tuple[Any, int]]:
    brackets = {
        "{": yaml.MappingStartEvent(None, None, True),
        "}": yaml.MappingEndEvent(),
        "[": yaml.SequenceStartEvent(None, None, True),
        "]": yaml.SequenceEndEvent(),
    }
    line = 1
    for found in _JSON_TOKEN.finditer(text):
        token = found[0]
        if token == "\n":
            line += 1
        elif token[0] == '"':
            whole = json.loads(token).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            yield yaml.ScalarEvent(None, None, (False, True), whole, style='"'), line
        else:
            yield brackets.get(token) or yaml.ScalarEvent(None, None, (True, False), token), line


def _yaml_events(text: str) -> Iterator[tuple[Any, int]]:
    """Events and not nodes, because the C composer recurses without a limit."""
    data = text.encode(errors="surrogatepass")
    line, opened = 1, False
    try:
        for event in yaml.parse(data, _Parser):
            line = event.start_mark.line + 1 if event.start_mark else line
            opens = isinstance(event, yaml.MappingStartEvent) and event.flow_style
            if opens and opened:
                raise _Refusal(line, _TEMPLATE)
            opened = bool(opens)
            yield event, line
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise _Refusal(line, f"YAML forbids a character here ({error.reason}). Remove or escape it.") from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_refusal(error, text.split("\n"), line) from None


def _syntax_refusal(error: yaml.MarkedYAMLError, lines: list[str], last_good: int) -> _Refusal:
    line = min(error.problem_mark.line + 1 if error.problem_mark else last_good, len(lines))
    start = min(error.context_mark.line + 1 if error.context_mark else line, line)
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may meet its own limit first
        return _Refusal(line, _TOO_DEEP)
    for suspect in (start, line):
        if "{{" in _QUOTED_OR_COMMENT.sub("", lines[suspect - 1]):
            return _Refusal(suspect, _TEMPLATE)
    context = f" {error.context} from line {start}" if error.context else ""
    cure = "Indent with spaces, not tabs" if "\t" in lines[line - 1] else "Check the indentation, quotes and brackets"
    if "\xa0" in "".join(lines[max(line - 2, 0) : line]):
        cure = "Replace the no-break space (U+00A0) on this line or the one above with a plain space"
    return _Refusal(line, f"this is not valid YAML: {error.problem}{context}. {cure}.")


class _Builder:
    def __init__(self, events: Iterator[tuple[Any, int]], allow_duplicates: bool) -> None:
        self._events, self._allow_duplicates = events, allow_duplicates
        self._anchors: dict[str, _Anchor] = {}
        self._size = self._aliased = self._deepest = 0

    def documents(self) -> Iterator[Any]:
        for event, line in self._events:
            if isinstance(event, yaml.NodeEvent):
                self._anchors.clear()
                yield self._node(event, line, 0)

    def _node(self, event: Any, line: int, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line, depth)
        if depth > MAX_DEPTH:
            raise _Refusal(line, _TOO_DEEP)
        size, deepest, self._deepest = self._size, self._deepest, depth
        self._size += 8
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = _scalar(event, line)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(line, depth + 1)
        else:
            value = self._sequence(line, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(value, self._size - size, self._deepest - depth)
        self._deepest = max(self._deepest, deepest)
        return value

    def _alias(self, name: str, line: int, depth: int) -> Any:
        if (anchor := self._anchors.get(name)) is None:
            raise _Refusal(line, f"no anchor &{name} ends before *{name} in this document. Add it, or quote the value.")
        self._size += anchor.size
        self._aliased += anchor.size
        self._deepest = max(self._deepest, depth + anchor.height)
        if self._deepest > MAX_DEPTH:
            raise _Refusal(line, _TOO_DEEP)
        if self._aliased > MAX_ALIASED_BYTES:
            raise _Refusal(line, f"aliases expand past the limit of {MAX_ALIASED_BYTES >> 20} MiB. Use fewer of them.")
        return anchor.value

    def _sequence(self, start: int, depth: int) -> YamlList:
        result = YamlList()
        result.line, result.lines = start, {}
        for event, line in self._events:
            if isinstance(event, yaml.SequenceEndEvent):
                break
            result.lines[len(result)] = line
            result.append(self._node(event, line, depth))
        return result

    def _mapping(self, start: int, depth: int) -> YamlMap:
        result = YamlMap()
        result.line, result.lines = start, {}
        written: dict[str, int] = {}
        for event, line in self._events:
            if isinstance(event, yaml.MappingEndEvent):
                break
            key = _key(self._node(event, line, depth), line)
            value = self._node(*next(self._events), depth)
            if key == "<<" and not getattr(event, "style", None):
                _merge(value, result, line)
                continue
            if key in written and not self._allow_duplicates:
                raise _Refusal(line, f"duplicate key '{key}', first on line {written[key]}. Remove one of them.")
            result[key], result.lines[key], written[key] = value, line, line
        return result


def _merge(value: Any, target: YamlMap, line: int) -> None:
    """As in kubectl, and against YAML's own rule, a merge replaces the keys that stand above it."""
    for source in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(source, YamlMap):
            raise _Refusal(line, "'<<' merges only mappings. Give it an alias of one, as in '<<: *defaults'.")
        target.update(source)
        target.lines.update(source.lines)


def _key(value: Any, line: int) -> str:
    if value is None or isinstance(value, dict | list):
        raise _Refusal(line, "a key must be text, not null, a list or a mapping. Quote it.")
    return value if isinstance(value, str) else json.dumps(value)


def _scalar(event: yaml.ScalarEvent, line: int) -> Any:
    text, tag = event.value, (event.tag or "").removeprefix(_TAG)
    if tag == "binary":
        try:
            return b64decode(text).decode(errors="replace")
        except ValueError:
            raise _Refusal(line, "the !!binary value is not base64. Encode it again.") from None
    if tag not in ("int", "float", "bool", "null") and (tag or event.style):
        return text
    if _HELM_ACTION.search(text):
        raise _Refusal(line, _TEMPLATE)
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise _Refusal(line, f"JSON has no number {text}. Quote it.")
    digits = text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if integer["octal"] else 0)
        if -(2**63) <= whole < 2**64:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text
