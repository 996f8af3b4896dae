"""Chaos and end-to-end tests for Kubernetes controllers. The names here are the whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unkind import faults
    from unkind.lab.cluster import Cluster
    from unkind.lab.controller import Controller
    from unkind.lab.injection import Injection
    from unkind.lab.lab import Lab
    from unkind.model.errors import ApiError, HarnessError, Inconclusive, UnkindError, UsageError, Violation
    from unkind.model.objects import pod_requests
    from unkind.model.units import quantity
    from unkind.report.saved import SavedRun

__all__ = [
    "ApiError",
    "Cluster",
    "Controller",
    "HarnessError",
    "Inconclusive",
    "Injection",
    "Lab",
    "SavedRun",
    "UnkindError",
    "UsageError",
    "Violation",
    "faults",
    "pod_requests",
    "quantity",
]

# pytest loads this package in every session, so nothing is imported before it is used.
_MODULES = {
    "Cluster": "lab.cluster",
    "Controller": "lab.controller",
    "Injection": "lab.injection",
    "Lab": "lab.lab",
    "SavedRun": "report.saved",
    "pod_requests": "model.objects",
    "quantity": "model.units",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'unkind' has no attribute {name!r}")
    if name == "faults":
        return import_module("unkind.faults")
    return getattr(import_module(f"unkind.{_MODULES.get(name, 'model.errors')}"), name)
