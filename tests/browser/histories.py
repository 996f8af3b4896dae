"""Made-up runs, written through the real journal, for the page's tests and its benchmark."""

import itertools

from unkind.model import events
from unkind.report import page
from unkind.system.journal import Journal, read_history


class Recorded:
    """Each event comes a tenth of a second after the one before."""

    def __init__(self, folder, name="a run"):
        self.folder, self.logs = folder, folder / "logs"
        self.logs.mkdir()
        self.history = folder / "history.jsonl"
        self._journal = Journal(self.history, {"name": name, "unkind": "0.1.0", "command": f"pytest {name}"})
        self._journal.now = lambda: len(self._journal.history.events) / 10
        self._revisions = itertools.count(1)
        self.add(events.ClusterEvent(cluster="main", backend="local", kubernetes="1.34.3", nodes="simulated"))

    def add(self, event, payload=None):
        self._journal.add(event, payload)
        return event

    def change(self, resource, name, status, action="MODIFIED", listed=False):
        place = {"cluster": "main", "resource": resource, "namespace": "default", "name": name}
        change = events.Change(**place, action=action, uid=name, revision=next(self._revisions), listed=listed)
        spec = {"containers": [{"name": f"app-{n}", "image": "app:1", "args": ["--flag"] * 20} for n in range(5)]}
        return self.add(change, {"metadata": {"name": name, "namespace": "default"}, "spec": spec, "status": status})

    def request(self, controller, verb, resource, name="", revision=0, body=None):
        path = f"/api/v1/namespaces/default/{resource}" + ("?watch=true" if verb == "watch" else f"/{name}")
        place = {"cluster": "main", "resource": resource, "subresource": "", "namespace": "default", "name": name}
        answer = {"status": 200, "upstream_status": 200, "revision": revision, "started": self._journal.now() - 0.01}
        return self.add(events.Request(controller=controller, verb=verb, path=path, **place, **answer), body)

    def deliver(self, watch, change):
        told = {key: getattr(change, key) for key in ("action", "namespace", "name", "revision")}
        return self.add(events.Delivery(watch=watch.seq, **told))

    def log(self, controller, line):
        with (self.logs / f"{controller}.log").open("a") as file:
            file.write(f"{self._journal.now():9.3f} {line}\n")

    def fail(self, change, check="one-pod", message="found 2"):
        self.add(events.CheckEvent(name=check, verdict="fail", message=message, change=change.seq))
        self.add(events.Outcome(verdict="fail", message=message))

    def report(self):
        self._journal.close()
        path = self.folder / "report.html"
        path.write_text(page.render(read_history(self.history), self.logs), encoding="utf-8")
        return path


def stale_job(folder, word=""):
    """A controller makes a second pod, since it has not been shown that its Job is done. `word` goes everywhere."""
    run = Recorded(folder, f"a run{word}")
    controller, fault = "jobs" + word.replace("/", ""), {"name": f"hold{word}", "target": "jobs"}
    run.change("nodes", "idle", {}, "ADDED", listed=True)
    run.add(events.Step(text=f"create job/once{word}"))
    run.add(events.ProcessEvent(controller=controller, state="started", detail=word))
    watch = run.request(controller, "watch", "jobs")
    run.deliver(watch, run.change("jobs", f"once{word}", {f"phase{word}": f"Active{word}"}, "ADDED"))
    run.request("bystander", "get", "nodes", "idle")
    for number in range(20):
        run.log(controller, f"early line {number}")
    run.add(events.FaultEvent(**fault, state="injected", detail=f"hold-watch{word}"))
    run.add(events.FaultEvent(name="dud", target="jobs", state="injected", detail="drop-request"))
    done = run.change("jobs", f"once{word}", {f"phase{word}": f"Complete{word}"})
    run.add(events.FaultEvent(**fault, state="fired", detail=word))
    run.log(controller, f"no pod is active{word}")
    run.request(controller, "create", "pods", f"second{word}", done.revision + 1, {"note": word})
    second = run.change("pods", f"second{word}", {"phase": f"Pending{word}"}, "ADDED")
    run.add(events.FaultEvent(**fault, state="healed", detail=""))
    run.deliver(watch, done)
    run.fail(second, f"one-pod{word}", f"found 2{word}")
    return run


def long_run(folder, size):
    """Three events and a log line a round, over 2,000 pods; every write is late."""
    run = Recorded(folder)
    watch = run.request("busy", "watch", "pods")
    for number in range(size // 3):
        change = run.change("pods", f"pod-{number % 2000}", {"round": number})
        run.request("busy", "patch", "pods", change.name, body={"round": number})
        run.log("busy", f"round {number}")
        run.deliver(watch, change)
    run.fail(change)
    return run
