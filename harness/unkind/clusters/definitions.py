"""The CRDs that installs made in a cluster. A reset spares those that the next install would make again."""

from dataclasses import dataclass

from unkind.model.objects import Object

_BOOKKEEPING = ("resourceVersion", "generation", "managedFields")


@dataclass(frozen=True)
class _Made:
    source: Object
    stored: Object


class Definitions:
    def __init__(self) -> None:
        self._made: dict[str, _Made] = {}
        self.spared: dict[str, Object] = {}  # as the last reset found them

    def __len__(self) -> int:
        return len(self._made)

    def add(self, source: Object, stored: Object) -> None:
        """`stored` is the apiserver's answer to the creation."""
        self._made[stored["metadata"]["name"]] = _Made(_with_authority(source, None), stored)

    def shared_with(self, crds: list[Object]) -> set[str]:
        """A CA is left out of the comparison, as each install makes its own."""
        named = {crd["metadata"]["name"]: _with_authority(crd, None) for crd in crds}
        return {name for name, made in self._made.items() if named.get(name) == made.source}

    def keep_only(self, crds: list[Object]) -> None:
        self._made = {name: self._made[name] for name in self.shared_with(crds)}

    def spare(self, present: list[Object]) -> None:
        """Forgets those that have gone, or have changed in more than their conversion."""
        self.spared = {
            name: crd
            for crd in present
            if (name := crd["metadata"]["name"]) in self._made and _essence(crd) == _essence(self._made[name].stored)
        }
        self._made = {name: self._made[name] for name in self.spared}

    def conversion_for(self, crd: Object) -> Object:
        """What a new CRD would have, with the apiserver's defaults."""
        authority = _client_config(crd).get("caBundle")
        return dict(_with_authority(self._made[crd["metadata"]["name"]].stored, authority)["spec"]["conversion"])


def _essence(crd: Object) -> object:
    metadata = {key: value for key, value in crd["metadata"].items() if key not in _BOOKKEEPING}
    return metadata, {**crd["spec"], "conversion": None}, crd["status"]["storedVersions"]


def _client_config(crd: Object) -> Object:
    return (((crd.get("spec") or {}).get("conversion") or {}).get("webhook") or {}).get("clientConfig") or {}


def _with_authority(crd: Object, authority: str | None) -> Object:
    if not (config := _client_config(crd)):
        return crd
    config = {key: value for key, value in config.items() if key != "caBundle"}
    if authority:
        config["caBundle"] = authority
    conversion = crd["spec"]["conversion"]
    webhook = {**conversion["webhook"], "clientConfig": config}
    return {**crd, "spec": {**crd["spec"], "conversion": {**conversion, "webhook": webhook}}}
