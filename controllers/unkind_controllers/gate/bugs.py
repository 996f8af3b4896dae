"""A wrong answer to one question: which pods must go once the gate is open?"""

from collections.abc import Iterable

from ..runtime.objects import Object
from .controller import FindStranded


def _leave_it_to_the_rollout(workload: Object, pods: Iterable[Object]) -> list[Object]:
    """wave-k8s/wave #192: a new template frees a Deployment, but not an OrderedReady StatefulSet."""
    return []


BUGS: dict[str, FindStranded] = {"trust-rollout": _leave_it_to_the_rollout}
