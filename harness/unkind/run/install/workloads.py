"""Which program stands for which workload, and what that changes in the workload. Free of I/O."""

import copy
import hashlib
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from unkind.model.errors import UsageError, suggest
from unkind.model.objects import Object

WORKLOADS = {"Deployment": "deployments.apps", "StatefulSet": "statefulsets.apps", "DaemonSet": "daemonsets.apps"}
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_Words = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Command = _Words | Mapping[str, _Words | None]  # as a test gives it
Commands = list[str] | Mapping[str, list[str] | None] | None


@dataclass(frozen=True)
class Workload:
    obj: Object
    container: str
    command: list[str] | None  # None: its image runs

    @property
    def name(self) -> str:
        return str(self.obj["metadata"]["name"])

    def identity(self, controller: str) -> str:
        """Marks its pods. It changes with the program, so that a new program is rolled out as a new image is."""
        digest = hashlib.sha256(json.dumps([self.container, self.command]).encode()).hexdigest()[:8]
        return f"{controller}/{self.name}/{digest}"

    def left_out(self) -> list[str]:
        """The containers that no program stands for."""
        spec = self.obj["spec"]["template"]["spec"]
        others = [each["name"] for each in (spec.get("initContainers") or []) + spec["containers"]]
        return [name for name in others if name != self.container] if self.command else []

    def on_host(self, node: str) -> Object:
        """With only the container that really runs, on the node that stands for this machine."""
        obj = copy.deepcopy(self.obj)
        spec = obj["spec"]["template"]["spec"]
        spec["containers"] = [each for each in spec["containers"] if each["name"] == self.container]
        for key in ("initContainers", "nodeSelector", "affinity"):
            spec.pop(key, None)
        spec["nodeName"] = node
        if obj["kind"] == "DaemonSet":  # its controller minds the node's taint even so
            spec["tolerations"] = [{"operator": "Exists"}]
        return obj


def commands_of(command: Command | None) -> Commands:
    if isinstance(command, Mapping):
        return {key: None if words is None else _words(words) for key, words in command.items()}
    return None if command is None else _words(command)


def _words(words: _Words) -> list[str]:
    if isinstance(words, str):
        return shlex.split(words)
    return [str(words)] if isinstance(words, os.PathLike) else [str(word) for word in words]


def is_workload(obj: Object) -> bool:
    return obj["kind"] in WORKLOADS and obj["apiVersion"].startswith("apps/")


def assign(objects: list[Object], commands: Commands) -> list[Workload]:
    """A key of `commands` is WORKLOAD, or WORKLOAD/CONTAINER."""
    found = {obj["metadata"]["name"]: obj for obj in objects if is_workload(obj)}
    if not found:
        raise UsageError(
            "The source has no Deployment, StatefulSet or DaemonSet, so there is no operator to run. "
            "Name the chart or the kustomization that has one, or use apply and lab.controller."
        )
    if isinstance(commands, list) and len(found) > 1:
        raise UsageError(
            f"The source has several workloads: {', '.join(found)}. Say which program stands for which, as in "
            f"command={{'{next(iter(found))}': ['bin/manager']}}, and leave out with 'edit' those that need not run."
        )
    given = {next(iter(found)): commands} if isinstance(commands, list) else commands or {}
    chosen: dict[str, Workload] = {}
    for key, command in given.items():
        name, _, container = key.partition("/")
        if name not in found:
            raise UsageError(f"The source has no workload '{name}'. {suggest(name, found)}")
        if name in chosen:
            raise UsageError(f"Only one container of {name} can be the controller. Give it one command.")
        chosen[name] = Workload(found[name], _container(found[name], container), command)
    return [chosen.get(name) or Workload(obj, _container(obj, "", or_first=True), None) for name, obj in found.items()]


def _container(workload: Object, named: str, *, or_first: bool = False) -> str:
    name, template = workload["metadata"]["name"], (workload.get("spec") or {}).get("template") or {}
    names: list[str] = [each.get("name", "") for each in (template.get("spec") or {}).get("containers") or []]
    if not names:
        raise UsageError(f"The workload {name} has no container. Correct its spec.template.")
    if named and named not in names:
        raise UsageError(f"The workload {name} has no container '{named}'. {suggest(named, names)}")
    default = ((template.get("metadata") or {}).get("annotations") or {}).get(_DEFAULT_CONTAINER)
    for candidate in (named, default, "manager", names[0] if len(names) == 1 or or_first else None):
        if candidate in names:
            return str(candidate)
    raise UsageError(
        f"The workload {name} has several containers: {', '.join(names)}. "
        f"Say which the program stands for, as in command={{'{name}/{names[0]}': ['bin/manager']}}."
    )


def rollout_obstacle(workload: Object) -> str | None:
    """Why not all of a stored workload's pods are current and ready yet."""
    status, name = workload.get("status") or {}, f"{workload['kind'].lower()}/{workload['metadata']['name']}"
    for condition in status.get("conditions") or []:
        if (condition["type"], condition["status"]) == ("ReplicaFailure", "True"):
            return f"{name} cannot make its pods: {condition.get('message')}"
    if status.get("observedGeneration", 0) < workload["metadata"]["generation"]:
        return f"kube-controller-manager has yet to look at {name}"
    if workload["kind"] == "DaemonSet":
        wanted, keys = max(1, status["desiredNumberScheduled"]), ("updatedNumberScheduled", "numberReady")
    else:
        wanted, keys = workload["spec"]["replicas"], ("updatedReplicas", "readyReplicas")
    current, ready = (status.get(key, 0) for key in keys)
    if current == ready == status.get("replicas", wanted) == wanted:
        return None
    return f"{name} wants {wanted} pod(s), and has {current} that are current and {ready} that are ready"
