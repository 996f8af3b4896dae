"""A container's variables and files, as a kubelet would make them."""

import base64
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unkind.model.references import referred_to
from unkind.runners.container.environment import expand, variables
from unkind.runners.container.sources import MissingError, Sources
from unkind.runners.container.volumes import File, files, write

RESOURCES = {"requests": {"cpu": "250m"}, "limits": {"memory": "1500Ki"}}
POD = {
    "metadata": {"name": "op-0", "namespace": "ops", "labels": {"b": 'say "x"', "a.io/b": "1"}},
    "spec": {"containers": [{"name": "main", "resources": RESOURCES}], "serviceAccountName": "op"},
    "status": {"podIP": "10.244.0.2"},
}
OBJECTS = {
    ("ConfigMap", "c"): {"data": {"A": "map", "B": "$(A)"}, "binaryData": {"raw": "/w=="}},
    ("Secret", "s"): {"data": {"A": base64.b64encode(b"secret").decode()}},
}
SOURCES = Sources(POD, OBJECTS, {"cpu": 8})


def environment(**container):
    return variables({"name": "main", **container}, SOURCES, {"SERVICE": "there"})


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("$(A)-$(a.b)", "$(a.b)-dotted"),
        ("$(UNKNOWN) $() $A $", "$(UNKNOWN) $() $A $"),
        ("$$(a.b) $$$(a.b) $$", "$(a.b) $dotted $"),
        ("$(a.b $$", "$(a.b $"),
        ("$(x$(a.b))", "$(x$(a.b))"),
    ],
)
def test_expansion(text, expanded):
    assert expand(text, {"A": "$(a.b)", "a.b": "dotted"}) == expanded


@given(st.text("$()A "))
def test_doubling_each_dollar_protects_any_text(text):
    assert expand(text.replace("$", "$$"), {"A": "x"}) == text


def test_later_variables_win_and_see_only_earlier_ones():
    sources = [
        {"configMapRef": {"name": "c"}},
        {"secretRef": {"name": "s"}, "prefix": "S_"},
        {"secretRef": {"name": "absent", "optional": True}},
    ]
    entries = [
        {"name": "EARLY", "value": "$(A) $(LATE) $(SERVICE)"},
        {"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "A"}}},
        {"name": "B", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "absent", "optional": True}}},
        {"name": "LATE"},
    ]
    expected = {"SERVICE": "there", "A": "secret", "B": "$(A)", "S_A": "secret", "EARLY": "map $(LATE) there"}
    assert environment(envFrom=sources, env=entries) == {**expected, "LATE": ""}


@pytest.mark.parametrize(
    ("origin", "value"),
    [
        ({"fieldRef": {"fieldPath": "metadata.namespace"}}, "ops"),
        ({"fieldRef": {"fieldPath": "metadata.labels['a.io/b']"}}, "1"),
        ({"fieldRef": {"fieldPath": "metadata.annotations['absent']"}}, ""),
        ({"fieldRef": {"fieldPath": "spec.serviceAccountName"}}, "op"),
        ({"fieldRef": {"fieldPath": "status.podIPs"}}, "10.244.0.2"),
        ({"resourceFieldRef": {"resource": "requests.cpu", "divisor": "0"}}, "1"),
        ({"resourceFieldRef": {"resource": "requests.cpu", "divisor": "1m"}}, "250"),
        ({"resourceFieldRef": {"resource": "requests.memory"}}, "0"),
        ({"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}, "2"),
        ({"resourceFieldRef": {"resource": "limits.cpu"}}, "8"),
    ],
)
def test_the_downward_api(origin, value):
    assert environment(env=[{"name": "X", "valueFrom": origin}])["X"] == value


def test_what_is_missing_is_named():
    with pytest.raises(MissingError, match="waits for the ConfigMap s, which does not exist"):
        environment(envFrom=[{"configMapRef": {"name": "s"}}])
    with pytest.raises(MissingError, match="waits for the key B of the Secret s"):
        files({"secret": {"secretName": "s", "items": [{"key": "B", "path": "b"}]}}, SOURCES, str)


def test_a_projected_volume():
    items = [{"key": "A", "path": "deep/a", "mode": 0o400}, {"key": "absent", "path": "absent"}]
    parts = [
        {"configMap": {"name": "c"}},
        {"secret": {"name": "s", "items": items, "optional": True}},
        {"downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}},
        {"serviceAccountToken": {"path": "token", "audience": "vault"}},
    ]
    volume = {"name": "v", "projected": {"sources": parts, "defaultMode": 0o440}}
    plain = {"A": b"map", "B": b"$(A)", "raw": b"\xff", "labels": b'a.io/b="1"\nb="say \\"x\\""', "token": b"vault"}
    expected = {name: File(content, 0o440) for name, content in plain.items()} | {"deep/a": File(b"secret", 0o400)}
    assert files(volume, SOURCES, lambda projection: projection["audience"]) == expected
    pod = {"spec": {"volumes": [volume, {"name": "unmounted", "secret": {"secretName": "other"}}]}}
    assert referred_to(pod, {"volumeMounts": [{"name": "v"}]}) == set(OBJECTS)


FILES = st.builds(File, st.binary(max_size=4), st.sampled_from([0o400, 0o644, 0o755]))


@given(st.lists(st.dictionaries(st.sampled_from(["a", ".b", "c/d", "c/e/f"]), FILES), min_size=1, max_size=3))
def test_a_volume_holds_just_what_was_written_last(versions):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for contents in versions:
            write(folder, contents)
        tops = {path.partition("/")[0] for path in contents}
        assert {entry.name for entry in folder.iterdir()} == {*tops, "..data", (folder / "..data").readlink().name}
        assert all((folder / top).readlink() == Path("..data", top) for top in tops)
        for path, file in contents.items():
            assert ((folder / path).read_bytes(), (folder / path).stat().st_mode & 0o777) == file
