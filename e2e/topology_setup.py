"""The topology controller as a scenario drives it, and the graph that it ought to have."""

from contextlib import contextmanager
from pathlib import Path

import urllib3
from objects import pod_spec, reference
from prometheus_client.parser import text_string_to_metric_families

RESOURCES = {
    "Deployment": "deployments",
    "ReplicaSet": "replicasets",
    "Pod": "pods",
    "Service": "services",
    "ConfigMap": "configmaps",
}
ANNOTATION = "unkind/config-maps"


def key(kind, name, cluster="main"):
    return f"{kind}/{cluster}/default/{name}"


def config_map(name):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}


def service(name, app, uses=""):
    metadata = {"name": name, "annotations": {ANNOTATION: uses}}
    spec = {"clusterIP": "None", "selector": {"app": app}}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def uses(names):
    return {"metadata": {"annotations": {ANNOTATION: names}}}


def unscheduled(*config_maps):
    volumes = [{"name": name, "configMap": {"name": name}} for name in config_maps]
    return pod_spec(schedulerName="nobody", automountServiceAccountToken=False, volumes=volumes)


def pod(name, app):
    metadata = {"name": name, "labels": {"app": app}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": unscheduled()}


def deployment(name, *config_maps):
    template = {"metadata": {"labels": {"app": name}}, "spec": unscheduled(*config_maps)}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def graph_from_scratch(objects):
    """Compares every object with every other, and shares no code with the controller."""
    edges = set()
    for source, obj in objects.items():
        names = obj["metadata"].get("annotations", {}).get(ANNOTATION, "").split(",")
        names += [volume["configMap"]["name"] for volume in obj.get("spec", {}).get("volumes", ())]
        edges |= {(source, key("ConfigMap", name)) for name in names if name}
        selector = obj["spec"].get("selector") if source.startswith("Service/") else None
        for target, other in objects.items():
            labels, owners = other["metadata"].get("labels", {}), other["metadata"].get("ownerReferences", ())
            selects = selector and target.startswith("Pod/") and selector.items() <= labels.items()
            if selects or any(owner["uid"] == obj["metadata"]["uid"] for owner in owners):
                edges.add((source, target))
    return {
        "nodes": set(objects),
        "edges": {edge for edge in edges if edge[1] in objects},
        "placeholders": {target for _, target in edges} - set(objects),
    }


class Watcher:
    def __init__(self, lab, folder, *args):
        self.lab, self.kube = lab, lab.cluster()
        self._url_file, self._reports = folder / "url", folder / "reports"
        self._reports.touch()
        command = reference("topology", "--namespace", "default", "--url-file", str(self._url_file), *args)
        env = {"REPORTS": str(self._reports)}
        self.process = lab.controller(command, self.kube, name="topology", env=env, cwd=Path(__file__).parent)
        self.connect()

    def connect(self):
        for resource in RESOURCES.values():
            self.process.wait_for_request(verb="watch", resource=resource, within="30s")
        self.url = self._url_file.read_text()

    def reports(self):
        return [tuple(line.split()) for line in self._reports.read_text().splitlines()]

    def request(self, path, body=None):
        return urllib3.request("GET" if body is None else "POST", self.url + path, json=body, timeout=40, retries=False)

    def ask(self, path, body=None):
        response = self.request(path, body)
        assert response.status == 200, response.data
        return response.json()

    def metrics(self):
        families = text_string_to_metric_families(self.request("/metrics").data.decode())
        return {" ".join([s.name, *s.labels.values()]): s.value for family in families for s in family.samples}

    def takes_in(self, *objects, idle=True):
        self._reaches({key(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}, idle=idle)

    def matches_the_cluster(self):
        objects = {
            key(kind, obj["metadata"]["name"]): obj
            for kind, resource in RESOURCES.items()
            for obj in self.kube.list(resource)
        }
        self._reaches(objects, gone=set(self.ask("/graph")["nodes"]) - set(objects))
        graph, expected = self.ask("/graph"), graph_from_scratch(objects)
        graph["edges"] = map(tuple, graph["edges"])
        wrong = []
        for part, wanted in expected.items():
            found = set(graph[part])
            wrong += [f"{part} lack {each}" for each in sorted(wanted - found)]
            wrong += [f"{part} should not have {each}" for each in sorted(found - wanted)]
        self.lab.check("graph-matches-cluster", not wrong, "; ".join(wrong))
        return expected

    @contextmanager
    def paused(self, point, key):
        """Yields a function that returns once a thread is held. The end of the block lets that thread go."""
        place = {"point": point, "key": key}
        self.ask("/pause/arm", place)
        yield lambda: self.ask("/pause/wait", place)
        assert self.ask("/pause/release", place)["was_holding"]

    def _reaches(self, objects, gone=(), idle=True):
        versions = {name: obj["metadata"]["resourceVersion"] for name, obj in objects.items()} | dict.fromkeys(gone)
        response = self.request("/wait", {"versions": versions, "idle": idle, "timeout": 20})
        self.lab.check("catches-up", response.status == 200, response.data.decode())
