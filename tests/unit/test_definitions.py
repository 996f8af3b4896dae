"""Which CRDs a reset may spare."""

import copy

import pytest
from support import crd

from unkind.clusters.definitions import Definitions

NAME = crd()["metadata"]["name"]


def converted(**config):
    source = crd()
    config = {"service": {"namespace": "system", "name": "hooks"}, **config}
    source["spec"]["conversion"] = {"strategy": "Webhook", "webhook": {"clientConfig": config}}
    return source


def as_stored(source):
    stored = copy.deepcopy(source) | {"status": {"storedVersions": ["v1"]}}
    stored["metadata"] |= {"uid": "first", "resourceVersion": "1", "generation": 1}
    stored["spec"]["conversion"]["webhook"]["clientConfig"]["service"]["port"] = 443
    return stored


@pytest.fixture
def made():
    made = Definitions()
    made.add(converted(caBundle="b2xk"), as_stored(converted(caBundle="b2xk")))
    return made


@pytest.mark.parametrize("authority", [{}, {"caBundle": "bmV3"}])
def test_conversion_becomes_what_the_new_install_says(made, authority):
    injected = as_stored(converted(caBundle="b3du"))
    injected["metadata"] |= {"resourceVersion": "9", "generation": 2}
    made.keep_only([converted(**authority)])
    made.spare([injected])
    assert list(made.spared) == [NAME]
    assert made.conversion_for(converted(**authority)) == as_stored(converted(**authority))["spec"]["conversion"]


def test_another_webhook_is_another_definition(made):
    assert made.shared_with([converted(service={"namespace": "other", "name": "hooks"})]) == set()


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("metadata", {"uid": "second"}),
        ("metadata", {"deletionTimestamp": "2026-01-01T00:00:00Z"}),
        ("metadata", {"annotations": {"by": "a test"}}),
        ("spec", {"versions": []}),
        ("status", {"storedVersions": ["v1", "v2"]}),
    ],
)
def test_any_other_change_rules_it_out(made, part, change):
    present = as_stored(converted())
    present[part] |= change
    made.spare([present])
    assert (made.spared, len(made)) == ({}, 0)
