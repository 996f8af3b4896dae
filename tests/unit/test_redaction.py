"""No form in which a secret travels reaches a file or a message, and no name is lost on the way."""

import base64
import json
import pprint

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from unkind.kube.connection import decode, write_kubeconfig
from unkind.model.errors import ApiError, UsageError
from unkind.model.events import Change, CheckEvent, Outcome, Request, Step
from unkind.model.redaction import Redactor
from unkind.model.text import plain, show
from unkind.report.rundir import HISTORY, RunDirectory
from unkind.system.certificates import KeyPair
from unkind.system.journal import Journal, read_history

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
JWT = "eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJtZSJ9.c2lnbmF0dXJl"


def written(folder, resource, body):
    journal = Journal(folder / "redacted.jsonl", {})
    where = {"controller": "op", "cluster": "c", "resource": resource, "subresource": "", "namespace": "", "name": ""}
    journal.add(Request(**where, started=0, verb="patch", path="/", status=200), body)
    journal.close()
    assert journal.history.events[0].body == body
    return (folder / "redacted.jsonl").read_text()


@given(st.text("QXZ", min_size=3, max_size=20))
def test_secret_values(tmp_path_factory, value):
    encoded = base64.b64encode(value.encode()).decode()
    secret = {"kind": "Secret", "data": {"key": encoded}}
    forms = [
        ("secrets", {"stringData": {"key": value}}),
        ("secrets", {"metadata": {"annotations": {LAST_APPLIED: json.dumps({"stringData": {"key": value}})}}}),
        ("secrets", [{"op": "add", "path": "/data/key", "value": encoded}]),
        ("secrets", [{"op": "replace", "path": "/data", "value": {"key": encoded}}]),
        ("bundles.example.test", {"spec": {"objects": [secret]}}),
        ("bundles.example.test", {"metadata": {"annotations": {LAST_APPLIED: json.dumps({"spec": secret})}}}),
    ]
    for resource, body in forms:
        text = written(tmp_path_factory.getbasetemp(), resource, body)
        assert (value in text, encoded in text, "<redacted" in text) == (False, False, True)


def test_tokens_and_keys_in_any_object(tmp_path):
    key = "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEE\n-----END EC PRIVATE KEY-----"
    text = written(tmp_path, "configmaps", {"data": {"header": f"Bearer {JWT}", "key": key, "plain": "stays"}})
    assert (JWT in text, "MHcCAQEE" in text, "stays" in text) == (False, False, True)
    assert "opaque" not in written(tmp_path, "tokenreviews", {"kind": "TokenReview", "spec": {"token": "opaque"}})


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


def record(journal, resource, obj, name="a", namespace="default"):
    change = Change(cluster="c", resource=resource, action="ADDED", namespace=namespace, name=name, uid="u", revision=1)
    journal.add(change, obj)
    return change


def store(journal, *values):
    record(journal, "secrets", {"data": {f"k{n}": in_base64(value) for n, value in enumerate(values)}})


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path / HISTORY, {})
    yield journal
    journal.close()


SPELLINGS = [
    str,
    repr,
    json.dumps,
    lambda value: json.dumps(json.dumps(value, ensure_ascii=False)),
    lambda value: repr(json.dumps(value).replace("<", "\\u003c")),
    lambda value: repr(value.encode()),
    lambda value: repr(json.dumps(value, ensure_ascii=False).encode()),
]


@pytest.mark.parametrize("spell", SPELLINGS)
@given(st.lists(st.sampled_from("\"'\\\n\t<é☃ 7"), min_size=3, max_size=40), st.integers(4, 60))
@example(["é", '"', "é"], 20)
def test_a_value_is_found_however_it_is_escaped_and_cut(spell, separators, kept):
    value = "QXZ".join(["", *separators, ""])
    redactor = Redactor()
    redactor.remember(value)
    spelt = spell(value)
    for quoted in (spelt, f"{spelt[: kept + 3]}...{spelt[-kept - 3 :]}"):
        message = redactor.text(f"before {quoted} after")
        assert "QXZ" not in message
        assert (message[:6], message[-5:]) == ("before", "after")
    assert redactor.text(redactor.text(spelt)) == redactor.text(spelt)
    assert "<redacted" in redactor.anything(in_base64(f"me:{value}"))


@pytest.mark.parametrize("spell", [str.splitlines, lambda value: pprint.pformat({"key": value}, width=20).splitlines()])
@pytest.mark.parametrize("margin", ["", "E         + ", "E           ", "  - ", "    ? ^\n    + "])
@given(st.lists(st.text("\"'\\é7", max_size=2), min_size=4, max_size=20))
def test_a_value_is_found_when_its_short_lines_are_set_out_in_a_diff(spell, margin, endings):
    value = "".join(f"QXZ{ending}\n" for ending in endings)
    redactor = Redactor()
    redactor.remember(value)
    message = redactor.text("\n".join(["before", *(margin + line for line in spell(value)), "after"]))
    assert "QXZ" not in message
    assert (message[:6], message[-5:]) == ("before", "after")


