"""The parts of running an image that need no node."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unkind import UsageError
from unkind.clusters.kind.attendant import printed_lines
from unkind.clusters.kind.engine import Engine
from unkind.runners.image_pod import complaint_about
from unkind.runners.image_template import gated

PART = st.binary(max_size=8).filter(lambda part: b"\n" not in part)


def workload(**spec):
    return {"spec": {"template": {"spec": spec}}}


@given(st.lists(st.lists(PART, min_size=1, max_size=3)))
def test_a_log_is_put_together_from_its_parts(lines):
    records = [
        b"2030-01-01T00:00:00Z stdout %s %s\n" % (b"F" if number == len(parts) else b"P", part)
        for parts in lines
        for number, part in enumerate(parts, 1)
    ]
    assert list(printed_lines(records)) == [b"".join(parts) + b"\n" for parts in lines]


def test_streams_do_not_mix_and_an_unfinished_line_is_kept():
    records = [b"t stdout P ab\n", b"t stderr F oh\n", b"t stdout F c\n", b"t stderr P last\n"]
    assert list(printed_lines(records)) == [b"oh\n", b"abc\n", b"last\n"]


def test_every_container_is_led_to_the_link_and_only_one_gets_the_env():
    own = [{"name": "KUBERNETES_SERVICE_HOST", "value": "x"}, {"name": "A", "value": "1"}, {"name": "B", "value": "2"}]
    shipped = workload(containers=[{"name": "m", "env": own}], initContainers=[{"name": "i"}], nodeName="n")
    spec = gated(shipped, "m", "10.0.0.1", {"C": "4", "A": "3"})["spec"]["template"]["spec"]
    main, init = (
        [(v["name"], v.get("value")) for v in spec[key][0]["env"]] for key in ("containers", "initContainers")
    )
    assert init == [("KUBERNETES_SERVICE_HOST", "10.0.0.1"), ("KUBERNETES_SERVICE_PORT", None)]
    assert main == [*init, ("A", "3"), ("B", "2"), ("C", "4")]
    assert (spec.get("nodeName"), spec["nodeSelector"]) == (None, {"kubernetes.io/hostname": "n"})
    with pytest.raises(UsageError, match="KUBECONFIG would lead the pod around the proxy"):
        gated(shipped, "m", "10.0.0.1", {"KUBECONFIG": "/elsewhere"})


@pytest.mark.parametrize(
    ("asked", "tags", "name"),
    [
        ("op", "localhost/op:v1 localhost/op:latest", "localhost/op:latest"),
        ("op:v1", "localhost/shop:v1 localhost/op:v1", "localhost/op:v1"),
        ("docker.io/library/op:v1", "op:v1", "op:v1"),
        ("host.test:5000/op", "host.test:5000/op:latest", "host.test:5000/op:latest"),
        ("op@sha256:00", "localhost/op:v1", None),
    ],
)
def test_an_image_goes_by_the_name_that_the_engine_saves_it_under(monkeypatch, asked, tags, name):
    monkeypatch.setattr(Engine, "run", lambda *arguments: f"1234 {tags}\n")
    found = Engine("podman").find_image(asked)
    assert (found and found.name) == name


@pytest.mark.parametrize(
    ("reason", "said"),
    [
        ("ImagePullBackOff", "cannot get the image op:v1"),
        ("CreateContainerConfigError", "no secret"),
        (None, "Pending"),
    ],
)
def test_a_pod_that_waits_says_why(reason, said):
    waiting = {"reason": reason or "ContainerCreating", "message": "no secret"}
    status = {"phase": "Pending", "containerStatuses": [{"name": "m", "image": "op:v1", "state": {"waiting": waiting}}]}
    assert said in complaint_about({"spec": {"nodeName": "n"}, "status": status})
