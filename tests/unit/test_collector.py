"""When the garbage collector is restarted so that it knows a new CRD."""

import itertools

import pytest

from unkind.clusters.collector import OwnerWatch
from unkind.kube.client import CRDS
from unkind.model.events import Change

NEW = "widgets.unkind.test"


def restarts(*happenings):
    watch, count = OwnerWatch(), 0
    for resource, action, name, owners in [(CRDS, "ADDED", NEW, []), *happenings]:
        obj = {"metadata": {"ownerReferences": [{"uid": owner} for owner in owners]}}
        change = Change(cluster="main", resource=resource, action=action, namespace="", name=name, uid=name, revision=1)
        count += watch.needs_new_collector(change, obj)
    return count


@pytest.mark.parametrize(
    ("owner", "dependent", "count"),
    [(NEW, "pods", 1), ("jobs.batch", NEW, 1), (NEW, NEW, 1), ("jobs.batch", "pods", 0)],
)
def test_it_is_restarted_if_it_lacks_either_resource_in_whichever_order_they_are_seen(owner, dependent, count):
    happenings = (owner, "DELETED", "owner", []), (dependent, "ADDED", "dependent", ["owner"])
    assert [restarts(*order) for order in itertools.permutations(happenings)] == [count, count]


def test_it_is_left_alone_if_nothing_waits_for_it():
    assert restarts((NEW, "DELETED", "alone", []), (NEW, "DELETED", "dependent", ["living"])) == 0
