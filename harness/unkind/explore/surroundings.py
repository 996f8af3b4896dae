"""What a live run knows about itself and its history does not tell."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from unkind.clusters.plane import NODE
from unkind.explore.fingerprint import fingerprint, ingredients_of
from unkind.run.run import Run

_FILE = "surroundings.json"


@dataclass
class Surroundings:
    operators: dict[str, str] = field(default_factory=dict)  # by the names of their replicas
    webhooks: list[str] = field(default_factory=list)  # as targets
    node_timeouts: dict[str, float] = field(default_factory=dict)  # by target, where the test has set one
    fingerprint: str = ""

    @classmethod
    def of(cls, run: Run, out: Path) -> "Surroundings":
        operators = {replica: name for name, each in run.installs.items() for replica in each.replicas.names}
        webhooks = [each.services.target.name for each in run.installs.values() if each.services.webhook_ports()]
        webhooks += [hook.target.name for each in run.controllers.values() if (hook := each.served_webhook)]
        node_timeouts = {
            f"{name}/{NODE}{node}": timeout
            for name, cluster in run.clusters.items()
            for node in cluster.plane.node_names
            if (timeout := cluster.plane.spec.node_timeout)
        }
        return cls(operators, webhooks, node_timeouts, fingerprint(ingredients_of(run), run.history, out))

    @classmethod
    def read(cls, folder: Path) -> "Surroundings":
        return cls(**json.loads((folder / _FILE).read_text()))

    def write(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(asdict(self)))
