"""A test's flags for the apiserver, kube-controller-manager and kube-scheduler."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from unkind.clusters.flag_limits import verify_flag
from unkind.clusters.plane import APISERVER, CLIENT_COMPONENTS, Flags
from unkind.model.errors import UsageError, suggest
from unkind.system.process import last_lines

_FLAG = re.compile(r"--([A-Za-z0-9][-A-Za-z0-9_]*)(?:=(.*))?")
_EXAMPLE = '{"kube-scheduler": ["--leader-elect=true"]}'


def read_flags(given: Mapping[str, Sequence[str]], folder: Path, backend: str = "local") -> Flags:
    """Paths become absolute, from `folder`."""
    if not isinstance(given, Mapping):
        raise UsageError(f"'flags' has a list for each component, as in {_EXAMPLE}, and is not {given!r}.")
    known = (APISERVER, *CLIENT_COMPONENTS)
    flags: Flags = {}
    for component, words in given.items():
        if component not in known:
            raise UsageError(f"There is no component '{component}' that takes flags. {suggest(component, known)}")
        if not isinstance(words, list | tuple):
            raise UsageError(f"The flags of {component} are a list, as in {_EXAMPLE}, not {words!r}.")
        for word in words:
            name, value = _split(component, word)
            if name in flags.setdefault(component, {}):
                raise UsageError(f"{component} has --{name} twice. Give it once; commas join a list of values.")
            verify_flag(component, name, value, backend)
            flags[component][name] = _located(name, value, folder)
    return flags


def as_words(flags: Flags) -> dict[str, list[str]]:
    return {component: [f"--{name}={value}" for name, value in own.items()] for component, own in flags.items()}


def names_a_file(name: str, value: str) -> bool:
    return bool(value) and name.endswith(("-file", "-config", "-manifest")) and name != "runtime-config"


def digest_of_files(flags: Flags) -> str:
    """A program reads them as it starts, so that one with other contents needs a new cluster."""
    paths = sorted(value for own in flags.values() for name, value in own.items() if names_a_file(name, value))
    return "".join(hashlib.sha256(Path(path).read_bytes()).hexdigest() for path in paths)


def rejection(component: str, log: str) -> UsageError:
    """Some print their whole manual before the complaint."""
    complaints = re.findall(r'(?:\bError: |"command failed" err=).*', log)
    return UsageError(
        f"{component} does not start with the test's flags:\n{last_lines(complaints[-1] if complaints else log, 5)}\n"
        f"Correct them; `{component} --help` lists those of its version."
    )


def _split(component: str, word: object) -> tuple[str, str]:
    if not (found := isinstance(word, str) and _FLAG.fullmatch(word)):
        raise UsageError(f"{word!r} is no flag for {component}. Write each as one word, --NAME=VALUE.")
    return found[1].replace("_", "-"), "true" if found[2] is None else found[2]  # as the programs read them


def _located(name: str, value: str, folder: Path) -> str:
    path = (folder / value).absolute()
    if names_a_file(name, value):
        if not path.is_file():
            raise UsageError(f"--{name} names {path}, which is not a file. Correct the path.")
        return str(path)
    return str(path) if name == "audit-log-path" and value not in ("", "-") else value
