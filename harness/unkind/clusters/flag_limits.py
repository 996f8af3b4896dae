"""The flags that a test may not give, because the harness or the machine's safety depends on them."""

from fnmatch import fnmatchcase

from unkind.clusters.plane import APISERVER, CONTROLLER_MANAGER, FIRST_NAMESPACES, SCHEDULER
from unkind.model.errors import UsageError

_LEAVE_OUT = "Leave it out."
_OWN_PROGRAM = "Leave it out, or run a copy of your own with lab.controller."
_RESERVED = (  # the names, the cause and the cure
    ("help version write-config-to", "the program would print or write something, and exit", _LEAVE_OUT),
    (
        "bind-address secure-port advertise-address permit-*-sharing",
        "unkind chooses what it listens on, so that no port is open off loopback or taken twice",
        _LEAVE_OUT,
    ),
    (
        "kubeconfig master *-kubeconfig",
        "unkind leads it to the test's own cluster, directly or through the proxy",
        _LEAVE_OUT,
    ),
    (
        "cert-dir tls-cert-file tls-private-key-file tls-sni-cert-key client-ca-file root-ca-file anonymous-auth "
        "requestheader-client-ca-file requestheader-allowed-names proxy-client-* service-account-*key-file "
        "service-account-signing-endpoint",
        "unkind makes the cluster's certificates and keys, and decides who gets in",
        _LEAVE_OUT,
    ),
    (
        "etcd-servers* etcd-cafile etcd-certfile etcd-keyfile storage-backend",
        "the recording needs all objects in the cluster's own etcd",
        _LEAVE_OUT,
    ),
    (
        "egress-selector-config-file service-cluster-ip-range endpoint-reconciler-type kubelet-preferred-address-types",
        "unkind sets up the network between the apiserver, its Services and this machine",
        _LEAVE_OUT,
    ),
)
_APIS = ("api/all", "api/ga", "api/v1", "v1", "apps/v1", "batch/v1")
_API_GROUPS = "admissionregistration apiextensions apiregistration authentication authorization coordination node rbac"
# Each by its two names. These furnish a namespace.
_CONTROLLERS = {
    "serviceaccount-controller": "serviceaccount",
    "root-ca-certificate-publisher-controller": "root-ca-cert-publisher",
    "clusterrole-aggregation-controller": "clusterrole-aggregation",
}
_KIND_CONTROLLERS = {  # these let nodes join, and run the system's pods
    "certificatesigningrequest-approving-controller": "csrapproving",
    "certificatesigningrequest-signing-controller": "csrsigning",
    "node-ipam-controller": "nodeipam",
    "node-lifecycle-controller": "nodelifecycle",
    "daemonset-controller": "daemonset",
    "deployment-controller": "deployment",
    "replicaset-controller": "replicaset",
}


def verify_flag(component: str, name: str, value: str, backend: str) -> None:
    for patterns, cause, cure in _RESERVED:
        if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
            raise UsageError(f"{component} cannot be given --{name}: {cause}. {cure}")
    if objection := _objection(component, name, [item.strip() for item in value.split(",")], backend):
        raise UsageError(f"{component} cannot be given --{name}={value}: {objection}")


def _objection(component: str, name: str, items: list[str], backend: str) -> str | None:
    if (component, name) == (SCHEDULER, "config"):
        return f"it would then ignore the --kubeconfig that leads it to the cluster. {_OWN_PROGRAM}"
    if name == "leader-elect-resource-namespace" and items[0] not in FIRST_NAMESPACES:
        return f"a new cluster has no such namespace. Choose from: {', '.join(FIRST_NAMESPACES)}."
    if (component, name) == (CONTROLLER_MANAGER, "controllers"):
        needed = _CONTROLLERS | (_KIND_CONTROLLERS if backend == "kind" else {})
        if off := [long for long, short in needed.items() if not _is_on({long, short}, items)]:
            return f"the cluster would never be ready. Keep these on: {', '.join(off)}."
    if component != APISERVER:
        return None
    if name == "authorization-mode" and (not {"Node", "RBAC"} <= set(items) or "AlwaysAllow" in items):
        return "nodes and service accounts must be held to their roles. Keep Node and RBAC, without AlwaysAllow."
    if name == "enable-admission-plugins" and "AlwaysDeny" in items:
        return "nothing could be written. Leave out AlwaysDeny, and inject fail_request."
    if name == "runtime-config":
        for api, _, state in (item.partition("=") for item in items):
            if state.lower() in ("false", "f", "0") and _is_needed(api):
                return f"unkind itself uses {api}. Leave it on, and inject fail_request to hide it from a controller."
    return None


def _is_on(names: set[str], items: list[str]) -> bool:
    """The first mention counts."""
    return next((item in names for item in items if item.removeprefix("-") in names), "*" in items)


def _is_needed(api: str) -> bool:
    return api in _APIS or (api.endswith(".k8s.io/v1") and api.partition(".")[0] in _API_GROUPS.split())
