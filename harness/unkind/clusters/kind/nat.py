"""Address translation in one node, ahead of kube-proxy's, until the run ends."""

import itertools
import re
import shlex
import threading

from unkind.clusters.kind.node import NodeContainer

_IPTABLES = "iptables --wait --table nat"
_FROM_NODE, _THROUGH_NODE = "OUTPUT", "PREROUTING"
_FLOW = re.compile(r"dst=(\S+) sport=\d+ dport=(\d+) .*?src=(\S+) dst=\S+ sport=(\d+)")  # as sent, as answered
_SPARE_PORTS = range(61000, 65536)  # above the ephemeral ones


class Nat:
    def __init__(self, node: NodeContainer) -> None:
        self._node = node
        self._lock = threading.Lock()
        self._hooks: set[str] = set()
        self._led: set[str] = set()
        self._ports = itertools.cycle(_SPARE_PORTS)

    def lead(self, address: str, to: str) -> None:
        """For the node's own processes, such as the apiserver. Connections that are open break."""
        self._led.add(address)
        self._insert(_FROM_NODE, [_rule(address, to)], _forget(address))

    def divert(self, source: str, addresses: list[str], to: str) -> list[str]:
        """For one pod's new connections. Returns the rules, for `remove`."""
        rules = [f"--source {shlex.quote(source)} {_rule(address, to)}" for address in addresses]
        self._insert(_THROUGH_NODE, rules)
        return rules

    def reached(self, source: str, addresses: list[str]) -> list[str]:
        """What a pod has dialled lately that led it to one of the addresses."""
        flows = self._node.run("conntrack", "--dump", "-p", "tcp", "--orig-src", source).splitlines()
        ends = [found for flow in flows if (found := _FLOW.search(flow))]
        return [f"{end[1]}:{end[2]}" for end in ends if f"{end[3]}:{end[4]}" in addresses]

    def expose(self, host: str, to: str) -> tuple[int, str]:
        """A port on the node's address `host` that leads to a pod, and the rule, for `remove`."""
        port = next(self._ports)
        rule = _rule(f"{host}:{port}", to)
        self._insert(_THROUGH_NODE, [rule])
        return port, rule

    def remove(self, rules: list[str]) -> None:
        with self._lock:
            if _THROUGH_NODE in self._hooks:
                self._run([f"{_IPTABLES} --delete UNKIND-{_THROUGH_NODE} {rule}" for rule in rules])

    def clear(self) -> None:
        with self._lock:
            steps = ("--delete {0} --jump UNKIND-{0}", "--flush UNKIND-{0}", "--delete-chain UNKIND-{0}")
            commands = [f"{_IPTABLES} {step.format(hook)}" for hook in self._hooks for step in steps]
            self._run([*commands, *map(_forget, self._led)])
            self._hooks.clear()
            self._led.clear()

    def _insert(self, hook: str, rules: list[str], *afterwards: str) -> None:
        with self._lock:
            # kube-proxy adds its own jump only if it is missing, so ours stays ahead of it.
            first = [] if hook in self._hooks else [f"--new UNKIND-{hook}", f"--insert {hook} --jump UNKIND-{hook}"]
            steps = [*first, *(f"--insert UNKIND-{hook} {rule}" for rule in rules)]
            self._run([*(f"{_IPTABLES} {step}" for step in steps), *afterwards])
            self._hooks.add(hook)

    def _run(self, commands: list[str]) -> None:
        if commands:
            self._node.run("sh", "-ec", "\n".join(commands))


def _rule(address: str, to: str) -> str:
    host, _, port = address.rpartition(":")
    return shlex.join(["-p", "tcp", "--destination", host, "--dport", port, "--jump", "DNAT", "--to-destination", to])


def _forget(address: str) -> str:
    host, _, port = address.rpartition(":")
    delete = shlex.join(["conntrack", "--delete", "-p", "tcp", "--orig-dst", host, "--orig-port-dst", port])
    return f"{delete} 2>&1 | grep 'flow entries'"  # its exit code is 1 if there were none
