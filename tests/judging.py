"""Small histories made by hand, and checks on them."""

from unkind.checks.check import Check
from unkind.checks.conditions import condition
from unkind.checks.replay import Query
from unkind.model.events import Change, Recording
from unkind.model.history import History


def recording(resource, gap=""):
    return Recording(cluster="c", resource=resource, names=[resource], namespaced=True, revision=0, gap=gap)


def change(resource, action, name, revision=0, listed=False, **fields):
    obj = {"metadata": {"name": name, "labels": {"name": name}}, **fields}
    where = {"cluster": "c", "resource": resource, "namespace": "default", "name": name, "uid": name}
    return Change(**where, action=action, revision=revision, listed=listed, load=lambda seq: obj)


def history_of(*events):
    history = History()
    for event in events:
        history.add(event)
    return history


def check(history, mode, what, test=None, start=0, selector=None, **expected):
    query = Query.of("c", what, None, selector)
    return Check("it", mode, history, query, condition(query, test, expected), start)


def verdict(*args, **kwargs):
    judge = check(*args, **kwargs)
    judge.advance()
    return judge.conclude().verdict
