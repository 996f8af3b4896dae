"""A pod's eviction through the Eviction API, and which PodDisruptionBudget stood in its way."""

import re
import time

from unkind.kube.client import Client
from unkind.model.errors import ApiError, UsageError
from unkind.model.objects import Object, Requirement, Selector, labels_of

_UNCOUNTED = "is still being processed"
_COUNT_TIMEOUT, _PAUSE = 10, 0.05


def evict_pod(client: Client, reference: str, namespace: str, grace_period: int | None) -> None:
    resource, name = client.locate(reference)
    if resource.name != "pods":
        raise UsageError(f"Only a pod can be evicted, not {reference}. Write it as in 'pod/web-0'.")
    client.before_write(resource)
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name},
        "deleteOptions": {"gracePeriodSeconds": grace_period},
    }
    deadline = time.monotonic() + _COUNT_TIMEOUT
    while True:
        try:
            client.connection.request("POST", resource.path(namespace, name, "eviction"), eviction)
            return
        except ApiError as error:
            if "more than one PodDisruptionBudget" in str(error):
                names = ", ".join(_budgets_of(client, client.get(reference, namespace)))
                raise ApiError(error.status, f"{error} They are: {names}.") from None
            if _UNCOUNTED not in str(error):
                raise
            if time.monotonic() > deadline:
                raise ApiError(error.status, f"{error} Is kube-controller-manager running?") from None
        time.sleep(_PAUSE)  # a budget that was just written refuses everything, until its pods have been counted


def refusing_budget(error: ApiError) -> str | None:
    """The budget that has counted its pods, and has none to spare."""
    found = re.search(r"The disruption budget (\S+) ", str(error))
    return found[1] if found and error.status == 429 and _UNCOUNTED not in str(error) else None


def _budgets_of(client: Client, pod: Object) -> list[str]:
    budgets = client.select("poddisruptionbudgets.policy", pod["metadata"]["namespace"], None)
    return [
        budget["metadata"]["name"]
        for budget in budgets
        if "selector" in budget["spec"] and _selector(budget["spec"]["selector"]).matches(labels_of(pod))
    ]


def _selector(given: Object) -> Selector:
    terms = [Requirement(key, frozenset([value]), False) for key, value in given.get("matchLabels", {}).items()]
    for term in given.get("matchExpressions", []):
        values = frozenset(term.get("values", ())) or None
        terms.append(Requirement(term["key"], values, term["operator"] in ("NotIn", "DoesNotExist")))
    return Selector(frozenset(terms))
