"""Reads YAML and JSON as kubectl does, and remembers the line of every key and item."""

import json
import math
import re
from base64 import b64decode
from pathlib import Path
from typing import Any

import yaml

from unkind.model.errors import UsageError

MAX_BYTES, MAX_ALIASED_BYTES, MAX_DEPTH = 32 * 2**20, 4 * 2**20, 200
_WORDS = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, "~ null "))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?')
_JSON_START = re.compile(r"[ \t\n]*(?=[{[])")
_HELM_ACTION = re.compile(r'\{\{[^{}]*?(?:\.(?:Values|Release|Chart)\.|include ")')
_TEMPLATE = "this is an unrendered Helm template ('{{'). Render it with `helm template`, or quote the value."
_TOO_LARGE = f"the file is larger than the limit of {MAX_BYTES >> 20} MiB. Split it."
_TOO_DEEP = f"the nesting is deeper than the limit of {MAX_DEPTH} levels. Flatten it."


class _Located:
    line = 1
    lines: dict[Any, int]

    def line_of(self, key: str | int) -> int:
        return self.lines.get(key, self.line)


class YamlMap(_Located, dict[str, Any]): ...


class YamlList(_Located, list[Any]): ...


def read_documents(path: Path, *, allow_duplicates: bool = False) -> list[Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise UsageError(f"{path}:1: {_TOO_LARGE}")
        text = data.decode(json.detect_encoding(data))  # YAML and JSON tell the UTFs apart by the same rule
    except OSError as error:
        raise UsageError(f"{path}:1: cannot read the file: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise UsageError(f"{path}:{line}: this is not {error.encoding.upper()} text. Save the file as UTF-8.") from None
    return parse_documents(text, str(path), allow_duplicates=allow_duplicates)


def parse_documents(text: str, where: str, *, allow_duplicates: bool = False) -> list[Any]:
    """The documents that are not empty. With `allow_duplicates`, the last value of a key counts."""
    if len(text) > MAX_BYTES:
        raise UsageError(f"{where}:1: {_TOO_LARGE}")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    as_list = _json_as_yaml_list(text)
    data = (as_list or text).encode(errors="surrogatepass")
    try:
        documents = _Builder(data, allow_duplicates).documents(is_list=bool(as_list))
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise UsageError(f"{where}:{line}: YAML forbids a character here ({error.reason}). Remove it.") from None
    except yaml.MarkedYAMLError as error:
        raise UsageError(f"{where}:{_explain(error, text)}") from None
    return [document for document in documents if document is not None]


def _json_as_yaml_list(text: str) -> str | None:
    """On the same lines, if it is a run of JSON values. YAML takes neither such a run nor every JSON string."""
    values, end = [], 0
    try:
        while start := _JSON_START.match(text, end):
            end = json.JSONDecoder(parse_int=str).raw_decode(text, start.end())[1]
            values.append(text[start.start() : end])
    except (ValueError, RecursionError):
        return None
    return _JSON_STRING.sub(_yaml_string, f"[{','.join(values)}]") if values and not text[end:].strip() else None


def _yaml_string(found: re.Match[str]) -> str:
    whole = json.loads(found[1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    escaped = whole.encode("unicode_escape").decode().replace('"', '\\"')
    return f'? "{escaped}"{found[2]}' if found[2] else f'"{escaped}"'  # without '?', a key's length is limited


class _Refusal(yaml.MarkedYAMLError):
    def __init__(self, event: Any, problem: str) -> None:
        super().__init__(problem=problem, problem_mark=event.start_mark)


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    lines = text.split("\n")
    line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    start = min(error.context_mark.line + 1 if error.context_mark else line, line)
    if isinstance(error, _Refusal):
        return f"{line}: {error.problem}"
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may meet its own limit first
        return f"{line}: {_TOO_DEEP}"
    for suspect in (start, line):
        if "{{" in re.sub(r""""[^"]*"|'[^']*'|#.*""", "", lines[suspect - 1]):
            return f"{suspect}: {_TEMPLATE}"
    context = f" {error.context} from line {start}" if error.context else ""
    cure = "Indent with spaces, not tabs" if "\t" in lines[line - 1] else "Check the indentation, quotes and brackets"
    if "\xa0" in "".join(lines[max(line - 2, 0) : line]):
        cure = "Replace the no-break space (U+00A0) on this line or the one above with a plain space"
    return f"{line}: this is not valid YAML: {error.problem}{context}. {cure}."


class _Builder:
    """Works on the parser's events, because PyYAML's C composer recurses without a limit."""

    def __init__(self, data: bytes, allow_duplicates: bool) -> None:
        self._events: Any = yaml.parse(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._allow_duplicates, self._aliased = allow_duplicates, 0
        self._anchors: dict[str, tuple[Any, int, int]] = {}

    def documents(self, *, is_list: bool) -> list[Any]:
        found = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                self._anchors.clear()
                found.append(self._node(event, -is_list)[0])
        return list(found[0]) if is_list else found

    def _node(self, event: Any, depth: int) -> tuple[Any, int, int]:
        """The value, with the size and the height that it has once its aliases are expanded."""
        if depth > MAX_DEPTH:
            raise _Refusal(event, _TOO_DEEP)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        is_scalar = isinstance(event, yaml.ScalarEvent)
        node = (_scalar(event), 8 + len(event.value), 0) if is_scalar else self._collection(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, event: Any, depth: int) -> tuple[Any, int, int]:
        if not (node := self._anchors.get(name := event.anchor)):
            raise _Refusal(event, f"no anchor &{name} ends before *{name} in this document. Add it, or quote it.")
        self._aliased += node[1]
        if depth + node[2] > MAX_DEPTH:
            raise _Refusal(event, _TOO_DEEP)
        if self._aliased > MAX_ALIASED_BYTES:
            raise _Refusal(event, f"aliases expand past the limit of {MAX_ALIASED_BYTES >> 20} MiB. Use fewer of them.")
        return node

    def _collection(self, start: Any, depth: int) -> tuple[Any, int, int]:
        result = YamlMap() if isinstance(start, yaml.MappingStartEvent) else YamlList()
        result.line, result.lines, size, height = start.start_mark.line + 1, {}, 8, 0
        written: dict[str, int] = {}
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            line = event.start_mark.line + 1
            key, key_size, _ = self._node(event, depth + 1) if isinstance(result, dict) else (len(result), 0, 0)
            value, value_size, below = self._node(next(self._events) if key_size else event, depth + 1)
            size, height = size + key_size + value_size, max(height, below + 1)
            if isinstance(result, list):
                result.append(value)
                result.lines[key] = line
            elif key == "<<" and not getattr(event, "style", None):
                _merge(value, result, event)
            elif isinstance(key, dict) and getattr(event, "flow_style", False):
                raise _Refusal(event, _TEMPLATE)
            elif key is None or isinstance(key, _Located):
                raise _Refusal(event, "a key must be text, not null, a list or a mapping. Quote it.")
            elif (key := key if isinstance(key, str) else json.dumps(key)) in written and not self._allow_duplicates:
                raise _Refusal(event, f"duplicate key '{key}', first on line {written[key]}. Remove one of them.")
            else:
                result[key], result.lines[key], written[key] = value, line, line
        return result, size, height


def _merge(value: Any, target: YamlMap, event: Any) -> None:
    """As in kubectl, and against YAML's own rule, a merge replaces the keys that stand above it."""
    for source in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(source, YamlMap):
            raise _Refusal(event, "'<<' merges only mappings. Give it an alias of one, as in '<<: *defaults'.")
        target.update(source)
        target.lines.update(source.lines)


def _scalar(event: Any) -> Any:
    text, tag = event.value, (event.tag or "").removeprefix("tag:yaml.org,2002:")
    if tag == "binary":
        try:
            return b64decode(text).decode(errors="replace")
        except ValueError:
            raise _Refusal(event, "the !!binary value is not base64. Encode it again.") from None
    if tag not in ("int", "float", "bool", "null") and (tag or event.style):
        return text
    if _HELM_ACTION.search(text):
        raise _Refusal(event, _TEMPLATE)
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if re.fullmatch(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)", text):
        raise _Refusal(event, f"JSON has no number {text}. Quote it.")
    digits = text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if integer["octal"] else 0)
        if -(2**63) <= whole < 2**64:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text
