"""The commands that prepare and tidy this machine."""

from argparse import Namespace

from unkind.cli.options import settings_for_each_version
from unkind.clusters.kind import ownership
from unkind.clusters.kind.engine import Engine
from unkind.model.errors import HarnessError
from unkind.system.scratch import sweep
from unkind.tools import catalog


def tools(arguments: Namespace) -> int:
    for settings in settings_for_each_version(arguments):
        for program in (*catalog.LOCAL_PROGRAMS, "kubectl", "helm", "kind"):
            print(f"{program:24} {catalog.locate(program, settings.kubernetes, thorough=True)}")
    return 0


def node_image(arguments: Namespace) -> int:
    from unkind.clusters.kind.node_image import build

    versions = [settings.kubernetes for settings in settings_for_each_version(arguments)]
    try:
        engine = Engine.find()
    except HarnessError as error:
        raise HarnessError(f"A node image needs a container engine, but {error}. Start Docker or Podman.") from None
    for version in versions:
        print(build(engine, version))
    return 0


def clean(arguments: Namespace) -> int:
    removed = [f"the scratch folder {path}" for path in sweep()]
    for engine in ownership.engines_with_records():
        removed += [f"the kind cluster {name}" for name in ownership.remove_abandoned(engine, kept_too=True)]
    print("\n".join(f"Removed {what}." for what in removed) or "Nothing to remove.")
    return 0
