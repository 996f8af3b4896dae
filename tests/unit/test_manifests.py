"""The YAML reader, and the objects that files and folders give."""

import json
import re
import subprocess

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import configmap

from unkind import UsageError
from unkind.kube.manifests import read_manifests
from unkind.system.yamlfile import MAX_BYTES, MAX_DEPTH, parse_documents, read_documents
from unkind.tools.catalog import locate

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(-1e15, 1e15) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)
SCALARS = """= 2026-01-02 2026-01-02T10:00:00Z 12:30 y N yEs On off ~ Null 0644 0o17 089 0x1F 0X1f -0b11 1_000 1_ 1e3
1.0 1.10 .5 +1 1. 1e999 1e-3 1234e5 1.2.3 99999999999999999999 '1' "true" 100m""".split()  # noqa: SIM905
BOMB = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(30))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(MAX_DEPTH))


def test_scalars_keys_and_merges_are_read_as_by_kubectl(tmp_path):
    file = tmp_path / "a.yaml"
    file.write_text(
        "apiVersion: a/v1\nkind: A\nmetadata: {name: a, labels: {a: b}}\n"
        "keys: {on: 1, n: 2, 010: 3, 1.5: 4, twice: 1, twice: 2, '<<': 5}\n"
        "tags: [!!str 1, !!int '3', !own 3, !!binary aGk=]\n"
        "base: &base {a: 1, c: 1}\nmerged: {a: 2, <<: *base, c: 3}\nseveral: {<<: [*base, {a: 5, z: 1}]}\n"
        "scalars:\n" + "".join(f"- {scalar}\n" for scalar in SCALARS)
    )
    command = [locate("kubectl"), "--kubeconfig=/dev/null", "label", "--local", "-f", file, "a=b", "-ojson"]
    assert read_manifests(file) == [json.loads(subprocess.check_output(command))]


@quick
@given(values, st.sampled_from([None, "\t", 2]), st.booleans())
def test_json_comes_back_unchanged(value, indent, escaped):
    text = json.dumps({"a": value}, indent=indent, ensure_ascii=escaped)
    assert parse_documents(f"{text}\n{text}", "f") == [{"a": value}] * 2


@quick
@given(values, st.booleans(), st.sampled_from(["\n", "\r\n"]))
def test_yaml_comes_back_unchanged(value, flow, newline):
    text = yaml.safe_dump({"a": value}, default_style='"', default_flow_style=flow, line_break=newline)
    assert parse_documents(text, "f") == [{"a": value}]


