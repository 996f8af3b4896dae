"""An operator's objects as they are to be applied: rendered, edited, and in their namespaces."""

from collections.abc import Callable
from dataclasses import dataclass

from unkind.kube.certmanager import Issuer, without_cert_manager
from unkind.kube.manifests import Source, read_manifests
from unkind.kube.sources import Values, render
from unkind.model.errors import UsageError
from unkind.model.objects import Object
from unkind.model.text import show
from unkind.run.install.workloads import Commands, Workload, assign, is_workload
from unkind.system.certificates import Authority

Edit = Callable[[Object], Object | bool | None]
GATEKEEPERS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService")
CRD = "CustomResourceDefinition"


@dataclass(frozen=True)
class Release:
    """What a test asks to have installed."""

    source: Source
    commands: Commands
    namespace: str | None
    values: Values | None
    edit: Edit | None


class Manifests:
    def __init__(self, release: Release, name: str, kubernetes: str, authority: Authority) -> None:
        self.namespace = release.namespace or "default"  # of the objects that name none
        objects = render(
            release.source, release=name, namespace=self.namespace, values=release.values, kubernetes=kubernetes
        )
        if release.edit:
            objects = [edited for obj in objects for edited in _edited(obj, release.edit)]
        self.objects = without_cert_manager(objects, self.namespace, authority)
        self.issuer = Issuer(objects, self.namespace)
        self.workloads: list[Workload] = assign(self.objects, release.commands)
        elsewhere = {self.namespace_of(workload.obj) for workload in self.workloads} - {self.namespace}
        if release.namespace and len(elsewhere) == len({self.namespace_of(each.obj) for each in self.workloads}):
            raise UsageError(
                f"The source puts the operator in the namespace '{min(elsewhere)}', not in '{release.namespace}'. "
                "Leave 'namespace' out: it is for objects that name none."
            )

    def namespace_of(self, obj: Object) -> str:
        return str(obj["metadata"].get("namespace") or self.namespace)

    def key_of(self, obj: Object) -> tuple[str, ...]:
        return obj["apiVersion"].rpartition("/")[0], obj["kind"], self.namespace_of(obj), obj["metadata"]["name"]

    def of_kind(self, *kinds: str) -> list[Object]:
        return [obj for obj in self.objects if obj["kind"] in kinds]

    def is_custom(self, obj: Object) -> bool:
        """Whether it is of one of the operator's own kinds, and so may need its webhooks."""
        return obj["apiVersion"].partition("/")[0] in {crd["spec"]["group"] for crd in self.of_kind(CRD)}

    def ordinary(self) -> list[Object]:
        """What can be applied as soon as its namespace exists."""
        special = (CRD, "Namespace", *GATEKEEPERS)
        return [o for o in self.objects if not (o["kind"] in special or is_workload(o) or self.is_custom(o))]


def _edited(obj: Object, edit: Edit) -> list[Object]:
    result = edit(obj)
    if not isinstance(result, dict | bool | None):
        raise UsageError(
            f"'edit' gave {show(result, 60)} for {obj['kind']} {obj['metadata'].get('name')}. "
            "Change the object in place, return another, or return False to leave it out."
        )
    return [] if result is False else read_manifests(result if isinstance(result, dict) else obj)