def test_values_are_hidden_before_they_are_formatted(journal):
    value = 'QXZ"\n' * 100
    store(journal, value)
    assert show({"key": value}, 40) == f'{{"key": "{journal.redactor.mask(value)}"}}'
    assert "QXZ" not in str(UsageError(f"Not {value!r}."))


def test_a_value_that_is_learnt_late_leaves_the_file_but_not_the_checks(journal, tmp_path):
    value = "QXZ-" * 80
    objects = [{"data": {"key": value}}, {"data": {"key": "stays"}}]
    changes = [record(journal, "configmaps", obj) for obj in objects]
    journal.add(Step(text=f"patch {show(value)}"))
    journal.add(CheckEvent(name=f"cm/a: .data.key equals {show(value)}", verdict="pass"))
    store(journal, value)
    journal.close()
    assert "QXZ" not in (tmp_path / HISTORY).read_text()
    assert [change.object for change in changes] == objects
    assert read_history(tmp_path / HISTORY).events[1].object == objects[1]


def test_any_number_of_values_of_any_size_is_tracked(journal, tmp_path):
    values = [*(f"QXZ-{number:05}" for number in range(2500)), "".join(f"QXZ{number}" for number in range(9000))]
    store(journal, *values)
    record(journal, "configmaps", {"data": {"small": values[-2], "large": values[-1]}})
    assert "QXZ" not in (tmp_path / HISTORY).read_text()


def test_a_word_in_a_secret_renames_nothing(journal, tmp_path):
    word = "rabbitmq"
    store(journal, word)
    journal.add(Step(text=f"apply pod/{word}-0"))
    metadata = {"name": f"{word}-0", "namespace": word, "labels": {"app": word}, "ownerReferences": [{"name": word}]}
    pod = {"metadata": metadata, "spec": {"serviceAccountName": word, "containers": [{"name": word}]}}
    record(journal, "pods", pod, f"{word}-0", word)
    record(journal, "configmaps", {"data": {"name": word}})
    journal.add(CheckEvent(name=f"{word} is up", verdict="pass"))
    journal.close()
    _, step, change, copy, check = read_history(tmp_path / HISTORY).events
    assert (step.text, check.name) == (f"apply pod/{word}-0", f"{word} is up")
    assert (change.reference, change.object) == (f"pods/{word}/{word}-0", pod)
    assert copy.object["data"]["name"].startswith("<redacted")


def test_the_next_run_starts_afresh(journal, tmp_path):
    store(journal, "QXZ-QXZ-QXZ")
    journal.close()
    assert "QXZ" not in show("QXZ-QXZ-QXZ")
    assert "QXZ-QXZ-QXZ" in written(tmp_path, "configmaps", {"data": {"key": "QXZ-QXZ-QXZ"}})


@pytest.mark.parametrize("spell", [str, in_base64, json.loads], ids=["text", "base64", "object"])
@pytest.mark.parametrize("has_key", [True, False])
def test_a_copied_kubeconfig_keeps_its_credential_back(tmp_path, spell, has_key):
    key = f"-----BEGIN EC PRIVATE KEY-----\n{'QXZ' * 20}\n-----END EC PRIVATE KEY-----\n"
    identity = KeyPair(certificate=b"public", key=key.encode()) if has_key else "QXZ-opaque"
    copy = spell(write_kubeconfig(tmp_path / "config", "https://127.0.0.1", b"ca", identity).read_text())
    text = written(tmp_path, "bundles.example.test", {"spec": {"config": copy}})
    assert (copy if spell is in_base64 else in_base64(key) if has_key else identity) not in text


@pytest.mark.parametrize(
    "reason",
    ['Invalid value: "{\\"data\\":{\\"old\\":\\"QXZ\\"}}": illegal', "expected string, got &{Value:4242}: illegal"],
)
def test_a_refusal_does_not_echo_even_a_short_value(reason):
    answer, sent = json.dumps({"message": reason}).encode(), {"stringData": {"pin": 4242}}
    with pytest.raises(ApiError, match=r"<redacted \w+>}?: illegal$"):
        decode("PATCH", "/api/v1/namespaces/default/secrets/a", 422, answer, sent)


def test_a_cluster_log_is_redacted_and_a_controller_log_is_not(tmp_path):
    directory = RunDirectory(tmp_path)
    journal = Journal(tmp_path / HISTORY, {})
    store(journal, "QXZ-QXZ-QXZ")
    journal.close()
    (directory.logs / "main").mkdir()
    logs = [directory.logs / "main" / "kube-apiserver.log", directory.logs / "operator.log"]
    for log in logs:
        log.write_text("first\nrefused QXZ-QXZ-QXZ\n")
    directory.write_results()
    directory.close()
    assert [("QXZ" in log.read_text(), "first\nrefused" in log.read_text()) for log in logs] == [
        (False, True),
        (True, True),
    ]


def test_an_outcome_is_redacted_where_it_is_printed_and_stays_comparable(journal, tmp_path):
    store(journal, "QXZ-QXZ-QXZ")
    outcome = Outcome(verdict="fail", message="Saw QXZ-QXZ-QXZ.")
    journal.add(outcome)
    assert outcome.message == "Saw QXZ-QXZ-QXZ."
    assert "QXZ" not in plain(outcome.message) + (tmp_path / HISTORY).read_text()
