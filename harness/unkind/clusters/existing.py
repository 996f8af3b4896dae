"""The existing back end: someone else's cluster, in which a run deletes what it made and nothing more."""

import json
from pathlib import Path

from unkind.clusters.plane import ClusterSpec, ControlPlane
from unkind.kube.connection import MERGE_PATCH
from unkind.kube.discovery import Resource
from unkind.model.errors import ApiError, UsageError, suggest
from unkind.model.objects import Object
from unkind.system.background import Background, poll
from unkind.system.yamlfile import read_documents

_DELETION_TIMEOUT = 120


class ExistingPlane(ControlPlane):
    backend = "existing"
    is_ours = False

    def __init__(self, spec: ClusterSpec, folder: Path, background: Background, kubeconfig: Path, context: str) -> None:
        super().__init__(spec, folder, background)
        self._source, self._context = kubeconfig, context
        self._made: list[tuple[str, str]] = []  # path and uid

    def boot(self) -> None:
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(_only_context(self._source, self._context)))
        self.connect()
        self.discover()
        try:
            self.node_names = [node["metadata"]["name"] for node in self.client.select("nodes", "*", None)]
        except ApiError as error:
            if error.status != 403:  # not every user may list nodes
                raise

    def suits(self, spec: ClusterSpec) -> bool:
        return spec.backend == self.backend

    def adopt(self, resource: Resource, obj: Object) -> None:
        metadata = obj["metadata"]
        self._made.append((resource.path(metadata.get("namespace"), metadata["name"]), metadata["uid"]))

    def end_run(self) -> None:
        made, self._made = self._made[::-1], []
        refusals: dict[str, str] = {}

        def is_gone(path: str, uid: str) -> bool:
            try:
                return self._is_gone(path, uid)
            except ApiError as error:  # if the object stays, the deadline reports this
                refusals[path] = str(error)
                return False

        def all_gone() -> bool:
            made[:] = [entry for entry in made if not is_gone(*entry)]
            return not made

        def complaint() -> str:
            causes = [refusals[path] for path, _ in made if path in refusals]
            return "\n".join([f"Could not delete {', '.join(path for path, _ in made)}.", *causes])

        poll(all_gone, _DELETION_TIMEOUT, complaint)

    def _is_gone(self, path: str, uid: str) -> bool:
        obj = self.client.find(path)
        if obj is None or obj["metadata"]["uid"] != uid:
            return True
        if "deletionTimestamp" not in obj["metadata"]:
            options = {"preconditions": {"uid": uid}, "propagationPolicy": "Background"}
            self.connection.request("DELETE", path, options)
        elif orphaned := [name for name in obj["metadata"].get("finalizers", []) if not _is_built_in(name)]:
            # The controller that would have removed them has ended with the run.
            kept = [name for name in obj["metadata"]["finalizers"] if name not in orphaned]
            patch = {"metadata": {"uid": uid, "finalizers": kept}}
            self.connection.request("PATCH", path, patch, headers=MERGE_PATCH)
        return False

    def reset(self) -> None:
        self.discovery.refresh()

    def close(self) -> None:
        if hasattr(self, "connection"):
            self.connection.close()

    def load_image(self, image: str) -> None:
        raise UsageError("unkind cannot load an image into an existing cluster. Push it to a registry of the cluster.")

    def kill(self, part: str) -> None:
        raise cannot_undo(part)

    def revive(self, part: str) -> None:
        raise cannot_undo(part)

    def set_frozen(self, part: str, frozen: bool) -> None:
        raise cannot_undo(part)

    def save_logs(self, folder: Path) -> None:
        """They are not ours to read."""


def cannot_undo(part: str) -> UsageError:
    return UsageError(f"unkind could not undo a fault in {part} of an existing cluster. Use local or kind.")


def _is_built_in(finalizer: str) -> bool:
    domain = finalizer.partition("/")[0]
    return finalizer in ("orphan", "foregroundDeletion") or f".{domain}".endswith((".kubernetes.io", ".k8s.io"))


def _only_context(path: Path, context: str) -> Object:
    """A copy that can lead nowhere else, whatever the original's current context is."""
    try:
        config = read_documents(path, allow_duplicates=True)[0]
        named = {part: {e["name"]: e for e in config.get(part) or []} for part in ("contexts", "clusters", "users")}
        if context not in named["contexts"]:
            raise UsageError(f"{path} has no context '{context}'. {suggest(context, named['contexts'])}")
        chosen = named["contexts"][context]
        cluster, user = named["clusters"][chosen["context"]["cluster"]], named["users"][chosen["context"]["user"]]
        for settings in (cluster["cluster"], user["user"]):
            for key in settings.keys() & {"certificate-authority", "client-certificate", "client-key", "tokenFile"}:
                settings[key] = str(path.parent / settings[key])
    except (LookupError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is not a whole kubeconfig ({type(error).__name__}). Try it with kubectl.") from None
    parts = {"contexts": [chosen], "clusters": [cluster], "users": [user]}
    return {"apiVersion": "v1", "kind": "Config", "current-context": context, **parts}
