"""Renders a Helm chart, with nothing of the user's but the chart and the values."""

import re
from collections.abc import Sequence
from pathlib import Path

from unkind.kube.manifests import objects_in
from unkind.model.errors import HarnessError, UsageError
from unkind.model.objects import Object
from unkind.system.process import run
from unkind.system.scratch import Scratch
from unkind.tools.catalog import locate

# Without a cluster, Helm knows group versions but no kinds. Every Kubernetes that unkind runs serves these.
_KINDS = {
    "v1": "ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod PodTemplate"
    " ReplicationController ResourceQuota Secret Service ServiceAccount",
    "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "apiregistration.k8s.io/v1": "APIService",
    "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "authentication.k8s.io/v1": "SelfSubjectReview TokenReview",
    "authorization.k8s.io/v1": "LocalSubjectAccessReview SelfSubjectAccessReview SubjectAccessReview",
    "autoscaling/v1": "HorizontalPodAutoscaler",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "batch/v1": "CronJob Job",
    "certificates.k8s.io/v1": "CertificateSigningRequest",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "events.k8s.io/v1": "Event",
    "flowcontrol.apiserver.k8s.io/v1": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io/v1": "Ingress IngressClass NetworkPolicy",
    "node.k8s.io/v1": "RuntimeClass",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment",
}
_LATER_KINDS = (  # each with the first minor version that serves it
    (30, "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"),
    (33, "networking.k8s.io/v1", "IPAddress ServiceCIDR"),
    (34, "resource.k8s.io/v1", "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice"),
    (34, "storage.k8s.io/v1", "VolumeAttributesClass"),
    (36, "admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"),
)
_NO_NETWORK = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:0")  # nothing can listen on port 0
_CURES = (
    ("missing in charts/", "Run `helm dependency build {chart}` once: unkind fetches no charts."),
    ("execution error at|specifications of the schema|nil pointer", "Give it the `values` that it asks for."),
    ("requires kubeVersion", "Choose another version of Kubernetes."),
    ("release name", "Give the operator another name."),
    ("", "Correct the chart or its `values`."),
)


class OtherKubernetes(UsageError):
    """The chart is not for this version."""


def template(
    chart: Path,
    release: str,
    namespace: str,
    values: Sequence[tuple[str, bytes]],
    kubernetes: str,
    api_versions: Sequence[str],
) -> list[Object]:
    """What `helm install` would make. Each of `values` is what to call it in an error, and its YAML."""
    command: list[str | Path] = [locate("helm"), "template", "--include-crds", "--skip-tests"]
    command += [f"--namespace={namespace}", f"--kube-version={kubernetes}"]
    command += [f"--api-versions={','.join([*_built_in(kubernetes), *api_versions])}"]
    with Scratch() as home:
        for index, (_, text) in enumerate(values):
            (home / f"unkind-values-{index}").write_bytes(text)
            command.append(f"--values=unkind-values-{index}")
        try:
            output = _run(command, [release, chart.absolute()], home)
        except HarnessError as error:
            said = str(error).partition(":\n")[2]
            if "Error:" not in said:
                raise
            said = re.sub(r"unkind-values-(\d+)", lambda found: values[int(found[1])][0], said)
            said = re.sub(r"\s*Use --debug flag.*", "", said).rstrip()
            cure = next(cure for sign, cure in _CURES if re.search(sign, said)).format(chart=chart)
            refusal = OtherKubernetes if "requires kubeVersion" in said else UsageError
            raise refusal(f"The Helm chart {chart} does not render:\n{said}\n{cure}") from None
    if objects := [obj for obj in objects_in(output, f"(helm template {chart})") if _is_installed(obj)]:
        return objects
    raise UsageError(f"The Helm chart {chart} renders no object. Give it the `values` that turn its parts on.")


def _run(command: list[str | Path], operands: list[str | Path], home: Path) -> str:
    env = {"HOME": str(home), "KUBECONFIG": str(home / "none"), **_NO_NETWORK}
    try:
        return run([*command, "--", *operands], timeout=120, env=env, cwd=home)
    except HarnessError as error:
        if "proxyconnect" not in str(error):
            raise
    # The schema of the values refers to another on the web.
    return run([*command, "--skip-schema-validation", "--", *operands], timeout=120, env=env, cwd=home)


def _built_in(kubernetes: str) -> list[str]:
    minor = int(kubernetes.split(".")[1])
    served = [*_KINDS.items(), *((version, kinds) for since, version, kinds in _LATER_KINDS if minor >= since)]
    return [name for version, kinds in served for name in (version, *(f"{version}/{kind}" for kind in kinds.split()))]


def _is_installed(obj: Object) -> bool:
    hook = (obj["metadata"].get("annotations") or {}).get("helm.sh/hook")
    return hook is None or any(event.strip().lower() in ("pre-install", "post-install") for event in hook.split(","))
