import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from objects import reference
from topology_setup import Watcher, config_map, key, pod, service

from unkind_controllers.topology import ByReference, Feed, Key, Resource, Topology
from unkind_controllers.topology.workloads import RELATIONS

MANUAL = Path(__file__).parents[2] / "docs/controllers/topology.md"


def test_topology_follows_a_reference_into_another_cluster(lab, tmp_path):
    east = lab.cluster("east")
    watcher = Watcher(lab, tmp_path, "--cluster", f"east={east.kubeconfig}")
    kube, web, remote = watcher.kube, key("Service", "web"), key("ConfigMap", "shared", cluster="east")
    watcher.takes_in(*kube.apply(service("web", "web", "east/default/shared"), pod("web", "web"), config_map("shared")))
    assert watcher.ask("/graph")["placeholders"] == [remote]
    assert watcher.request(f"/neighbours?key={remote}").status == 404

    watcher.ask("/wait", {"versions": {remote: east.create(config_map("shared"))["metadata"]["resourceVersion"]}})
    assert watcher.ask(f"/neighbours?key={web}") == {"sources": [], "targets": [remote, key("Pod", "web")]}
    assert watcher.ask(f"/neighbours?key={remote}") == {"sources": [web], "targets": []}

    east.delete("configmap/shared")
    watcher.ask("/wait", {"versions": {remote: None}})
    assert watcher.ask(f"/neighbours?key={web}")["targets"] == [key("Pod", "web")]


def test_topology_counts_failed_handlers_and_explains_bad_requests(lab, tmp_path):
    watcher = Watcher(lab, tmp_path, "--on-relation", "operator:truediv")
    watcher.takes_in(*watcher.kube.apply(service("web", "web"), pod("web", "web")))
    expected = {
        "topology_handler_failures_total relation": 1,
        "topology_handler_failures_total node": 0,
        "topology_handler_timeouts_total relation": 0,
        "topology_queue_depth relation": 0,
        "topology_active_handlers": 0,
        "topology_edges": 1,
    }
    assert expected.items() <= watcher.metrics().items()
    for path, body, status, advice in [
        ("/nowhere", None, 404, "GET /graph"),
        ("/neighbours?key=web", None, 400, "TYPE/CLUSTER/NAMESPACE/NAME"),
        ("/wait", [], 400, "JSON object"),
        ("/wait", {"timeout": "soon"}, 400, "seconds"),
        ("/wait", {"versions": {key("Pod", "web"): "new"}}, 400, "resourceVersion"),
        ("/wait", {"versions": {key("Pod", "web"): None}, "timeout": 0}, 504, "did not get that far"),
        ("/wait", {"versions": {key("Pod", "other"): "1"}, "timeout": 0}, 504, "did not get that far"),
        ("/pause/arm", {"point": "garbage-seen", "key": key("Pod", "web")}, 403, "--pause-points"),
    ]:
        response = watcher.request(path, body)
        assert response.status == status, (path, body)
        assert advice in response.json()["error"]


def test_topology_explains_bad_pauses(lab, tmp_path):
    watcher = Watcher(lab, tmp_path, "--pause-points")
    place = {"point": "garbage-seen", "key": key("Pod", "web"), "timeout": 0}
    assert "Choose from" in watcher.request("/pause/arm", place | {"point": "other"}).json()["error"]
    assert watcher.request("/pause/wait", place).status == 404
    watcher.ask("/pause/arm", place)
    assert watcher.request("/pause/wait", place).status == 504
    assert watcher.ask("/pause/release", place) == {"was_holding": False}


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_topology_explains_a_port_in_use(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = run(*reference("topology", "--kubeconfig", lab.cluster().kubeconfig, "--port", port))
    assert result.returncode == 1
    assert "choose another --port" in result.stderr


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("--cluster=east", "NAME=KUBECONFIG, as in"),
        ("--cluster=main=file", "is taken"),
        ("--on-node=os:absent", "on PYTHONPATH"),
        ("--on-node=os:sep", "not a function"),
        ("--handler-timeout=0", "more than 0"),
        ("--port=70000", "up to 65535"),
    ],
)
def test_topology_refuses_bad_options(option, advice, tmp_path):
    result = run(*reference("topology", "--kubeconfig", tmp_path / "unused", option))
    assert result.returncode == 2
    assert advice in result.stderr


def test_topology_annotation_fills_in_what_is_left_out_and_skips_nonsense():
    web = Key("Service", "main", "shop", "web")
    with Topology(RELATIONS) as topology:
        topology.put(web, service("web", "web", uses="a, other/b,east/other/c,,/d,too/many/parts/e"))
        named = {"/".join(each[1:]) for each in topology.snapshot().placeholders}
    assert named == {"main/shop/a", "main/other/b", "east/other/c"}


def test_topology_feed_outlives_a_resolver_that_raises(lab):
    def references(key, service):
        return [key._replace(type="ConfigMap", name=service["metadata"]["labels"]["config"])]

    kube, good = lab.cluster(), Key("Service", "main", "default", "good")
    with (
        Topology([ByReference("Service", "ConfigMap", references)]) as topology,
        Feed(topology, {"main": kube.kubeconfig}, [Resource("v1", "services", "Service")], "default") as feed,
    ):
        kube.create(service("bad", "web"))
        created = kube.create(service("good", "web") | {"metadata": {"name": "good", "labels": {"config": "a"}}})
        assert feed.wait_for({good: int(created["metadata"]["resourceVersion"])})
        assert topology.snapshot().nodes == {good}


def test_topology_example_in_the_manual_runs(lab):
    kube = lab.cluster()
    kube.apply(service("web", "web"), pod("web-0", "web"))
    example = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    result = run(sys.executable, "-c", example, kube.kubeconfig)
    assert result.stdout.splitlines() == ["add web web-0", "['web-0']"], result.stderr
