"""A kopf operator that validates pods, with a certificate that someone else renews."""

import os
from pathlib import Path

import kopf


@kopf.on.startup()
def serve(settings, **_):
    folder, port = Path(os.environ["UNKIND_WEBHOOK_CERT_DIR"]), int(os.environ["UNKIND_WEBHOOK_PORT"])
    server = kopf.WebhookServer(addr="127.0.0.1", port=port, certfile=folder / "tls.crt", pkeyfile=folder / "tls.key")
    server.file_check_interval = 0.2  # a minute by default, in the releases that look at all
    settings.admission.server = server


@kopf.on.validate("pods")
def unprivileged(spec, **_):
    if spec.get("hostNetwork"):
        raise kopf.AdmissionError("the host's network is not for pods")
