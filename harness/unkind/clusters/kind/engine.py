"""Docker or Podman, through its command line."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from unkind.model.errors import HarnessError, UsageError
from unkind.system.process import run

_ENGINES = ("docker", "podman")
PROVIDER = "KIND_EXPERIMENTAL_PROVIDER"


@dataclass(frozen=True)
class LocalImage:
    name: str  # in full: Podman puts localhost/ before a name that has no registry
    id: str


@dataclass(frozen=True)
class Engine:
    name: str

    @classmethod
    def find(cls) -> "Engine":
        """The first that answers, or the one that kind's own variable names. The error says what each lacks."""
        chosen = os.environ.get(PROVIDER)
        if chosen and chosen not in _ENGINES:
            raise UsageError(f"{PROVIDER} is '{chosen}', and unkind supports docker and podman. Change or unset it.")
        reasons = []
        for engine in map(cls, [chosen] if chosen else _ENGINES):
            if shutil.which(engine.name) is None:
                reasons.append(f"{engine.name} is not installed")
                continue
            try:
                engine.run("ps", "--quiet", timeout=20)
            except HarnessError as error:
                reasons.append(f"{engine.name} does not answer ({str(error).splitlines()[-1].strip()[:120]})")
            else:
                return engine
        raise HarnessError(" and ".join(reasons))

    def run(self, *arguments: str | Path, timeout: float = 120, stdin: IO[bytes] | None = None) -> str:
        return run([self.name, *arguments], timeout=timeout, stdin=stdin, spare_daemons=True)

    def has_image(self, image: str) -> bool:
        try:
            self.run("image", "inspect", "--format={{.Id}}", image)
        except HarnessError:
            return False
        return True

    def find_image(self, image: str) -> LocalImage | None:
        """By its tag. A digest is lost on the way into a node."""
        if not self.has_image(image):
            return None
        identity, *tags = self.run(
            "image", "inspect", "--format={{.Id}}{{range .RepoTags}} {{.}}{{end}}", image
        ).split()
        wanted = image if ":" in image.rpartition("/")[2] else f"{image}:latest"
        wanted = wanted.removeprefix("docker.io/").removeprefix("library/")  # which Docker leaves out
        names = sorted((tag for tag in tags if f"/{tag}".endswith(f"/{wanted}")), key=len)
        return LocalImage(names[0], identity) if names else None
