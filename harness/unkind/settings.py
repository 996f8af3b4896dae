"""The choices that hold for a whole session of runs."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from unkind.model.errors import UsageError, suggest
from unkind.tools.catalog import DEFAULT_KUBERNETES, kubernetes_version

BACKENDS = ("auto", "local")
Lookup = Callable[[str], object]
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Settings:
    backend: str = "auto"
    kubernetes: str = DEFAULT_KUBERNETES
    out: Path | None = None
    keep: bool = False
    repeat: int = 1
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


_PARSERS: dict[str, Callable[[str], object]] = {
    "backend": backend_name,
    "kubernetes": kubernetes_version,
    "out": _path,
    "keep": _switch,
    "repeat": _count,
}
