"""Renews the table by which the proxy reads protobuf, from Kubernetes' Go modules. Needs `go`.

    .venv/bin/python scripts/protobuf_schemas.py 29 37

The arguments are the oldest and the newest minor version. Each version's table is then tried on the samples in
k8s.io/api, which hold every field of every kind both as protobuf and as JSON.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from unkind.proxy import protobuf
from unkind.proxy.protobuf import schemas, values

MODULES = ("k8s.io/api", "k8s.io/apimachinery", "k8s.io/apiextensions-apiserver", "k8s.io/kube-aggregator")
HEADER = """\
# Made by scripts/protobuf_schemas.py from the Go types of Kubernetes 1.{} to 1.{}. Do not edit.
# A message's fields stand in the order of its JSON: number, JSON name (- if inlined), type, then perhaps
# ? for omitempty, 0 for omitzero, and @FIRST-LAST for the minor versions that have the field.
"""
SCALARS = {"string": "string", "bool": "bool", "int32": "int", "int64": "int", "float64": "double", "[]byte": "bytes"}
STRUCT = re.compile(r"^type (\w+) struct ?\{(?:\}|(.*?)^\})", re.M | re.S)
NAMED = re.compile(r"^type (\w+) (?:= )?(?!struct\b)(\S+)(?: +//.*)?$", re.M)
FIELD = re.compile(r"^\t(?:(\w+) +)?([\w.*\[\]]+) +`(.*)`", re.M)
MESSAGE = re.compile(r"^message (\w+) \{(.*?)^\}", re.M | re.S)

Table = dict[str, list[str]]


class Package:
    """The types of one Go package, whose source is laid out by gofmt."""

    def __init__(self, path: str, folders: dict[str, Path]) -> None:
        module = next(module for module in MODULES if path.startswith(f"{module}/"))
        folder = folders[module] / path.removeprefix(f"{module}/")
        self.structs: dict[str, tuple[str, dict[str, str]]] = {}
        self.named: dict[str, tuple[str, dict[str, str]]] = {}
        self.own_json: set[str] = set()
        self.prefix = folder.name
        for file in sorted(folder.glob("*.go")):
            if file.name.endswith(("_test.go", ".pb.go")):
                continue
            source = file.read_text()
            imported = re.findall(r'^(?:\t|import )(?:(\w+) )?"(k8s\.io/\S+)"', source, re.M)
            imports = {"": path} | {alias or target.rpartition("/")[2]: target for alias, target in imported}
            self.structs |= {name: (body, imports) for name, body in STRUCT.findall(source)}
            self.named |= {name: (meaning, imports) for name, meaning in NAMED.findall(source)}
            self.own_json |= set(re.findall(r"^func \(\w+ \*?(\w+)\) MarshalJSON\(", source, re.M))
            if group := re.search(r'^const GroupName = "(.*)"', source, re.M):
                self.prefix = f"{group[1]}/{folder.name}".lstrip("/")
        proto = folder / "generated.proto"
        text = re.sub(r"//.*", "", proto.read_text()) if proto.exists() else ""
        self.numbers = {name: set(re.findall(r" = (\d+)[; ]", body)) for name, body in MESSAGE.findall(text)}


class Release:
    def __init__(self, minor: int) -> None:
        self.folders = {module: download(f"{module}@v0.{minor}.0") for module in MODULES}
        self.table: Table = {}
        self._packages: dict[str, Package] = {}
        for module, folder in self.folders.items():
            for proto in sorted(folder.rglob("generated.proto")):
                path = f"{module}/{proto.parent.relative_to(folder)}"
                if re.search(r"/v\d\w*$", path) and not re.search("testapigroup|examples", path):
                    package = self._package(path)
                    for name, (body, _) in package.structs.items():
                        if name in package.numbers and re.search(r"^\t(\w+\.)?TypeMeta ", body, re.M):
                            self._message(package, name)

    def _package(self, path: str) -> Package:
        if path not in self._packages:
            self._packages[path] = Package(path, self.folders)
        return self._packages[path]

    def _message(self, package: Package, name: str) -> str:
        full = f"{package.prefix}.{name}"
        if name in package.own_json:
            if name not in values.OWN_JSON:
                sys.exit(f"{full} writes its own JSON. Add it to OWN_JSON in {values.__file__}.")
            if not name.startswith("JSONSchemaPropsOr"):
                return name
        if full not in self.table:
            self.table[full] = []  # a message may contain itself
            self.table[full] = [line.replace(f" {package.prefix}.", " .") for line in self._fields(package, name)]
        return full

    def _fields(self, package: Package, name: str) -> Iterator[str]:
        body, imports = package.structs[name]
        missing = set(package.numbers[name])
        for go_name, go_type, tags in FIELD.findall(body):
            number = re.search(r'protobuf:"\w+,(\d+)', tags)
            if not number or go_type.endswith("TypeMeta"):
                continue
            missing.remove(number[1])
            tag = re.search(r'json:"(.*?)"', tags)
            json_name, *options = (tag[1] if tag else "").split(",")
            flags = "?" * ("omitempty" in options) + "0" * ("omitzero" in options)
            if json_name == "-":
                sys.exit(f"{name}.{go_name} has no place in JSON, and the table no way to say so.")
            shape, item = self._type(go_type, imports)
            yield f"{number[1]} {json_name or go_name or '-'} {shape} {item} {flags}".replace("  ", " ").rstrip()
        if missing:
            sys.exit(f"Found no Go field for the numbers {missing} of {package.prefix}.{name}.")

    def _type(self, go_type: str, imports: dict[str, str]) -> tuple[str, str]:
        """Its shape (none, *, [], {} or {[]}), and the scalar or message that it is made of."""
        if go_type in SCALARS:
            return "", SCALARS[go_type]
        if outer := re.fullmatch(r"(\*|\[\]|map\[[\w.]+\])(.+)", go_type):
            inner, item = self._type(outer[2], imports)
            shape = "{}" if outer[1].startswith("map") else outer[1]
            if (shape, inner) == ("{}", "wrapped"):
                return "{[]}", item
            if inner and (shape, inner) != ("[]", "*"):
                sys.exit(f"The table has no shape for {go_type}.")
            return shape, item
        alias, _, name = go_type.rpartition(".")
        package = self._package(imports[alias])
        if name in package.structs:
            return "", self._message(package, name)
        shape, item = self._type(*package.named[name])
        return ("wrapped" if shape == "[]" and name in package.numbers else shape), item


def download(module: str) -> Path:
    command = ["go", "mod", "download", "-json", module]
    answer = json.loads(subprocess.run(command, cwd=tempfile.gettempdir(), stdout=subprocess.PIPE).stdout)
    return Path(answer.get("Dir") or sys.exit(answer["Error"]))


def merged(tables: dict[int, Table]) -> Iterator[str]:
    for message in sorted(set().union(*tables.values())):
        having = [minor for minor, table in tables.items() if message in table]
        lines: list[str] = []
        for minor in reversed(having):
            place = 0
            for line in tables[minor][message]:
                if line not in lines:
                    lines.insert(place, line)
                place = lines.index(line) + 1
        yield f"\n{message}\n"
        for line in lines:
            minors = [minor for minor in having if line in tables[minor][message]]
            first = "" if minors[0] == having[0] else minors[0]
            last = "" if minors[-1] == having[-1] else minors[-1]
            yield f"{line} @{first}-{last}\n" if first or last else f"{line}\n"


def misread(minor: int, release: Release) -> Iterator[str]:
    samples = sorted((release.folders["k8s.io/api"] / "testdata/HEAD").glob("*.pb"))
    print(f"1.{minor}: {len(release.table)} messages, {len(samples)} samples")
    for sample in samples or sys.exit("k8s.io/api has moved its samples."):
        if sample.name.endswith(".WatchEvent.pb"):  # it has no kind, and no client sends one
            continue
        if protobuf.decode(sample.read_bytes(), f"1.{minor}") != json.loads(sample.with_suffix(".json").read_text()):
            yield str(sample)


def main(oldest: int, newest: int) -> None:
    releases = {minor: Release(minor) for minor in range(oldest, newest + 1)}
    tables = {minor: release.table for minor, release in releases.items()}
    schemas.TABLE.write_text(HEADER.format(oldest, newest) + "".join(merged(tables)))
    if wrong := [sample for minor, release in releases.items() for sample in misread(minor, release)]:
        sys.exit("These samples are not read as their JSON:\n" + "\n".join(wrong))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(int, sys.argv[1:]))