@settings(quick, max_examples=500)
@given(st.lists(st.sampled_from([*"{}[]:,-?\n\t \"'|#%\\\0é\ud800a1", "&a ", "*a", "<<: ", "---", "!!int ", ": "])))
def test_any_text_is_read_or_refused_with_a_line(pieces):
    try:
        documents = parse_documents("".join(pieces), "f")
    except UsageError as error:
        assert re.match(r"f:[1-9][0-9]*: ", str(error))
    else:
        assert None not in documents


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text", ["---\n# none\n---\na:\n- 1\n- é😀\n---\n", '\n\n{\n\t"a": [\n1,\n"é\\ud83d\\ude00"]}']
)
def test_encodings_keep_values_and_lines(tmp_path, encoding, text):
    file = tmp_path / "a.yaml"
    file.write_text(text, encoding, newline="\r\n")
    [document] = read_documents(file)
    assert document == {"a": [1, "é😀"]}
    assert (document.line_of("a"), document["a"].line_of(1)) == (4, 6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "3: duplicate key 'a', first on line 1"),
        ('{"a": 1,\n"a": 2}', "2: duplicate key 'a', first on line 1"),
        ("a:\n\tb: 1", "2: .*not tabs"),
        ("a: 1\nb: [1\nc: 2", "3: this is not valid YAML.*line 2"),
        ("a: 1\nb: {{ .Values.b }}", "2: .*Helm"),
        ("a: 1\n{{- if .Values.b }}\nb: 1\n{{- end }}", "2: .*Helm"),
        ("{{- if .Values.b }}\nb: 1", "1: .*Helm"),
        ("a:\n  b: 1\n  {{- toYaml .Values.c | nindent 2 }}\nd: 1", "3: .*Helm"),
        ("a: 1\nimage: web:{{ .Values.tag }}", "2: .*Helm"),
        ("a:\xa01\nb: 2", "2: .*no-break space"),
        ("a: 1\nb: *c", "2: no anchor &c"),
        ("nesting depth: x {{ y }}\nnesting depth: x {{ y }}", "2: duplicate key"),
        ("a: &a [*a]", "1: no anchor &a"),
        ("a: .inf", "1: .*Quote it"),
        ("a: 1\nb: \0", "2: YAML forbids"),
        ("a: 1\nb: caf\udce9", "2: .*UTF-8"),
        pytest.param("[" * 500_000, "1: the nesting", id="flow"),
        pytest.param("- " * 500_000, "1: the nesting", id="block"),
        pytest.param(TOWER, r"\d+: the nesting", id="tower"),
        pytest.param(BOMB, r"\d+: aliases expand", id="bomb"),
    ],
)
def test_refusals_name_line_and_cause(tmp_path, text, message):
    file = tmp_path / "a.yaml"
    file.write_text(text, errors="surrogateescape")
    with pytest.raises(UsageError, match=f"^{re.escape(str(file))}:{message}"):
        read_documents(file)


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "a.yaml").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(UsageError, match="limit of 32 MiB"):
        read_documents(tmp_path / "a.yaml")


def test_json_that_yaml_forbids_is_read():
    key, text = "k" * 2000, "\x7f\x85\u2028"
    assert parse_documents(f'{{"{key}"\n: "{text}"}}[1]', "f") == [{key: text}, [1]]


def test_braces_in_strings_are_no_template():
    text = 'a: "{{ $labels.pod }}"\nb: |\n  {{ $value }}\nc: Pod {{ $labels.pod }} is down\n'
    assert parse_documents(text, "f") == [yaml.safe_load(text)]


def test_lists_are_unpacked_and_give_their_items_a_kind():
    typed = {"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "a"}}]}
    own = {"apiVersion": "a/v1", "kind": "AllowList", "metadata": {"name": "b"}}
    objects = read_manifests({"apiVersion": "v1", "kind": "List", "items": [typed, own]})
    assert objects == [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}, own]


def test_a_folder_gives_its_files_or_else_its_kustomization(tmp_path):
    for name in ("b.json", "a.yml", "c.txt"):
        (tmp_path / name).write_text(json.dumps(configmap(name[0])))
    (tmp_path / "empty.yaml").touch()
    assert [obj["metadata"]["name"] for obj in read_manifests(tmp_path)] == ["a", "b"]
    kustomization = tmp_path / "kustomization.yaml"
    kustomization.write_text("namePrefix: my-\nresources: [a.yml]")
    for source in (tmp_path, kustomization):
        assert [obj["metadata"]["name"] for obj in read_manifests(source)] == ["my-a"]
    kustomization.write_text("resources: [gone.yaml]")
    with pytest.raises(UsageError, match=r"(?s)does not build.*gone\.yaml"):
        read_manifests(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n---\n", "holds no Kubernetes object"),
        ("{apiVersion: v1, kind: List, items: []}", "holds no Kubernetes object"),
        ("apiVersion: v1\nkind: List\nitems:\n- metadata: {name: a}", ":4: .*needs kind"),
        ("---\napiVersion: v1\nkind: Pod\nmetadata: {name: 1}", ":2: .*metadata.name"),
        ("- apiVersion: v1", "must be a mapping"),
    ],
)
def test_what_is_no_object_is_refused(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_manifests(tmp_path / "a.yaml")
