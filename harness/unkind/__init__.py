"""Chaos and end-to-end tests for Kubernetes controllers. The names here are the whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unkind import faults
    from unkind.faults.fault import Fault
    from unkind.lab.cluster import Cluster
    from unkind.lab.component import Component
    from unkind.lab.controller import Controller
    from unkind.lab.injection import Injection
    from unkind.lab.lab import Lab
    from unkind.lab.link import Link
    from unkind.lab.operator import Operator
    from unkind.lab.webhook import Webhook
    from unkind.model.errors import ApiError, HarnessError, Inconclusive, UnkindError, UsageError, Violation
    from unkind.model.events import Change, Request
    from unkind.model.objects import pod_requests
    from unkind.model.units import quantity
    from unkind.report.saved import SavedRun

__all__ = [
    "ApiError",
    "Change",
    "Cluster",
    "Component",
    "Controller",
    "Fault",
    "HarnessError",
    "Inconclusive",
    "Injection",
    "Lab",
    "Link",
    "Operator",
    "Request",
    "SavedRun",
    "UnkindError",
    "UsageError",
    "Violation",
    "Webhook",
    "faults",
    "pod_requests",
    "quantity",
]

# pytest loads this package in every session, so nothing is imported before it is used.
_MODULES = {
    **{
        name: f"lab.{name.lower()}"
        for name in ("Cluster", "Component", "Controller", "Injection", "Lab", "Link", "Operator", "Webhook")
    },
    "Change": "model.events",
    "Fault": "faults.fault",
    "Request": "model.events",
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
