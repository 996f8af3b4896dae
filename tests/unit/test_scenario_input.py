"""A scenario is checked whole before anything starts."""

import copy
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from unkind import UsageError, faults
from unkind.cli import main
from unkind.faults.fault import fault_of
from unkind.scenario.scenario import Scenario
from unkind.scenario.schema import SCHEMA, generate

GOOD = """\
apiVersion: unkind/v1
kind: Scenario
controllers:
  operator: {command: [sleep, 5]}
always:
  - {name: one-job, resource: jobs, count: {max: 1}}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
  - start: operator
  - inject:
      name: lost
      fault: lose-response
      target: operator
      match: {verb: create, resource: jobs}
  - await: lost
  - patch: {object: cm/a, merge: {data: {a: b}}}
  - eventually: {object: cm/a, path: .data.a, equals: b, within: 10s}
  - settle: {}
"""


@pytest.mark.parametrize(
    ("right", "wrong", "line", "advice"),
    [
        ("steps:", "stesp:", 7, "Did you mean 'steps'?"),
        ("- await:", "- awiat:", 15, "There is no step 'awiat'. Did you mean 'await'?"),
        ("lose-response", "loose-response", 12, "Did you mean 'lose-response'?"),
        ("lose-response", "lose_response", 12, "Did you mean 'lose-response'?"),
        ("lose-response", "latency", 12, "latency needs a 'delay'"),
        ("target: operator", "target: opertor", 13, "Did you mean 'operator'?"),
        ("target: operator", "target: etcd", 13, "takes only kill and freeze"),
        ("target: operator", "target: operator/webhook", 13, "webhook: true"),
        ("name: lost", "fault: kill", 12, "fault"),
        ("name: lost", "delay: 1s", 11, "takes no 'delay'"),
        ("verb: create", "verb: craete", 14, "Did you mean 'create'?"),
        ("resource: jobs}", "path: '('}", 14, "regular expression"),
        ("equals: b", "equals: ", 17, "'equals' is empty"),
        ("10s", "10 seconds", 17, "is not a duration"),
        ("within: 10s", "for: 10s", 17, "no key 'for'"),
        ("await: lost", "await: last", 15, "Did you mean 'lost'?"),
        ("await: lost", "release: lost", 15, "Heal it instead"),
        ("await: lost", "start: operator", 15, "already running"),
        ("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "missing.yaml", 8, "missing.yaml"),
        ("[sleep, 5]", "[bin/manager]", 4, "Build it"),
        ("[sleep, 5]", "[sh, missing.sh]", 4, "There is no file"),
        ("path: .data.a", "path: data.a", 17, "JSONPath"),
        ("{object: cm/a, merge", "{object: cm, merge", 16, "cm/NAME"),
        ("{max: 1}", "{max: one}", 6, "takes a whole number"),
        ("  - settle: {}", "    settle: {}", 17, "own '-'"),
        ("resource: jobs}", "resource: }", 14, "'resource' is empty"),
        ("path: .data.a", "path: ", 17, "'path' is empty"),
        ("target: operator", "taget: operator", 13, "Did you mean 'target'?"),
        ("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "[missing.yaml]", 8, "missing.yaml"),
        ("unkind/v1", "unkind/v2", 1, "unkind/v1"),
    ],
)
def test_mistake_gives_exit_2_with_file_line_and_advice(tmp_path, capsys, right, wrong, line, advice):
    path = tmp_path / "it.scenario.yaml"
    path.write_text(GOOD.replace(right, wrong))
    assert main(["run", str(path), "--backend=local", f"--out={tmp_path / 'out'}"]) == 2
    first = capsys.readouterr().err.splitlines()[0]
    assert first.startswith(f"unkind: {path}:{line}: ")
    assert advice in first
    assert not (tmp_path / "out").exists()


def problems(folder, text):
    path = folder / "it.scenario.yaml"
    path.write_text(text)
    with pytest.raises(UsageError) as refusal:
        Scenario(path)
    return [line.removeprefix(f"{path}:") for line in str(refusal.value).splitlines()]


def test_each_mistake_is_reported_once_and_all_at_once(tmp_path):
    wrong = GOOD.replace("lose-response", "lose").replace("[sleep, 5]", "[bin/manager]")
    wrong = wrong.replace("path: .data.a, equals: b, within: 10s", "pth: .data.a, equal: b, within: soon")
    assert [problem.partition(":")[0] for problem in problems(tmp_path, wrong)] == ["4", "12", "17", "17", "17"]


def test_steps_beside_a_test_are_checked_at_load(tmp_path):
    (tmp_path / "test_it.py").touch()
    found = problems(
        tmp_path,
        """apiVersion: unkind/v1
kind: Scenario
steps:
  - inject: {fault: latency, delay: 1s, target: etcd}
  - settle:
  - test: test_it.py::test_it
  - tally: {resource: jobs, cluster: any}
""",
    )
    assert [problem[:15] for problem in found] == ["4: etcd takes o", "5: Before a tes", "7: tally needs "]


def test_schema_file_is_what_the_models_generate():
    assert SCHEMA.read_text() == generate(), "Run `python -m unkind.scenario.schema`."


def test_schema_and_models_take_odd_but_valid_input(tmp_path):
    odd = GOOD.replace("settle: {}", "settle:").replace(
        "[sleep, 5]", "[sleep, 5], env: {A: 1.5, B: true}, webhook: true"
    )
    document = yaml.safe_load(odd + "  - heal: lost\n  - delete: cm/a\nclusters: {a: }\n")
    validator = Draft202012Validator(json.loads(SCHEMA.read_text()))
    validator.validate(document)
    assert Scenario(tmp_path / "odd.scenario.yaml", document).name == "odd"
    for step in ({"delete": {"objcet": "cm/a"}}, {"heal": None}, {"tally": {"resource": "jobs", "maxCreated": -1}}):
        assert not validator.is_valid({**document, "steps": [step]})


def test_missing_file_and_unknown_version(tmp_path, capsys):
    assert main(["run", str(tmp_path / "none.yaml")]) == main(["run", "any.yaml", "--kubernetes=1.34.3,next"]) == 2
    assert ("no scenario file" in (said := capsys.readouterr().err)) and "'next' is not a Kubernetes version" in said


def places(value, place=()):
    yield place
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield from places(value[key], (*place, key))


DOCUMENT = yaml.safe_load(GOOD)
junk = st.recursive(
    st.sampled_from([None, True, 0, -1, 1.5, "", "x", "a/b/c", "operator", "lost", "1s"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["from", "name", "kind"]), inner),
    max_leaves=3,
)


@given(st.sampled_from(list(places(DOCUMENT))[1:]), junk)
def test_any_damage_is_accepted_or_explained(tmp_path_factory, place, value):
    holder = document = copy.deepcopy(DOCUMENT)
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    path = tmp_path_factory.getbasetemp() / "damaged.scenario.yaml"
    path.write_text(yaml.safe_dump(document))
    try:
        assert Scenario(path).name
    except UsageError as error:
        assert str(error).startswith(f"{path}:")


def test_yaml_has_every_fault_of_python():
    schema = json.loads(SCHEMA.read_text())
    Draft202012Validator.check_schema(schema)
    kinds = schema["properties"]["steps"]["items"]["properties"]["inject"]["properties"]["fault"]["enum"]
    assert sorted(kind.replace("-", "_") for kind in kinds) == faults.__all__
    step = {"fault": "fail-request", "status": 429, "body": "no", "match": {"body": "x"}, "when": {"verb": "get"}}
    assert fault_of({**step, "for": "1s"}) == faults.fail_request(
        429, body="no", request_body="x", when={"verb": "get"}, for_=1
    )


def test_init_overwrites_nothing(tmp_path, capsys):
    (tmp_path / "crd.yaml").write_text("mine")
    assert main(["init", str(tmp_path)]) == 2
    assert "crd.yaml" in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("crd.yaml", "mine")]


def test_doctor_installs_nothing_and_names_problems(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("UNKIND_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["doctor"]) == 0
    assert "is not installed yet; `unkind tools" in capsys.readouterr().out
    assert not (tmp_path / "cache").exists()
    monkeypatch.setenv("UNKIND_ETCD", "/missing")
    assert main(["doctor"]) == 4
