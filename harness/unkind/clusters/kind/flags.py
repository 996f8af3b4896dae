"""A spec's flags on kind: kubeadm's patches for them, and the watch for a component that rejects one."""

import json
from collections.abc import Callable, Iterable

from unkind.clusters.flags import names_a_file, rejection
from unkind.clusters.kind.node import NodeContainer
from unkind.clusters.plane import APISERVER, CONTROLLER_MANAGER, SCHEDULER, USUAL_HEARTBEAT, ClusterSpec
from unkind.model.errors import HarnessError
from unkind.model.objects import Object
from unkind.system.errand import Errand, give_way

_SECTIONS = {APISERVER: "apiServer", CONTROLLER_MANAGER: "controllerManager", SCHEDULER: "scheduler"}
_FILES = "/etc/kubernetes/pki/flags"  # kubeadm mounts pki into the pods of the first two
_SLOW_START = ("deadline exceeded", "connection refused", "leaderelection lost")


def add_flags(config: Object, spec: ClusterSpec) -> None:
    """On the control plane's own node, whose patches come after the cluster's."""
    nodes = config["nodes"] = config.get("nodes") or [{"role": "control-plane"}]
    for node in (node for node in nodes if node.get("role", "control-plane") == "control-plane"):
        cluster: Object = {"kind": "ClusterConfiguration"}
        for component, own in spec.flags.items():
            arguments = dict(own)
            for name in (name for name, value in own.items() if names_a_file(name, value)):
                arguments[name] = f"{_FILES}/{component}-{name}"
                _add(node, "extraMounts", {"hostPath": own[name], "containerPath": arguments[name], "readOnly": True})
            if "feature-gates" in own:
                gates = (f"{gate}={str(on).lower()}" for gate, on in config["featureGates"].items())
                arguments["feature-gates"] = ",".join([*gates, own["feature-gates"]])
            if "controllers" in own:  # or no worker could join
                arguments["controllers"] = f"bootstrapsigner,{own['controllers']}"
            cluster[_SECTIONS[component]] = {"extraArgs": arguments}
        _add(node, "kubeadmConfigPatches", json.dumps(cluster))
        if spec.heartbeat != USUAL_HEARTBEAT:  # the workers' kubelets get theirs from this node's
            _add(node, "kubeadmConfigPatches", json.dumps(_kubelet(spec.heartbeat)))


def boot_watching(boot: Callable[[], None], control: NodeContainer, components: Iterable[str]) -> None:
    """kubeadm would wait for minutes on a component that keeps exiting, and then not say why."""
    errand = Errand("unkind-kind-boot", boot)
    errand.start()
    try:
        while errand.is_alive():
            for component in components:
                log = _last_words(control, component)
                if log and not any(excuse in log.lower() for excuse in _SLOW_START):
                    raise rejection(component, log)
            give_way()
            errand.join(1)
    finally:
        errand.call_off()
    errand.finish()


def _kubelet(heartbeat: float) -> Object:
    lease = round(4 * heartbeat)
    return {
        "kind": "KubeletConfiguration",
        "nodeLeaseDurationSeconds": lease,
        "nodeStatusUpdateFrequency": f"{min(lease, 10)}s",  # also a heartbeat's timeout, so no shorter than this
        "nodeStatusReportFrequency": "5m",  # the usual, which the line above would otherwise replace
    }


def _add(node: Object, key: str, item: object) -> None:
    node[key] = [*(node.get(key) or []), item]


def _last_words(control: NodeContainer, component: str) -> str:
    """Of its last life, if it has had to be started again."""
    logs = f"/var/log/pods/kube-system_{component}-*/{component}"
    script = f'cd {logs} && set -- $(ls -tr) && [ $# -gt 1 ] && shift $(($# - 2)) && tail -n 3 "$1" | cut -d" " -f4-'
    try:
        return control.run("sh", "-c", script)
    except HarnessError:  # it has not, or the node is not there yet
        return ""
