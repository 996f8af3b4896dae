"""The three ways in which one type of object points at another. An edge runs from the source to the target."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from unkind_controllers.topology.model import Key, Object


@dataclass(frozen=True)
class BySelector:
    """`selector` gives a source's LabelSelector, or None to select nothing. It applies in the source's namespace."""

    source: str
    target: str
    selector: Callable[[Object], Object | None]


@dataclass(frozen=True)
class ByReference:
    """`references` gives the keys that a source names, in any cluster and namespace; all are of the target type."""

    source: str
    target: str
    references: Callable[[Key, Object], Iterable[Key]]


@dataclass(frozen=True)
class ByOwner:
    """The target's ownerReferences name the source, whose type is the owner's kind."""

    source: str
    target: str
    namespaced_owner: bool = True


Relation = BySelector | ByReference | ByOwner


def refuse_cycles(relations: Sequence[Relation]) -> None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for relation in relations:
        sorter.add(relation.target, relation.source)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise ValueError(
            f"The types form a cycle ({cycle}), so updates would travel for ever. Drop a relation."
        ) from None
