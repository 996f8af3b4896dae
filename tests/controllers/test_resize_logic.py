import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from objects import reference
from resize_setup import pod, progress, reported

from unkind_controllers.resize import status
from unkind_controllers.resize.release import Release
from unkind_controllers.resize.sizes import Obstacle, changes, demand, obstacle, restarted_by, wanted_size
from unkind_controllers.resize.tenant import Run, Tenant

amounts = st.fixed_dictionaries({"cpu": st.integers(0, 8), "memory": st.integers(0, 8)})
releases = st.integers(29, 34).map(lambda minor: Release(f"v1.{minor}.0"))


def stored(**options):
    made = pod(**options)
    return made | {"metadata": {"uid": "1", "generation": 1}, "status": {"phase": "Pending"}}


def showing(pod, tenant, release):
    return pod | {"status": status.running(pod, tenant, tenant.actual, release)}


@given(wanted=amounts, held=amounts, others=amounts, node=amounts)
def test_a_resize_is_granted_exactly_if_all_that_grows_fits(wanted, held, others, node):
    growing = [name for name in wanted if wanted[name] > held[name]]
    found = obstacle(wanted, held, others, node)
    assert (found is None) == all(wanted[name] + others[name] <= node[name] for name in growing)
    if found:
        # Deferred promises that an empty node would do.
        assert (found.reason == "Deferred") == (obstacle(wanted, held, {}, node) is None)


def test_sizes_are_compared_by_value():
    assert changes(wanted_size(pod(memory="1Gi", cpu="1")), wanted_size(pod(memory="1024Mi", cpu="1000m"))) == []


def test_a_sidecar_adds_to_the_demand_at_its_given_size():
    subject = pod(cpu="1", initContainers=[{"name": "sidecar", "restartPolicy": "Always"}])
    assert demand(subject, wanted_size(subject) | {"sidecar": {"requests": {"cpu": "2"}}})["cpu"] == 3


@pytest.mark.parametrize(
    ("sensitive_to", "bound", "resource", "version", "restarts"),
    [
        ("memory", "requests", "memory", "v1.32.3", False),
        ("memory", "requests", "memory", "v1.33.4", True),
        ("memory", "limits", "memory", "v1.29.4", True),
        ("memory", "requests", "cpu", "v1.34.3", False),
        ("cpu", "requests", "cpu", "v1.29.4", True),
        ("cpu", "limits", "memory", "v1.34.3", False),
    ],
)
def test_a_restart_follows_the_policy_of_the_changed_resource(sensitive_to, bound, resource, version, restarts):
    subject = pod()
    subject["spec"]["containers"][0]["resizePolicy"] = [
        {"resourceName": name, "restartPolicy": "RestartContainer" if name == sensitive_to else "NotRequired"}
        for name in ("cpu", "memory")
    ]
    applied = changes({"main": {bound: {resource: "1"}}}, {"main": {bound: {resource: "2"}}})
    assert restarted_by(applied, subject, Release(version)) == ({"main"} if restarts else set())


@given(release=releases, reason=st.sampled_from([None, "Deferred", "Infeasible"]), is_resizing=st.booleans())
def test_a_status_is_stable_and_restores_the_tenant(release, reason, is_resizing):
    subject = stored(memory="400Mi")
    subject["status"]["conditions"] = [{"type": "PodScheduled", "status": "True"}]
    tenant = Tenant.of(stored(memory="200Mi"))
    tenant.runs["main"] = Run(2, "2024-01-01T00:00:00Z")
    tenant.obstacle = reason and Obstacle(reason, "why")
    if is_resizing:
        tenant.allocated = wanted_size(subject)

    shown = showing(subject, tenant, release)
    assert progress(shown) == (reason or ("InProgress" if is_resizing else None))
    assert reported(shown)["resources"]["requests"]["memory"] == "200Mi"
    assert subject["status"]["conditions"][0] in shown["status"]["conditions"]
    assert showing(shown, tenant, release) == shown
    restored = Tenant.of(shown)
    assert (restored.actual, restored.runs) == (tenant.actual, tenant.runs)


@pytest.mark.parametrize("option", ["--cpu=lots", "--memory=0", "--resync=0"])
def test_a_bad_option_is_refused(option):
    result = subprocess.run(reference("resize", option), capture_output=True, text=True, timeout=30)
    assert result.returncode == 2
    assert f"argument {option.partition('=')[0]}" in result.stderr
