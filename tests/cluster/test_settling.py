"""A verdict waits for what a fault has delayed, and a controller that is still trying has not settled."""

import pytest
from support import configmap, script

from unkind import faults

ANSWERS = """
watch = api.watch()
while watch.next() != ("ADDED", "question"):
    pass
api.create("answer")
time.sleep(600)
"""
SLOW = {
    "request": faults.delay_request("1.5s", verb="create"),
    "watch": faults.delay_watch("1.5s"),
    "latency": faults.latency("1.5s"),
    "bandwidth": faults.bandwidth(20),
    "timed-hold": faults.hold_watch(for_="1.5s"),
}


def asked_under(lab, fault):
    kube = lab.cluster()
    operator = lab.controller(script(ANSWERS), kube)
    operator.wait_for_request(verb="watch")
    injection = operator.inject(fault)
    kube.apply(configmap("question", ballast="x" * 30_000))
    return kube, injection


@pytest.mark.parametrize("fault", SLOW)
def test_settle_waits_for_what_is_delayed(judged, fault):
    def test(lab):
        kube, _ = asked_under(lab, SLOW[fault])
        lab.settle(quiet="500ms")
        kube.get("cm/answer")

    assert judged(test).message == ""


@pytest.mark.parametrize("fault", SLOW)
def test_the_end_of_a_test_waits_for_what_is_delayed(judged, fault):
    def test(lab):
        kube, injection = asked_under(lab, SLOW[fault])
        kube.always("no-answer", "cm/answer", exists=False)
        injection.wait()

    assert "Check 'no-answer' was violated" in judged(test).message


def test_the_end_of_a_test_waits_for_what_a_healing_let_go(judged):
    def test(lab):
        kube, injection = asked_under(lab, faults.hold_watch())
        kube.always("no-answer", "cm/answer", exists=False)
        with lab.expect_violation("no-answer"), injection:
            injection.wait()

    assert judged(test).message == ""


def test_a_delay_that_outlasts_the_test_leaves_its_checks_in_doubt(judged):
    def test(lab):
        kube, injection = asked_under(lab, faults.delay_watch("1h"))
        kube.always("no-answer", "cm/answer", exists=False)
        injection.wait()

    outcome = judged(test)
    assert outcome.verdict == "inconclusive"
    assert "'delay-watch' delays the event ADDED configmaps/question" in outcome.message


def test_a_controller_that_polls_settles_under_latency(judged):
    def test(lab):
        operator = lab.controller(script("while True: api.revision()"), lab.cluster())
        operator.wait_for_request()
        with operator.inject(faults.latency("700ms")):
            lab.settle(quiet="500ms")

    assert judged(test).message == ""


def test_a_loop_of_refused_writes_is_not_settled(judged):
    code = """
while True:
    api.request("PUT", CONFIGMAPS + "/a", {"metadata": {"name": "a", "resourceVersion": "1"}})
    time.sleep(0.4)
"""

    def test(lab):
        kube = lab.cluster()
        kube.apply(configmap("a"))
        operator = lab.controller(script(code), kube)
        assert lab._run.judge.wait(lambda: len(operator.requests()) >= 3, 60)
        lab.settle(quiet="100ms", within="1s")

    outcome = judged(test)
    assert (outcome.verdict, "which got 409" in outcome.message) == ("fail", True)


@pytest.mark.parametrize(
    ("code", "options", "complaint"),
    [
        ("", {"start": False}, "was never started"),
        ("api.revision()", {"service_account": "default", "on_exit": "ignore"}, "list configmaps got 403"),
        ("api.request('GET', '/apis/no.such/v1/things')", {}, "list things.no.such got 404"),
        ("api.request('GET', '/version')", {}, "asked for /version and for no object"),
    ],
)
def test_a_controller_that_did_nothing_proves_nothing(judged, code, options, complaint):
    def test(lab, **more):
        operator = lab.controller(script(code), lab.cluster(), **options, **more)
        if code:
            operator.wait_for_exit()

    outcome = judged(test)
    assert (outcome.verdict, complaint in outcome.message) == ("inconclusive", True), outcome.message
    assert judged(lambda lab: test(lab, allow_idle=True)).message == ""
