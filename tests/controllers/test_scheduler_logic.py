from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unkind_controllers.scheduler.ledger import Ledger
from unkind_controllers.scheduler.placement import Unschedulable, choose_node, demand

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)

TAINT = {"key": "team", "value": "a", "effect": "NoSchedule"}


def node(name="n", cpu=4, pods=110, labels=None, **spec):
    return {
        "metadata": {"name": name, "labels": labels or {}},
        "spec": spec,
        "status": {"allocatable": {"cpu": str(cpu), "pods": str(pods)}},
    }


def pod(cpu=1, **spec):
    return {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": str(cpu)}}}], **spec}}


@quick
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["reserve", "confirm", "refund", "release"]),
            st.sampled_from("abc"),
            st.sampled_from("xy"),
            st.integers(0, 3),
        ),
        min_size=10,
    )
)
def test_ledger_counts_each_pod_once_and_reports_freed_room(steps):
    ledger, reserved, confirmed = Ledger(), {}, {}

    def expected():
        return [sum(cpu for where, cpu in (reserved | confirmed).values() if where == name) for name in "xy"]

    for action, uid, where, cpu in steps:
        before = expected()
        if action == "reserve":
            freed = ledger.reserve(uid, where, {"cpu": Fraction(cpu)})
            reserved.setdefault(uid, (where, cpu))
        elif action == "confirm":
            freed = ledger.confirm(uid, where, {"cpu": Fraction(cpu)})
            confirmed[uid] = (where, cpu)
        else:
            freed = getattr(ledger, action)(uid)
            reserved.pop(uid, None)
            if action == "release":
                confirmed.pop(uid, None)
        assert [ledger.used(name).get("cpu", 0) for name in "xy"] == expected()
        assert bool(freed) == any(now < then for now, then in zip(expected(), before, strict=True))


@quick
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 4)), max_size=3), st.lists(st.integers(0, 5)))
def test_placement_never_overcommits_and_refuses_only_when_full(sizes, requests):
    nodes = [node(str(index), cpu, pods) for index, (cpu, pods) in enumerate(sizes)]
    ledger, placed = Ledger(), [[] for _ in sizes]
    for uid, cpu in enumerate(requests):
        spare = {
            str(index): cpus - sum(placed[index])
            for index, (cpus, pods) in enumerate(sizes)
            if sum(placed[index]) + cpu <= cpus and len(placed[index]) < pods
        }
        if not spare:
            with pytest.raises(Unschedulable):
                choose_node(pod(cpu), nodes, ledger.used)
            continue
        chosen = choose_node(pod(cpu), nodes, ledger.used)
        assert spare[chosen] == max(spare.values())
        ledger.reserve(str(uid), chosen, demand(pod(cpu)))
        placed[int(chosen)].append(cpu)


@pytest.mark.parametrize(
    ("nodes", "candidate", "reason"),
    [
        ([], pod(), "the cluster has none"),
        ([node("a"), node("b")], pod(5), "2 with too little cpu"),
        ([node(unschedulable=True)], pod(), "node.kubernetes.io/unschedulable"),
        ([node(labels={"disk": "hdd"})], pod(nodeSelector={"disk": "ssd"}), "node selector"),
        ([node(taints=[TAINT])], pod(), "the taint team"),
        ([node(taints=[TAINT])], pod(tolerations=[TAINT | {"value": "b"}]), "the taint team"),
        ([node(taints=[TAINT])], pod(tolerations=[TAINT | {"key": "other"}]), "the taint team"),
        ([node(taints=[TAINT])], pod(tolerations=[TAINT | {"effect": "NoExecute"}]), "the taint team"),
    ],
)
def test_placement_says_why_no_node_fits(nodes, candidate, reason):
    with pytest.raises(Unschedulable, match=reason):
        choose_node(candidate, nodes, Ledger().used)


@pytest.mark.parametrize(
    ("only_node", "candidate"),
    [
        (node(taints=[TAINT]), pod(tolerations=[TAINT])),
        (node(taints=[TAINT], unschedulable=True), pod(tolerations=[{"operator": "Exists"}])),
        (node(taints=[TAINT | {"effect": "PreferNoSchedule"}]), pod()),
        (node(labels={"disk": "ssd", "zone": "a"}), pod(nodeSelector={"disk": "ssd"})),
    ],
)
def test_placement_honours_tolerations_and_selectors(only_node, candidate):
    assert choose_node(candidate, [only_node], Ledger().used) == "n"
