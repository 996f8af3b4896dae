from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unkind_controllers.resources import pod_requests, quantity, shortages

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)


def container(cpu, name="app", **fields):
    return {"name": name, "resources": {"requests": {"cpu": str(cpu)}}, **fields}


def sidecar(cpu, name="sidecar"):
    return container(cpu, name, restartPolicy="Always")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("100m", Fraction(1, 10)),
        ("1.5Gi", 3 * 2**29),
        ("12e6", 12_000_000),
        ("2k", 2000),
        ("1E", 10**18),
        (3, 3),
    ],
)
def test_quantity_is_exact(text, value):
    assert quantity(text) == value


@quick
@given(st.integers(0, 10**12))
def test_quantity_is_the_same_in_any_unit(number):
    assert quantity(f"{number * 1000}m") == quantity(str(number)) == number
    assert quantity(f"{number}Mi") == quantity(f"{number * 1024}Ki")


@pytest.mark.parametrize("text", ["", "m", "1 cpu", "1ki", "one"])
def test_quantity_refuses_other_text(text):
    with pytest.raises(ValueError):
        quantity(text)


@quick
@given(
    apps=st.lists(st.integers(0, 9), min_size=1, max_size=3),
    inits=st.lists(st.tuples(st.integers(0, 30), st.booleans()), max_size=4),
    overhead=st.integers(0, 3),
)
def test_request_is_the_peak_of_a_replayed_start(apps, inits, overhead):
    alive, peak = [], 0
    for cpu, stays in [*inits, *((cpu, True) for cpu in apps)]:
        alive.append(cpu)
        peak = max(peak, sum(alive))
        if not stays:
            alive.pop()
    spec = {
        "containers": [container(cpu) for cpu in apps],
        "initContainers": [sidecar(cpu) if stays else container(cpu) for cpu, stays in inits],
        "overhead": {"cpu": str(overhead)},
    }
    assert pod_requests({"spec": spec}) == {"cpu": peak + overhead}


def test_each_resource_peaks_on_its_own():
    spec = {
        "containers": [{"name": "app", "resources": {"requests": {"cpu": "2", "memory": "1Ki"}}}],
        "initContainers": [{"name": "init", "resources": {"requests": {"cpu": "1", "memory": "4Ki"}}}],
    }
    assert pod_requests({"spec": spec}) == {"cpu": 2, "memory": 4096}


def test_pod_level_requests_replace_only_what_they_name():
    spec = {
        "containers": [{"name": "app", "resources": {"requests": {"cpu": "1", "memory": "5"}}}],
        "resources": {"requests": {"cpu": "3"}},
        "overhead": {"cpu": "1"},
    }
    assert pod_requests({"spec": spec}) == {"cpu": 4, "memory": 5}


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_finished_pod_requests_nothing(phase):
    assert pod_requests({"spec": {"containers": [container(1)]}, "status": {"phase": phase}}) == {}


@pytest.mark.parametrize(
    ("wanted", "actual", "allocated", "marker", "expected"),
    [
        (5, 1, 1, {}, 5),
        (1, 5, 1, {}, 5),
        (1, 1, 5, {}, 5),
        (5, 1, 2, {"resize": "Infeasible"}, 2),
        (5, 1, 2, {"conditions": [{"type": "PodResizePending", "reason": "Infeasible"}]}, 2),
        (5, 1, 2, {"conditions": [{"type": "PodResizePending", "reason": "Deferred"}]}, 5),
    ],
)
def test_resize_counts_the_largest_size_that_can_apply(wanted, actual, allocated, marker, expected):
    held = {"allocatedResources": {"cpu": str(allocated)}}
    pod = {
        "spec": {"containers": [container(wanted)], "initContainers": [sidecar(wanted)]},
        "status": {
            "containerStatuses": [container(actual, **held)],
            "initContainerStatuses": [container(actual, "sidecar", **held)],
            **marker,
        },
    }
    assert pod_requests(pod) == {"cpu": 2 * expected}


def test_shortages_name_what_is_asked_for_and_lacking():
    wanted = {"cpu": 2, "memory": 0, "pods": 1, "example.com/gpu": 1}
    used = {"cpu": 3, "memory": 9, "pods": 3}
    assert shortages(wanted, used, {"cpu": 4, "memory": 8, "pods": 4}) == ["cpu", "example.com/gpu"]
