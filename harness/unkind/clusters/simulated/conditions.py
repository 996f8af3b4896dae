"""The conditions that a kubelet keeps in a pod's status. Free of I/O."""

from unkind.model.objects import Object

Doubt = tuple[str | None, str | None]  # the reason and the message of a condition that does not hold


def condition(kind: str, doubt: Doubt | None, since: str) -> Object:
    reason, message = doubt or (None, None)
    return {"type": kind, "status": str(not doubt), "reason": reason, "message": message, "lastTransitionTime": since}


def unready(containers: list[str]) -> Doubt | None:
    return ("ContainersNotReady", f"containers with unready status: [{' '.join(containers)}]") if containers else None


def finished(phase: str) -> Doubt:
    return "PodCompleted" if phase == "Succeeded" else "PodFailed", None


def uninitialized(containers: list[str]) -> Doubt | None:
    message = f"containers with incomplete status: [{' '.join(containers)}]"
    return ("ContainersNotInitialized", message) if containers else None


def closed_gates(pod: Object) -> Doubt | None:
    states = {each["type"]: each["status"] for each in pod["status"].get("conditions") or []}
    complaints = [
        f'the status of pod readiness gate "{gate}" is not "True", but {states[gate]}'
        if gate in states
        else f'corresponding condition of pod readiness gate "{gate}" does not exist.'
        for gate in (each["conditionType"] for each in pod["spec"].get("readinessGates", []))
        if states.get(gate) != "True"
    ]
    return ("ReadinessGatesNotReady", ", ".join(complaints)) if complaints else None
