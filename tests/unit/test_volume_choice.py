"""Which volume serves a claim, and on which node a new one is put."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unkind.clusters.volumes import claims
from unkind.clusters.volumes.folders import Folders

MODES = st.sets(st.sampled_from(["ReadWriteOnce", "ReadWriteMany"]), min_size=1)


def claim(size=1, modes=("ReadWriteOnce",), **spec):
    spec |= {"accessModes": [*modes], "resources": {"requests": {"storage": f"{size}Gi"}}}
    return {"metadata": {}, "spec": spec}


def volume(size=1, modes=("ReadWriteOnce",), **spec):
    spec |= {"accessModes": [*modes], "capacity": {"storage": f"{size * 1024}Mi"}}
    return {"metadata": {"name": "v", "labels": {"tier": "fast"}}, "spec": spec}


@given(st.integers(1, 12), MODES, st.lists(st.tuples(st.integers(1, 12), MODES)))
def test_the_smallest_that_serves_is_chosen(size, modes, offers):
    chosen = claims.best_fit(claim(size, modes), [volume(*offer) for offer in offers])
    serving = [offered for offered, its_modes in offers if offered >= size and modes <= its_modes]
    assert (chosen and claims.size_of(chosen) / 2**30) == min(serving, default=None)


def expression(key, operator, *values):
    return {"selector": {"matchExpressions": [{"key": key, "operator": operator, "values": [*values]}]}}


@pytest.mark.parametrize(
    ("wanted", "offered", "fits"),
    [
        ({}, {"claimRef": {"name": "other"}}, False),
        ({"volumeMode": "Block"}, {"volumeMode": "Filesystem"}, False),
        ({"volumeName": "other"}, {}, False),
        ({"selector": {"matchLabels": {"tier": "fast"}}}, {}, True),
        ({"selector": {"matchLabels": {"tier": "slow"}}}, {}, False),
        (expression("tier", "In", "slow", "fast"), {}, True),
        (expression("tier", "NotIn", "fast"), {}, False),
        (expression("zone", "Exists"), {}, False),
        (expression("zone", "DoesNotExist"), {}, True),
    ],
)
def test_what_else_must_fit(wanted, offered, fits):
    assert bool(claims.best_fit(claim(**wanted), [volume(**offered)])) == fits


def test_folders_go_to_real_nodes_that_the_class_allows_and_that_take_pods():
    def node(name, **spec):
        return {"metadata": {"name": name, "labels": {"zone": name}}, "spec": spec}

    def within(*zones):
        return {"allowedTopologies": [{"matchLabelExpressions": [{"key": "zone", "values": zones}]}]}

    nodes = [node("made-up"), node("tainted", taints=[{"key": "k"}]), node("a"), node("b")]
    folders = Folders(dict.fromkeys(["tainted", "a", "b"], print))
    assert [folders.choose(claim(), {}, nodes) for _ in range(3)] == ["a", "b", "a"]
    assert [folders.choose(claim(), within(zone), nodes) for zone in ("tainted", "made-up")] == ["tainted", None]
    selected = {"metadata": {"annotations": {claims.SELECTED_NODE: "tainted"}}}
    assert folders.choose(selected, {}, nodes) == "tainted"
