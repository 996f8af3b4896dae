"""Request faults on the calls to a webhook, and the renewal of its certificate."""

import base64
import copy
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from shipped import COMMAND, manifests, obj
from support import configmap
from webhooks import CONFIGURATION, GADGETS, gadget

from unkind import ApiError, UsageError, faults
from unkind.checks.audit import firings
from unkind.run.callouts import await_use
from unkind.scenario.scenario import Scenario
from unkind.system.background import poll
from unkind.system.certificates import Authority

REVIEWER = [sys.executable, str(Path(__file__).with_name("clients") / "reviewer.py")]
CHECKED = {"checked": "yes"}
UNTRUSTED = "certificate signed by unknown authority"


def configuration(**changes):
    changed = copy.deepcopy(CONFIGURATION)
    changed["webhooks"][0] |= {"timeoutSeconds": 30, "objectSelector": {"matchLabels": CHECKED}, **changes}
    changed["webhooks"][0]["rules"][0]["operations"] = ["*"]
    return changed


def serve(lab, kube, *sources, arguments=(), **options):
    operator = lab.controller([*REVIEWER, *arguments], kube, name="op", start=False, allow_idle=True)
    webhook = operator.webhook(**options)
    operator.start()
    webhook.register(*sources)
    return operator, webhook


def make(kube, name, **labels):
    return kube.create(configmap(name, CHECKED | labels))


def await_log(operator, text, times=1):
    poll(lambda: operator.log.count(text) >= times, 30, lambda: operator.log)


def reload(operator):
    await_log(operator, "ready")
    before = operator.log.count("loaded")
    os.kill(operator.pid, signal.SIGHUP)
    await_log(operator, "loaded", before + 1)


def refused(reason="failed calling webhook"):
    return pytest.raises(ApiError, match=reason)


def test_each_request_fault_strikes_the_call_that_it_matches(lab, kube):
    operator, webhook = serve(lab, kube, configuration())
    make(kube, "opens-a-connection")
    with webhook.inject(faults.fail_request(503, verb="create", resource="cm", selector="tier=a", nth=2)) as failing:
        make(kube, "first", tier="a")
        make(kube, "other", tier="b")
        kube.patch("cm/first", {"data": {"an": "update"}})
        with refused("denied the request"):
            make(kube, "bad")
        with refused("failed calling webhook.*unable to handle"):
            make(kube, "failed", tier="a")
        make(kube, "third", tier="a")
    assert failing.fired == 1

    with ThreadPoolExecutor(1) as pool, webhook.inject(faults.hold_request(body='"tier":"slow"')) as held:
        dropped = pool.submit(make, kube, "dropped", tier="slow")
        held.wait()
        make(kube, "overtakes")
        held.drop()
        with refused():
            dropped.result()
        released = pool.submit(make, kube, "released", tier="slow")
        held.wait(times=2)
        operator.restart()
        await_log(operator, "ready", 2)
        assert not released.done()
        held.release()
        released.result()

    with webhook.inject(faults.lose_response(verb="delete", name="first")), refused():
        kube.delete("cm/first")
    pid = operator.pid
    with webhook.inject(faults.crash_after(name="fatal")) as crash, refused():
        make(kube, "fatal")
    assert crash.fired and operator.pid not in (None, pid)
    await_log(operator, "ready", 3)

    with ThreadPoolExecutor(1) as pool, webhook.inject(faults.delay_request("1s", name="late")) as delay:
        pool.submit(make, kube, "late")
        delay.wait()
        lab._run.settling.settle(0.3, 30)  # which does not wait for the webhook to ask for objects
        assert kube.get("cm/late")
    await_log(operator, "asked late")
    asked = [line.split()[1] for line in operator.log.splitlines() if line.startswith("asked")]
    assert (asked.count("first"), "fatal" in asked, {"failed", "dropped"} & set(asked)) == (3, True, set())
    assert operator.requests() == []


def test_a_conversion_is_matched_by_its_objects(lab, kube):
    _, webhook = serve(lab, kube, GADGETS)
    with webhook.inject(faults.fail_request(resource="gadget", name="struck", path="^/convert")):
        kube.create(gadget("spared", "v2"))
        with refused("conversion webhook .*injected by the fault"):
            kube.create(gadget("struck", "v2"))


def test_a_fault_that_never_fired_says_what_the_webhook_was_asked(judged):
    def test(lab):
        kube = lab.cluster()
        _, webhook = serve(lab, kube, configuration(timeoutSeconds=1, failurePolicy="Ignore"))
        with webhook.inject(faults.hold_request(name="unchecked")):
            make(kube, "unchecked")  # the apiserver gives up, and goes on without the webhook
        with webhook.inject(faults.fail_request(verb="create", name="dry")):
            make(kube, "real")
            path = "/api/v1/namespaces/default/configmaps?dryRun=All"
            lab._run.clusters[kube.name].client.connection.request("POST", path, configmap("dry", CHECKED))

    outcome = judged(test)
    assert outcome.verdict == "inconclusive"
    assert "asked about: create configmaps (1x), create configmaps as a dry run (1x)." in outcome.message
    assert "hold-request" not in outcome.message


def test_a_stale_certificate_fails_with_a_fault_as_it_does_without(lab, kube, tmp_path):
    folder = tmp_path / "certificates"
    operator, webhook = serve(lab, kube, configuration(), GADGETS, cert_dir=folder)
    files, first = (folder / "..data").resolve(), (folder / "tls.crt").read_bytes()
    webhook.renew_certificate(keep_ca=True)
    assert (folder / "tls.crt").read_bytes() != first and not files.exists()
    with webhook.inject(faults.delay_request(0)):  # with the key that is no longer in the folder
        make(kube, "same-ca")
        webhook.renew_certificate()
        with refused(UNTRUSTED):
            make(kube, "read")
    with refused(UNTRUSTED):
        make(kube, "unread")
    with refused(UNTRUSTED):
        kube.create(gadget("g", "v2"))
    reload(operator)
    with webhook.inject(faults.delay_request(0)):
        make(kube, "renewed")
    kube.create(gadget("g", "v2"))


