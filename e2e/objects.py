"""Builders that the scenarios share."""

import sys


def reference(name, *args):
    """The command line of a reference controller."""
    return [sys.executable, "-m", f"unkind_controllers.{name}", *args]


def pod_spec(command=("sleep", "3600"), cpu=None, **spec_fields):
    container = {"name": "main", "image": "busybox:stable", "imagePullPolicy": "IfNotPresent", "command": [*command]}
    if cpu is not None:
        container["resources"] = {"requests": {"cpu": cpu}}
    return {"containers": [container], "terminationGracePeriodSeconds": 0, **spec_fields}


def workload(kind, name, edition="1", **spec):
    """A Deployment, StatefulSet or DaemonSet. Another `edition` is another template."""
    template = {"metadata": {"labels": {"app": name, "edition": edition}}, "spec": pod_spec()}
    spec |= {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
