"""What `make explore` explores, and what each subject is known to have."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Subject:
    name: str
    source: str
    symptom: str = ""  # a pattern; without one, the subject is to have no finding
    fault: str = ""  # a pattern for the finding's plan
    planted: str = ""
    has_other_bugs: bool = False  # released software is only to be free of the known one

    @property
    def is_buggy(self):
        return bool(self.symptom) and not self.has_other_bugs

    def agrees_with(self, findings):
        known = [
            each
            for each in findings
            if re.search(self.symptom, each["symptom"]) and re.search(self.fault, each["plan"])
        ]
        return any(each["reproduced"] >= 0.9 * each["runs"] for each in known) if self.is_buggy else not known


ONE = r"^[^+]*{}[^+]*$".format  # a plan of that fault alone
A_WRITE_FAILS = ONE("(crash-after|fail-request|lose-response) .*verb=(create|update|delete)")
PLANTED = {
    "issuer": {
        "generated-name": ("one-secret-a-request|extra secrets", ONE("(crash-after|lose-response) .*verb=create")),
        "status-first": ("both-have-a-secret", A_WRITE_FAILS),
        "late-owner": ("secret-goes-with-its-request|ownerReferences", A_WRITE_FAILS),
        "forgotten-retry": ("is-issued", r"verb=create .*\+ .*crash-after on verb=update"),
    },
    "volumes": {
        "release-first": ("key-goes", A_WRITE_FAILS),
        "stuck-finalizer": ("volume-goes", A_WRITE_FAILS),
        "drop-conflict": ("key-is-made|volume-goes", ONE("fail-request status=409")),
        "old-view": ("(missing|too many) secrets", r"stale-list .*\+ .*crash-after"),
    },
    "mirror": {
        "missed-delete": ("copy-goes", ONE("hold-watch expire=True")),
        "exit-on-500": ("mirror-stays-up", ONE("fail-request status=500")),
        "no-rewatch": ("watches-", ONE("fail-request status=429 .*verb=watch")),
        "hot-loop": ("settle", ONE("fail-request status=409")),
        "same-edition": ("namesake-is-copied", ONE("hold-watch expire=True .*from move 4 through 5")),
        "gives-up": ("is-copied|copy-", ONE("kube-apiserver: kill")),
    },
    "pool": {
        "stale-own-write": (
            "never-overfull",
            r"^(pool: lose-response .*\+ )?pool: hold-watch on resource=secrets[^+]*$",
        ),
        "unsynced-cache": ("never-overfull", r"crash-after .*\+ .*hold-request on verb=list resource=secrets"),
    },
    "launcher": {
        "trusts-the-error": ("extra secrets", r"lose-response .*\+ .*hold-watch on resource=secrets"),
        "short-memory": ("extra secrets", r"hold-watch on resource=secrets .*\+ .*hold-watch on resource=configmaps"),
    },
    "leader": {"unfenced": ("extra secrets", ONE("late-write .*verb=create"))},
    "rotator": {
        "round-first": ("skipped replacement of secrets", A_WRITE_FAILS),
        "reports-once": (r"stale \.status\.phase", A_WRITE_FAILS),
    },
    "defaulter": {"counts-on-the-webhook": ("defaulter-stays-up", ONE("defaulter/webhook: "))},
    "keeper": {"never-looks-back": ("missing pods", ONE("node/node-1: kill"))},
}


def subjects():
    for operator, bugs in PLANTED.items():
        scenario = f"planted/{operator}.scenario.yaml"
        yield from (Subject(f"{operator}-{bug}", scenario, *finding, planted=bug) for bug, finding in bugs.items())
        yield Subject(f"{operator}-correct", scenario)
    slow_list = r"crash-after .*\+ .*hold-request on verb=list resource=pods"
    yield Subject("scheduler-no-cache-wait", "test_reference.py::test_scheduler_with_no_cache_wait", ".", slow_list)
    for name in ("scheduler", "gate", "resize", "dispatcher", "topology"):
        yield Subject(f"{name}-correct", f"test_reference.py::test_{name}")
    throttled = "is-handled", ONE("status=429 .*verb=watch")
    yield Subject("kopf-plain-429", "test_kopf.py::test_kopf_1_42_1", *throttled)
    yield Subject("kopf-1.42.2", "test_kopf.py::test_kopf_1_42_2", *throttled, has_other_bugs=True)
    yield Subject(
        "job-duplicate-pod",
        "test_kubernetes.py::test_job_on_1_32_3",
        "one-pod-per-job",
        ONE("hold-watch on resource=jobs"),
    )
    hidden = ONE("hold-watch expire=True on resource=deployments.apps .*through")
    yield Subject("gc-after-relist", "redeploy.scenario.yaml", "extra (pods|replicasets)", hidden)
    two_heads = r"(lose-response .*\+ .*hold-watch|late-write)"
    yield Subject("kuberay-two-heads", "test_operators.py::test_kuberay_1_5_0", "pods|is-ready", two_heads)
