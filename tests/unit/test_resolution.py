"""Which recording a name stands for, and that an echo counts nowhere twice."""

from hypothesis import given, settings
from hypothesis import strategies as st

from unkind.checks.resolution import recording_of
from unkind.kube.discovery import Resource, _with_names_shared_out
from unkind.model.events import Change, Recording
from unkind.model.history import History


def recording(resource, *names, seq=0, version="v1", echo=False):
    fixed = {"cluster": "c", "namespaced": True, "revision": 1}
    return Recording(resource=resource, names=list(names), seq=seq, version=version, echo=echo, **fixed)


def test_an_older_history_gives_a_shared_name_to_the_built_in():
    custom = recording("roles.iam.test", "roles", version="")
    built_in = recording("roles.rbac.authorization.k8s.io", "roles", seq=1, version="")
    assert recording_of([custom, built_in], "roles") is built_in


def test_a_name_means_its_latest_owner_from_the_start_of_its_recording():
    first, deleted = recording("gears.b.test", seq=1), recording("gears.a.test", "gears", seq=2)
    assert recording_of([first, deleted, recording("gears.b.test", "gears", seq=3)], "gears") is first


def test_a_named_version_has_its_own_recording_while_that_can_be_read():
    echo = recording("gears.v1.a.test", "gears.v1.a.test", echo=True)
    assert recording_of([echo, recording("gears.a.test", "gears.v1.a.test", seq=1)], "gears.v1.a.test") is echo
    assert recording_of([echo, recording("gears.v1.a.test", seq=1, echo=True)], "gears.v1.a.test") is None


WORDS = st.sampled_from(["as", "bs", "cs"])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["", "x.test", "x.test.io", "y.test"]), WORDS, WORDS), max_size=6))
def test_a_spelling_means_one_resource_and_a_full_name_its_own(served):
    nothing = frozenset()
    resources = _with_names_shared_out(
        [Resource(group, "v1", plural, "K", True, (short,), nothing, nothing) for group, plural, short in served]
    )
    for resource in resources:
        assert resource.name in resource.spellings
        assert all(other.spellings.isdisjoint(resource.spellings) for other in resources if other.name != resource.name)


def test_an_echo_is_neither_counted_nor_taken_for_the_previous_change():
    history, same = History(), {"cluster": "c", "namespace": "", "name": "g", "uid": "u"}
    added = Change(resource="gears.a.test", action="ADDED", revision=1, **same)
    echo = Change(resource="gears.v1.a.test", action="ADDED", revision=1, echo=True, **same)
    modified = Change(resource="gears.a.test", action="MODIFIED", revision=2, **same)
    for change in (added, echo, modified):
        history.add(change)
    assert (history.of(Change), history.changes("c", "gears.v1.a.test")) == ([added, modified], [echo])
    assert (history.previous(modified), history.previous(echo)) == (added, None)
