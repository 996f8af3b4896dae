"""The report: "now and then a ConfigMap gets two backups". Needs Go."""

from unkind import faults


def back_up_with_a_lost_reply(lab, *flags):
    kube = lab.cluster()
    operator = lab.install("config/default", kube, command=["bin/manager", *flags])
    kube.always("one-backup", "configmaps", selector="backup-of=settings", count={"max": 1})
    with operator.inject(faults.lose_response(verb="create", resource="configmaps")):
        kube.apply("settings.yaml")
        kube.eventually("configmap/settings", ".metadata.labels.backup", equals="done")


def test_buggy(lab):
    with lab.expect_violation("one-backup"):
        back_up_with_a_lost_reply(lab, "--buggy")


def test_fixed(lab):
    back_up_with_a_lost_reply(lab)
