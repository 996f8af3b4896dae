"""What cert-manager, its CA injector and the kubelet do when an operator's Certificates are renewed."""

from unkind.kube.certmanager import Issuer
from unkind.kube.client import Client
from unkind.kube.connection import MERGE_PATCH
from unkind.model.errors import ApiError
from unkind.model.objects import Object
from unkind.run.callouts import trust
from unkind.run.install.pod import PodWorker
from unkind.system.certificates import Authority

_RENEWED = "unkind/certificate-renewed"


def reissue(client: Client, issuer: Issuer, authority: Authority, workers: list[PodWorker]) -> None:
    secrets = [_write(client, secret) for secret in issuer.issue(authority)]
    trust(client, authority.certificate, lambda obj, _: issuer.injects(obj))
    for worker in workers:
        if own := [
            secret for secret in secrets if secret["metadata"]["namespace"] == worker.pod["metadata"]["namespace"]
        ]:
            _hand_over(client, worker, own)


def _write(client: Client, secret: Object) -> Object:
    """Whatever else is in the Secret stays."""
    path = f"/api/v1/namespaces/{secret['metadata']['namespace']}/secrets/{secret['metadata']['name']}"
    if client.find(path) is None:
        return client.apply(secret, None)
    written: Object = client.connection.request("PATCH", path, {"data": secret["data"]}, headers=MERGE_PATCH)
    return written


def _hand_over(client: Client, worker: PodWorker, secrets: list[Object]) -> None:
    if worker.workload.command:
        if worker.runner:
            for secret in secrets:
                worker.runner.changed(secret, exists=True)
        return
    # A kubelet refreshes a pod's volumes about once a minute, or when the pod changes.
    metadata, note = worker.pod["metadata"], {_RENEWED: secrets[-1]["metadata"]["resourceVersion"]}
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
    try:
        client.connection.request("PATCH", path, {"metadata": {"annotations": note}}, headers=MERGE_PATCH)
    except ApiError as error:
        if error.status != 404 and "webhook" not in str(error):  # else it is gone, or the minute has to pass
            raise
