"""Tells a pod's owner what the scheduler made of it."""

import logging

from ..runtime.client import Client, ClientError, ignoring
from ..runtime.objects import EVENTS, PODS, Object, key_of, timestamp, uid_of

log = logging.getLogger(__name__)


def report_unschedulable(client: Client, pod: Object, message: str) -> None:
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    if any(condition.items() <= known.items() for known in pod.get("status", {}).get("conditions", [])):
        return
    patch = {
        # The version keeps this off a pod that has been bound meanwhile.
        "metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]},
        "status": {"conditions": [condition | {"lastTransitionTime": timestamp()}]},
    }
    with ignoring(404):
        client.patch(PODS, key_of(pod), patch, "status", strategic=True)


def report_scheduled(client: Client, pod: Object) -> None:
    """Post the pod's Scheduled event, unless it has one. A failure costs only the event."""
    key, now = key_of(pod), timestamp()
    subject = {"apiVersion": "v1", "kind": "Pod", "uid": uid_of(pod), **key._asdict()}
    event = {
        "metadata": {"namespace": key.namespace, "name": f"scheduled.{uid_of(pod)}"},
        "involvedObject": subject,
        "source": {"component": pod["spec"]["schedulerName"]},
        "type": "Normal",
        "reason": "Scheduled",
        "message": f"Assigned {key} to {pod['spec']['nodeName']}",
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        with ignoring(409):
            client.create(EVENTS, event)
    except ClientError as error:
        log.warning("no Scheduled event for %s: %s", key, error)
