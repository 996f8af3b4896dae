"""The node image built from packages. These need an engine: see `make test-kind`."""

from unkind.clusters.kind import node_image
from unkind.clusters.kind.engine import Engine

# Answers with the address that the request came from.
SERVER = r"""mkdir -p /www/cgi-bin && cd /www
printf '#!/bin/sh\necho; echo $REMOTE_ADDR\n' >cgi-bin/peer && chmod +x cgi-bin/peer
exec httpd -f -p 0.0.0.0:8080"""


def pod(name, node, script, **container):
    container |= {"name": name, "image": "busybox:stable", "command": ["sh", "-c", script]}
    spec = {"nodeName": node, "restartPolicy": "Never", "terminationGracePeriodSeconds": 0, "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec}


def assert_reaches(kube, name, node, address):
    # kube-proxy reports nowhere that it has written a Service's rules, so the client asks until it has.
    ask = f"timeout 2 wget -qO /dev/termination-log http://{address}/cgi-bin/peer && exit"
    kube.apply(pod(name, node, f"for i in $(seq 100); do {ask}; sleep 0.1; done; exit 1"))
    client = kube.eventually(f"pod/{name}", ".status.phase", equals="Succeeded", within="60s")["status"]
    assert client["containerStatuses"][0]["state"]["terminated"]["message"].strip() == client["podIP"]


def test_pods_reach_each_other_across_nodes_through_a_service_and_by_name(lab):
    kube = lab.cluster(nodes=2, real_kubelet=True)
    here, there = kube.nodes
    spec = {"selector": {"app": "server"}, "ports": [{"port": 80, "targetPort": 8080}]}
    service = kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec})
    headless = {"selector": spec["selector"], "clusterIP": "None"}
    kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "peers"}, "spec": headless})
    one = pod("server", there, SERVER, readinessProbe={"tcpSocket": {"port": 8080}, "periodSeconds": 1})
    template = {"metadata": {"labels": spec["selector"]}, "spec": one["spec"] | {"restartPolicy": "Always"}}
    servers = {"serviceName": "peers", "selector": {"matchLabels": spec["selector"]}, "template": template}
    kube.apply({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "server"}, "spec": servers})
    ready = '.status.conditions[?(@.type=="Ready")].status'
    server = kube.eventually("pod/server-0", ready, equals="True", within="60s")

    assert_reaches(kube, "direct", here, f"{server['status']['podIP']}:8080")
    assert_reaches(kube, "far-service", here, service["spec"]["clusterIP"])
    assert_reaches(kube, "near-service", there, "web")
    assert_reaches(kube, "by-name", here, "server-0.peers.default.svc.cluster.local:8080")

    look_up = "for name in kubernetes.default.svc absent.test; do nc -w1 $name 443 </dev/null && echo reached; done"
    kube.apply(pod("api", there, f"({look_up}; true) >/dev/termination-log 2>&1"))
    asked = kube.eventually("pod/api", ".status.phase", equals="Succeeded", within="60s")["status"]
    assert asked["containerStatuses"][0]["state"]["terminated"]["message"] == "reached\nnc: bad address 'absent.test'\n"


def test_current_image_is_not_built_again(lab):
    engine = Engine.find()
    image = node_image.build(engine, lab.kubernetes)
    before = engine.run("image", "inspect", "--format={{.Id}}", image)
    assert node_image.build(engine, lab.kubernetes) == image
    assert engine.run("image", "inspect", "--format={{.Id}}", image) == before
