"""What one run with no fault showed."""

from dataclasses import dataclass, field

from unkind.checks.quiet import requests_since
from unkind.explore.intents import Intents, Revisit
from unkind.explore.moments import Moments
from unkind.explore.state import Place, end_state, workload_changes
from unkind.explore.surroundings import Surroundings
from unkind.explore.traffic import Source, Stream, Traffic, Write
from unkind.model.events import ClusterEvent, Request, Step
from unkind.model.history import History

REST, END, RESTLESS = "rest", "end", "restless"  # marks, as is each verdict
REALLY_QUIET = 3.0  # seconds; Kubernetes' own controllers and Kueue batch their work by the second
IDLE_SPAN = 0.5


@dataclass(kw_only=True)
class Observation:
    places: dict[str, Place] = field(default_factory=dict)
    writes: list[Write] = field(default_factory=list)
    streams: list[Stream] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    revisits: list[Revisit] = field(default_factory=list)
    leaders: list[str] = field(default_factory=list)
    clusters: list[str] = field(default_factory=list)
    surroundings: Surroundings = field(default_factory=Surroundings)
    moves: int = 0
    moves_like_the_last: list[int] = field(default_factory=list)
    has_set_up: bool = False
    has_bare_pods: bool = False  # that the test made itself, and nobody would replace
    is_restless: bool = False
    idle_requests: int = 0
    longest_reaction: float = 0.0


def observe(history: History, surroundings: Surroundings) -> Observation:
    """Of a run that came to rest."""
    marks = {step.mark: step for step in history.of(Step)}
    history = history.before(marks[END])
    traffic, intents, moments = Traffic(history, surroundings.operators), Intents(history), Moments(history)
    made = {(r.cluster, r.revision) for r in history.of(Request) if r.committed}
    pods = (c for c in workload_changes(history) if (c.resource, c.action) == ("pods", "ADDED"))
    return Observation(
        places=end_state(history),
        writes=list(traffic.writes()),
        streams=traffic.streams(),
        sources=traffic.sources(),
        revisits=intents.revisits(),
        leaders=traffic.leaders(),
        clusters=[event.cluster for event in history.of(ClusterEvent)],
        surroundings=surroundings,
        moves=len(moments.moves),
        moves_like_the_last=intents.moves_like_the_last(),
        has_set_up=moments.start >= 0,
        has_bare_pods=any(
            (c.cluster, c.revision) not in made and not c.object["metadata"].get("ownerReferences") for c in pods
        ),
        is_restless=RESTLESS in marks,
        idle_requests=idle_requests(history),
        longest_reaction=traffic.longest_reaction(),
    )


def idle_requests(history: History) -> int:
    """Those that were sent at the end, while nothing changed."""
    rest = next(step for step in history.of(Step) if step.mark == REST)
    return len(requests_since(history.before(rest), rest.time - IDLE_SPAN))