def test_a_renewal_returns_although_the_webhook_now_refuses_everything(lab, kube):
    everything = configuration(objectSelector={})
    everything["webhooks"][0]["rules"][0]["resources"] = ["namespaces/status"]
    _, webhook = serve(lab, kube, everything, {**everything, "kind": "MutatingWebhookConfiguration"})
    webhook.renew_certificate()
    with refused(UNTRUSTED):
        kube.patch("namespace/default", {"metadata": {"labels": CHECKED}}, subresource="status")


def test_a_call_that_cannot_be_read_is_an_error_and_never_slips_by(judged, tmp_path):
    def test(lab):
        kube, own = lab.cluster(), Authority()
        own.server("127.0.0.1").save(tmp_path)
        operator = lab.controller([*REVIEWER, str(tmp_path)], kube, name="op", start=False, allow_idle=True)
        webhook = operator.webhook()
        webhook.inject(faults.fail_request())
        operator.start()
        webhook.register(configuration())
        with pytest.raises(UsageError, match=r"cannot find the key .* \$UNKIND_WEBHOOK_CERT_DIR"):
            webhook.inject(faults.hold_request())
        with refused(UNTRUSTED):
            make(kube, "untrusted")
        [hook] = kube.get("validatingwebhookconfiguration/deny")["webhooks"]
        hook["clientConfig"]["caBundle"] = base64.b64encode(own.certificate).decode()
        await_use(lab._run.clusters[kube.name].client, kube.apply({**CONFIGURATION, "webhooks": [hook]}))
        reached.append(True)
        make(kube, "trusted")

    reached = []
    outcome = judged(test)
    assert (reached, outcome.verdict) == ([True], "error")
    assert "cannot find the key" in outcome.message


def test_an_installed_operator_takes_request_faults_and_a_new_certificate(lab, kube):
    def greet(name):
        kube.create(configmap(name, {"greet": "me"}))

    operator = lab.install(manifests(replicas=2), kube, command=COMMAND, namespace="system", start=False)
    webhook = operator.webhook()
    with webhook.inject(faults.fail_request(resource="configmaps", nth=2)):
        operator.start()
        greet("first")
        with refused("injected by the fault"):
            greet("second")
    with webhook.inject(faults.crash_after()), refused():
        greet("fatal")
    operator.wait_for_ready()
    assert sorted(replica.log.count("starting") for replica in operator.replicas) == [1, 2]

    when = {"verb": "create", "name": "to-trigger"}
    with webhook.inject(faults.fail_request(when=when)) as dormant:
        greet("trigger")
        kube.eventually("cm/to-trigger")
        with refused("injected by the fault"):
            greet("struck")
    assert dormant.fired == 1

    old = kube.get("secret/tls", namespace="system")["data"]
    webhook.renew_certificate(keep_ca=True)
    new = kube.get("secret/tls", namespace="system")["data"]
    assert [new[file] == old[file] for file in ("ca.crt", "tls.crt", "tls.key")] == [True, False, False]
    with webhook.inject(faults.delay_request(0)):  # with the key that has left the Secret
        greet("same-ca")
        webhook.renew_certificate()
        with refused(UNTRUSTED):
            greet("stale")
    operator.restart()
    operator.wait_for_ready()
    greet("renewed")


def test_an_operator_with_its_own_certificate_is_read_but_not_renewed(lab, kube):
    authority = Authority()
    pair = authority.server("greeter.system.svc")

    def edit(each):
        if each["kind"] == "ValidatingWebhookConfiguration":
            each["metadata"]["annotations"] = {}
            each["webhooks"][0]["clientConfig"]["caBundle"] = base64.b64encode(authority.certificate).decode()
        elif each["kind"] == "Deployment":
            each["spec"]["template"]["spec"]["volumes"][1] = {"name": "tls", "configMap": {"name": "tls"}}
        elif each["kind"] == "Certificate":
            return obj(
                "v1", "ConfigMap", "tls", data={"tls.crt": pair.certificate.decode(), "tls.key": pair.key.decode()}
            )
        return each

    webhook = lab.install(manifests(), kube, command=COMMAND, namespace="system", edit=edit).webhook()
    with webhook.inject(faults.fail_request()), refused("injected by the fault"):
        kube.create(configmap("a", {"greet": "me"}))
    with pytest.raises(UsageError, match=r"did not issue the certificate of 'operator'.* makes its own"):
        webhook.renew_certificate()


def test_a_scenario_strikes_a_call_and_renews_the_certificate(lab):
    steps = [
        {"start": "op"},
        {"register": {"controller": "op", "from": configuration()}},
        {"inject": {"fault": "delay-request", "delay": "1ms", "target": "op/webhook", "match": {"verb": "create"}}},
        {"renewCertificate": {"controller": "op", "keepCa": True}},
        {"apply": configmap("before", CHECKED)},
        {"await": "delay-request"},
        {"renewCertificate": "op"},
        {"apply": configmap("after", CHECKED)},
    ]
    controllers = {"op": {"command": REVIEWER, "webhook": True}}
    document = {"apiVersion": "unkind/v1", "kind": "Scenario", "controllers": controllers, "steps": steps}
    with refused(UNTRUSTED):
        Scenario(Path("it.scenario.yaml"), document).play(lab._run)
    assert firings(lab._run.history) == {"delay-request": 1}
