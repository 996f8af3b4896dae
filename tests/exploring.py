"""Made-up observations, for the explorer's unit tests."""

from unkind.explore.baseline import Baseline
from unkind.explore.observation import Observation
from unkind.explore.state import Place
from unkind.explore.subject import Subject

PODS = "main pods default"
SCENARIO = """\
apiVersion: unkind/v1
kind: Scenario
controllers: {op: {command: [sleep, 9], webhook: true}}
steps:
  - start: op
"""


def place(name=PODS, /, *, objects, **more):
    return {name: Place(**{"created": len(objects), "births": [1] * len(objects), **more}, objects=objects)}


def pods(**objects):
    return place(objects=objects)


def baseline_of(*states, ignored=(), **more):
    return Baseline.of([Observation(places=state, **more) for state in states], list(ignored))


def subject_in(folder):
    (folder / "it.yaml").write_text(SCENARIO)
    return Subject.named(str(folder / "it.yaml"))
