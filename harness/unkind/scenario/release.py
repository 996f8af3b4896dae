"""The keys that say what runs as a controller, in its declaration and in an upgrade."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from unkind.kube.helm import OtherKubernetes
from unkind.kube.sources import read_values, render
from unkind.model.errors import UsageError, suggest
from unkind.model.objects import Object
from unkind.model.spec import Mistake, read_by
from unkind.run.install.manifests import Manifests, Release
from unkind.run.install.workloads import assign
from unkind.runners.host import HostRunner
from unkind.scenario.keys import Command, Keys, Sources, Text, at, located
from unkind.system.certificates import Authority
from unkind.tools.catalog import DEFAULT_KUBERNETES, kubernetes_version

_SCRIPTS = (".py", ".sh", ".js", ".rb", ".jar")
_Names = Annotated[list[Text], read_by(lambda given: [given] if isinstance(given, str) else given, Text | list[Text])]


class ReleaseKeys(Keys):
    install: Sources | None = Field(None, description="A Helm chart, a kustomization, or manifests.")
    command: Command | None = None
    values: Sources | None = Field(None, description="For a Helm chart: a mapping, a file, or a list of these.")
    leave_out: _Names | None = Field(None, description="Objects not to install, each as KIND or KIND/NAME.")

    def arguments(self, folder: Path) -> Object:
        """For `Lab.install` or `Operator.upgrade`."""
        given: dict[str, Any] = {
            "source": self.install and located(self.install, folder),
            "command": self.command,
            "values": self.values and located([each for each in self.values if each != {}], folder),
            "edit": None if self.leave_out is None else self._is_kept,
        }
        return {key: value for key, value in given.items() if value is not None}

    def verify_programs(self, env: dict[str, str], cwd: Path) -> None:
        for command in self.command.values() if isinstance(self.command, dict) else [self.command]:
            if command is not None:
                at("command", HostRunner(command, env, cwd).verify)
                for script in command[1:2]:
                    if script.endswith(_SCRIPTS) and "$(" not in script and not (cwd / script).exists():
                        raise Mistake(f"There is no file {cwd / script}. Correct the path.", "command")

    def verified(self, before: Release, name: str, folder: Path, kubernetes: str | None) -> Release:
        """The release with these keys' changes. Without `kubernetes`, the command line chooses the version later."""
        changes = {"commands" if key == "command" else key: value for key, value in self.arguments(folder).items()}
        release, version = replace(before, **changes), kubernetes_version(kubernetes or DEFAULT_KUBERNETES)
        at("values", read_values, release.source, release.values)
        try:
            namespace = release.namespace or "default"
            objects = render(
                release.source, release=name, namespace=namespace, values=release.values, kubernetes=version
            )
        except UsageError as error:
            if isinstance(error, OtherKubernetes) and not kubernetes:
                return release
            raise Mistake(str(error), "install") from None
        known = {each for obj in objects for each in _names(obj)}
        for index, entry in enumerate(self.leave_out or ()):
            if entry.lower() not in map(str.lower, known):
                raise Mistake(f"The source has no '{entry}'. {suggest(entry, known)}", "leaveOut", index)
        kept = [obj for obj in objects if not release.edit or release.edit(obj)]
        try:
            assign(kept, release.commands)
        except UsageError as error:
            raise Mistake(
                str(error).replace("'edit'", "'leaveOut'"), "command" if self.command else "install"
            ) from None
        at("install", Manifests, release, name, version, Authority())
        return release

    def _is_kept(self, obj: Object) -> bool:
        return not {entry.lower() for entry in self.leave_out or ()} & {name.lower() for name in _names(obj)}


def _names(obj: Object) -> tuple[str, str]:
    return obj["kind"], f"{obj['kind']}/{obj['metadata'].get('name')}"
