"""Told against true, on made-up histories."""

from hypothesis import given
from hypothesis import strategies as st

from unkind.model.events import Change, Delivery, ProcessEvent, Request
from unkind.model.history import History
from unkind.report.lateness import late_writes


class Script:
    """Each event takes one second."""

    def __init__(self):
        self.history, self.revision = History(), 0

    def add(self, event):
        event.time = float(len(self.history.events))
        self.history.add(event)
        return event

    def request(self, verb, query="", started=None, **fields):
        started = float(len(self.history.events)) if started is None else started
        where = {"controller": "op", "cluster": "c", "resource": "pods", "subresource": "", "namespace": "", "name": ""}
        return self.add(
            Request(**where, verb=verb, path=f"/api/v1/pods?{query}", started=started, status=200, **fields)
        )

    def change(self, name, action="MODIFIED", **spec):
        self.revision += 1
        obj = {"metadata": {"name": name}, "spec": spec}
        where = {"cluster": "c", "resource": "pods", "namespace": "n", "name": name, "uid": name}
        return self.add(Change(**where, action=action, revision=self.revision, load=lambda seq: obj))

    def deliver(self, watch, change):
        self.add(
            Delivery(watch=watch.seq, action=change.action, namespace="n", name=change.name, revision=change.revision)
        )

    def late(self, write):
        found = late_writes(self.history).get(write.seq)
        return {late.true.name: late for late in found.objects} if found else {}


@given(st.lists(st.sampled_from(["a", "b", "c", "deliver", "write"]), max_size=30))
def test_a_write_is_late_on_exactly_the_objects_with_undelivered_changes(actions):
    script, queue, told, expected = Script(), [], {}, []
    watch = script.request("watch", "resourceVersion=0")
    for action in actions:
        if action == "write":
            write = script.request("create")
            oldest = {change.name: change for change in reversed(queue)}
            latest = {change.name: change for change in queue}
            expected.append((write, {n: (latest[n], told.get(n), write.time - oldest[n].time) for n in latest}))
        elif action != "deliver":
            queue.append(script.change(action))
        elif queue:
            told[queue[0].name] = queue[0]
            script.deliver(watch, queue.pop(0))
    for write, objects in expected:
        assert {name: (late.true, late.told, late.behind) for name, late in script.late(write).items()} == objects


def test_after_a_restart_a_held_list_hides_what_its_selector_covers():
    script, assigned = Script(), "fieldSelector=spec.nodeName%21%3D"
    script.change("bound", nodeName="node")
    script.change("pending")
    script.request("watch", f"{assigned}&resourceVersion=2")
    assert script.late(script.request("create")) == {}
    restart = script.add(ProcessEvent(controller="op", state="started"))
    early = script.request("create")
    script.request("list", assigned, started=restart.time + 0.5, revision=2)
    [(name, late)] = script.late(early).items()
    assert (name, late.told, late.behind, late.shown_after) == ("bound", None, 0.5, 1.5)
    assert script.late(script.request("create")) == {}


def test_plain_reads_and_quick_deliveries_are_not_late():
    script = Script()
    script.request("list", "labelSelector=polled")
    watch = script.request("watch")
    script.add(Delivery(watch=watch.seq, action="ADDED", namespace="n", name="a", revision=1))
    script.change("a", "ADDED")
    assert script.late(script.request("create")) == {}
