"""A Topology's figures, as a Prometheus collector."""

import threading
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from .topology import Topology

REQUEST_THREAD = "topology-request"


class TopologyCollector(Collector):
    def __init__(self, topology: Topology) -> None:
        self._topology = topology

    def collect(self) -> Iterator[Metric]:
        metrics, graph = self._topology.metrics(), self._topology.snapshot()
        for family, name, meaning, by_kind in (
            (CounterMetricFamily, "handler_timeouts", "Handlers that ran out of time.", metrics.timeouts),
            (CounterMetricFamily, "handler_failures", "Handlers that raised.", metrics.failures),
            (GaugeMetricFamily, "queue_depth", "Events that await delivery.", metrics.queue_depth),
        ):
            metric = family(f"topology_{name}", meaning, labels=["kind"])
            for kind, count in by_kind.items():
                metric.add_metric([kind], count)
            yield metric
        threads = sum(thread.name != REQUEST_THREAD for thread in threading.enumerate())
        for name, meaning, count in (
            ("active_handlers", "Handlers that are running, overdue ones too.", metrics.active_handlers),
            ("nodes", "Objects in the graph.", len(graph.nodes)),
            ("edges", "Relations between them.", len(graph.edges)),
            ("placeholders", "Nodes without an object.", len(graph.placeholders)),
            ("threads", "Threads, apart from those that answer HTTP requests.", threads),
        ):
            yield GaugeMetricFamily(f"topology_{name}", meaning, value=count)
