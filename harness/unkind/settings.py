"""The choices that hold for a whole session of runs."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from unkind.model.errors import UsageError, suggest
from unkind.tools.catalog import DEFAULT_KUBERNETES, kubernetes_version

BACKENDS = ("auto", "local", "kind", "existing")
Lookup = Callable[[str], object]
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Settings:
    backend: str = "auto"
    kubernetes: str = DEFAULT_KUBERNETES
    out: Path | None = None
    keep: bool = False
    repeat: int = 1
    kind_config: Path | None = None
    kubeconfig: Path | None = None
    context: str | None = None
    sources: dict[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def resolve(cls, option: Lookup, ini: Lookup = lambda name: None, flag_prefix: str = "--") -> "Settings":
        """Each setting comes from its option, then from UNKIND_*, then from the ini file."""
        values, sources = {}, {}
        for name, parse in _PARSERS.items():
            variable = f"UNKIND_{name.upper()}"
            candidates = {
                flag_prefix + name.replace("_", "-"): option(name),
                variable: os.environ.get(variable),
                f"ini unkind_{name}": ini(name),
            }
            for source, value in candidates.items():
                if value not in (None, ""):
                    try:
                        values[name], sources[name] = parse(str(value)), source
                    except UsageError as error:
                        raise UsageError(f"{source}: {error}") from None
                    break
        if values.get("backend") == "existing" and not {"kubeconfig", "context"} <= values.keys():
            raise UsageError(
                "The existing back end never assumes a cluster. "
                f"Name it with both {flag_prefix}kubeconfig and {flag_prefix}context."
            )
        return cls(**values, sources=sources)  # type: ignore[arg-type]

    def describe(self, name: str) -> str:
        return f"{name} {getattr(self, name)} ({self.sources.get(name, 'default')})"


def backend_name(text: str) -> str:
    if text not in BACKENDS:
        raise UsageError(f"'{text}' is not a back end. {suggest(text, BACKENDS)}")
    return text


def _switch(text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise UsageError(f"'{text}' is neither true nor false. Write 1 or 0.")
    return _TRUTH[text.lower()]


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise UsageError(f"'{text}' is not a number of times. Write a whole number from 1 up.")
    return int(text)


def _path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def existing_file(text: str | os.PathLike[str]) -> Path:
    if not (path := _path(os.fspath(text))).is_file():
        raise UsageError(f"There is no file {path}. Correct the path.")
    return path


_PARSERS: dict[str, Callable[[str], object]] = {
    "backend": backend_name,
    "kubernetes": kubernetes_version,
    "out": _path,
    "keep": _switch,
    "repeat": _count,
    "kind_config": existing_file,
    "kubeconfig": existing_file,
    "context": str,
}
