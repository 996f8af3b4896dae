"""The test's handle on a part of a cluster."""

from unkind.faults.fault import Fault
from unkind.faults.target import Target
from unkind.lab.injection import Injection
from unkind.run.run import Run


class Component:
    """kube-apiserver, etcd or a node. Made by `Cluster.component`."""

    def __init__(self, run: Run, target: Target) -> None:
        self._run, self._target = run, target

    def inject(self, fault: Fault, name: str | None = None) -> Injection:
        """`kill` or `freeze`."""
        return Injection(self._run, self._target, fault, name)
