"""In-place resize, which is a write to the pod up to 1.31 and to its resize subresource from 1.32."""

from unkind.kube.client import Client
from unkind.model.errors import ApiError, UsageError, suggest
from unkind.model.objects import Object

_CURE = "Before 1.33, ask for it with lab.cluster(feature_gates={'InPlacePodVerticalScaling': True})."


def resize_pod(client: Client, reference: str, namespace: str, container: str | None, resources: Object) -> Object:
    pods, name = client.locate(reference)
    if pods.name != "pods" or not resources:
        raise UsageError("resize takes a pod, and requests or limits: resize('pod/web-0', requests={'cpu': '1'}).")
    names = [each["name"] for each in client.get(reference, namespace)["spec"]["containers"]]
    container = container or (names[0] if len(names) == 1 else None)
    if container not in names:
        raise UsageError(f"Say which container of {name} to resize. {suggest(container, names)}")
    patch = {"spec": {"containers": [{"name": container, "resources": resources}]}}
    subresource = "resize" if "resize" in pods.subresources else None
    try:
        return client.patch(reference, patch, namespace, subresource, strategic=True)
    except ApiError as error:
        if "pod updates may not change fields" in str(error) and "resources" not in str(error).partition("\n")[0]:
            raise UsageError(f"This cluster has in-place resize turned off. {_CURE}") from None
        raise
