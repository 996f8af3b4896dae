"""The test's handle on a controller's admission and conversion webhooks."""

from pathlib import Path

from unkind.faults.fault import Fault
from unkind.kube.manifests import Source
from unkind.lab.injection import Injection
from unkind.model.units import Duration, seconds
from unkind.run.run import Run
from unkind.run.webhook import ServedWebhook


class Webhook:
    """Made by `Controller.webhook`. The controller serves on `port`, with tls.crt and tls.key from `cert_dir`."""

    def __init__(self, run: Run, served: ServedWebhook) -> None:
        self._run, self._served = run, served
        self.port: int = served.port
        self.cert_dir: Path = served.cert_dir

    def register(self, *sources: Source, within: Duration = "30s") -> None:
        """Applies webhook configurations and converting CRDs, pointed here, and waits until the apiserver uses them."""
        self._served.register(sources, seconds(within))

    def inject(self, fault: Fault, name: str | None = None) -> Injection:
        """A TCP fault between the apiserver and the webhook."""
        return Injection(self._run, self._served.target, fault, name)
