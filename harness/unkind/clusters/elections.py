"""The Leases of kube-controller-manager and kube-scheduler, where a test has turned leader election on."""

from unkind.clusters.plane import CLIENT_COMPONENTS, START_TIMEOUT, ControlPlane
from unkind.kube.connection import MERGE_PATCH
from unkind.model.errors import ApiError
from unkind.system.background import poll


def elected(plane: ControlPlane) -> list[str]:
    return [component for component in CLIENT_COMPONENTS if _lease(plane, component)]


def vacate(plane: ControlPlane, component: str) -> None:
    """For a leader that unkind has ended for reasons of its own: the next need not wait for the Lease to run out."""
    if lease := _lease(plane, component):
        try:
            plane.connection.request("PATCH", lease, {"spec": {"holderIdentity": ""}}, headers=MERGE_PATCH, timeout=15)
        except ApiError as error:
            if error.status != 404:
                raise


def await_leader(plane: ControlPlane, component: str) -> None:
    if lease := _lease(plane, component):

        def is_held() -> bool:
            plane.check()
            return bool((plane.client.find(lease) or {}).get("spec", {}).get("holderIdentity"))

        poll(is_held, START_TIMEOUT, lambda: f"{component} did not take its Lease within {START_TIMEOUT}s.")


def _lease(plane: ControlPlane, component: str) -> str | None:
    flags = plane.spec.flags.get(component, {})
    if flags.get("leader-elect", "").lower() not in ("true", "t", "1"):
        return None
    namespace = flags.get("leader-elect-resource-namespace", "kube-system")
    name = flags.get("leader-elect-resource-name", component)
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}"
