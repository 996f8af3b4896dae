"""Steps that change what is in a cluster."""

from typing import Annotated, Any, Self

from pydantic import Field

from unkind.kube.manifests import read_manifests
from unkind.model.errors import UsageError
from unkind.model.objects import Object, split_reference
from unkind.model.spec import Mistake, read_by
from unkind.scenario.handles import Handles
from unkind.scenario.keys import Scalar, Sources, Text, Whole, at, located
from unkind.scenario.outline import Outline
from unkind.scenario.step import Step


def _one_object(reference: Any) -> Any:
    if isinstance(reference, str) and split_reference(reference)[1] is None:
        raise UsageError(f"'{reference}' names no single object. Write it as in '{reference}/NAME'.")
    return reference


OneObject = Annotated[Text, read_by(_one_object), Field(description="One object, such as pod/web-0.")]


class OnCluster(Step):
    cluster: Text | None = Field(None, description="The first cluster by default.")

    def verify(self, outline: Outline) -> None:
        outline.cluster(self.cluster)


class InNamespace(OnCluster):
    namespace: Text | None = None


class WithManifests(Step):
    from_: Sources
    _objects: list[Object]

    def verify(self, outline: Outline) -> None:
        super().verify(outline)
        sources = located(self.from_, outline.folder)
        self._objects = [obj for source in sources for obj in at("from", read_manifests, source)]


class Apply(WithManifests, InNamespace):
    """A file, a folder, an object written in place, a list of these, or {from, cluster, namespace}."""

    verb, short = "apply", "from"

    @classmethod
    def read(cls, value: Any) -> Self:
        return cls.of(value if isinstance(value, dict) and "from" in value else {"from": value})

    def play(self, live: Handles) -> None:
        live.cluster(self.cluster).apply(self._objects, namespace=self.namespace)


class Patch(InNamespace):
    """A merge patch or a JSON patch."""

    verb = "patch"
    object: OneObject
    merge: Object | None = None
    json_: list[Object] = Field([])
    subresource: Text | None = None

    def verify(self, outline: Outline) -> None:
        super().verify(outline)
        self.one_of("merge", "json")

    def play(self, live: Handles) -> None:
        patch = self.json_ if self.merge is None else self.merge
        live.cluster(self.cluster).patch(self.object, patch, namespace=self.namespace, subresource=self.subresource)


class Delete(InNamespace):
    """Asks for an object's deletion, and does not wait."""

    verb, short = "delete", "object"
    object: OneObject
    grace_period: Whole | None = None

    def play(self, live: Handles) -> None:
        live.cluster(self.cluster).delete(self.object, namespace=self.namespace, grace_period=self.grace_period)


class Evict(InNamespace):
    """Asks the Eviction API, which honours PodDisruptionBudgets, and does not wait."""

    verb, short = "evict", "object"
    object: OneObject
    grace_period: Whole | None = None
    refused_by: Text | None = Field(None, description="A check that the PodDisruptionBudget of this name refuses.")
    name: Text | None = Field(None, description="Of that check.")

    def verify(self, outline: Outline) -> None:
        super().verify(outline)
        if self.name and not self.refused_by:
            raise Mistake("An eviction is a check only with 'refusedBy'. Add that, or remove 'name'.", "name")

    def play(self, live: Handles) -> None:
        given = self.model_dump(include={"namespace", "grace_period", "refused_by"})
        live.cluster(self.cluster).evict(self.object, **given, check=self.name)


class Resize(InNamespace):
    """Changes a running container's resources in place."""

    verb = "resize"
    object: OneObject
    requests: dict[str, Scalar] | None = None
    limits: dict[str, Scalar] | None = None
    container: Text | None = None

    def verify(self, outline: Outline) -> None:
        super().verify(outline)
        if self.requests is None and self.limits is None:
            raise UsageError("resize needs 'requests' or 'limits'. Add one.")

    def play(self, live: Handles) -> None:
        live.cluster(self.cluster).resize(self.object, **self.model_dump(exclude={"object", "cluster"}))


class Crash(InNamespace):
    """Ends a running container of a pod."""

    verb, short = "crash", "object"
    object: OneObject
    container: Text | None = None
    exit_code: Annotated[Whole, Field(le=255)] = 137

    def play(self, live: Handles) -> None:
        live.cluster(self.cluster).crash(self.object, **self.model_dump(exclude={"object", "cluster"}))


class SetReady(InNamespace):
    """Fails the readiness probes of a pod on a simulated node, or passes them again."""

    verb = "setReady"
    object: OneObject
    ready: bool
    container: Text | None = None

    def play(self, live: Handles) -> None:
        live.cluster(self.cluster).set_ready(self.object, **self.model_dump(exclude={"object", "cluster"}))


class LoadImage(OnCluster):
    """An image of this machine's engine, for kind's nodes."""

    verb, short = "loadImage", "image"
    image: Text

    def play(self, live: Handles) -> None:
        live.cluster(self.cluster).load_image(self.image)
