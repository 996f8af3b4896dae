"""One life of a pod's container, followed and signalled from inside its node, so that it needs no apiserver."""

import contextlib
import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from unkind.clusters.kind.node import NodeContainer
from unkind.model.errors import HarnessError
from unkind.model.objects import Object
from unkind.system.process import Process, last_lines

_SCRIPT = Path(__file__).with_name("attend.sh")
_ANSWER_TIMEOUT = 60


@dataclass(frozen=True)
class Ending:
    code: int
    with_its_node: bool


class Attendant:
    """The kubelet cannot start the container a second time."""

    def __init__(self, node: NodeContainer, pod: Object, container: str, output: int) -> None:
        metadata = pod["metadata"]
        self._what, self._output = f"pod {metadata['name']} in {node.name}", output
        self._progress = threading.Condition()
        self._unanswered = 0
        self._is_over = False
        orders, self._orders = os.pipe()
        self._log, log = os.pipe()
        self._news, news = os.pipe()
        arguments = ["attend", metadata["namespace"], metadata["name"], metadata["uid"], container]
        command = [node.engine.name, "exec", "--interactive", node.name, "bash", "-c", _SCRIPT.read_text(), *arguments]
        with os.fdopen(orders, "rb") as stdin, os.fdopen(log, "wb") as stdout, os.fdopen(news, "wb") as stderr:
            self._process = Process(command, output=stdout, errors=stderr, stdin=stdin, spare_daemons=True)

    def send(self, signal: str) -> None:
        """If the container has not begun, STOP waits for it, and KILL or TERM keeps it from beginning."""
        with self._progress, contextlib.suppress(BrokenPipeError):  # `follow` says why
            if not self._is_over:
                self._unanswered += 1
                os.write(self._orders, f"{signal}\n".encode())

    def signal(self, signal: str) -> None:
        """Also waits until it is delivered."""
        self.send(signal)
        with self._progress:
            if self._progress.wait_for(lambda: self._is_over or not self._unanswered, _ANSWER_TIMEOUT):
                return
        self._process.kill()
        raise HarnessError(f"SIG{signal} did not reach {self._what} within {_ANSWER_TIMEOUT}s.")

    def follow(self) -> Ending:
        """Copies the log to the output, and returns when the container has ended and the log is whole."""
        copier = threading.Thread(target=self._copy_log, name="unkind-pod-log", daemon=True)
        copier.start()
        said = []
        with os.fdopen(self._news, errors="replace") as news:
            for line in news:
                if line == "done\n":
                    with self._progress:
                        self._unanswered -= 1
                        self._progress.notify_all()
                else:
                    said.append(line)
        with self._progress:
            self._progress.notify_all()
            self._is_over = True
            os.close(self._orders)
        copier.join()
        self._process.kill()
        for line in said:
            match line.split(maxsplit=2):
                case ["said", *_]:
                    os.write(self._output, f"[containerd] {line.removeprefix('said ')}".encode())
                case ["exit", code, kubelet]:
                    return Ending(int(code), with_its_node=kubelet.strip() != "active")
        raise HarnessError(f"unkind lost sight of {self._what}:\n{last_lines(''.join(said))}")

    def _copy_log(self) -> None:
        with os.fdopen(self._log, "rb") as log, os.fdopen(self._output, "wb", closefd=False) as output:
            for line in printed_lines(log):
                output.write(line)
                output.flush()


def printed_lines(records: Iterable[bytes]) -> Iterator[bytes]:
    """A record of the container runtime is `TIME STREAM TAG TEXT`, and the tag P marks a part of a line."""
    begun: dict[bytes, bytes] = {}
    for record in records:
        _, stream, tag, text = [*record.removesuffix(b"\n").split(b" ", 3), b"", b"", b""][:4]
        begun[stream] = begun.get(stream, b"") + text
        if tag != b"P":
            yield begun.pop(stream) + b"\n"
    yield from (text + b"\n" for text in begun.values())
