"""A resource's changes by object, kept beside the history so that no check reads all of it again."""

from weakref import WeakKeyDictionary

from unkind.model.events import Change
from unkind.model.history import History

Lives = dict[str, dict[str, list[Change]]]  # by name, and then by namespace
_indexes: WeakKeyDictionary[History, dict[tuple[str, str], tuple[int, Lives]]] = WeakKeyDictionary()


def lives(history: History, cluster: str, resource: str, name: str | None) -> list[list[Change]]:
    """The changes of each object of that name, or of any name."""
    indexes = _indexes.setdefault(history, {})
    count, by_name = indexes.get((cluster, resource), (0, {}))
    news = history.changes(cluster, resource)[count:]
    for change in news:
        by_name.setdefault(change.name, {}).setdefault(change.namespace, []).append(change)
    indexes[cluster, resource] = (count + len(news), by_name)
    named = [by_name.get(name, {})] if name else by_name.values()
    return [life for by_namespace in named for life in by_namespace.values()]
