"""The test's handle on a controller's admission and conversion webhooks."""

from collections.abc import Callable
from pathlib import Path

from unkind.faults.fault import Fault
from unkind.faults.target import Target
from unkind.kube.manifests import Source
from unkind.lab.injection import Injection
from unkind.model.errors import UsageError
from unkind.model.units import Duration, seconds
from unkind.run.run import Run
from unkind.run.webhook import ServedWebhook


class Webhook:
    """Made by `Controller.webhook`. The controller serves on `port`, with tls.crt and tls.key from `cert_dir`."""

    def __init__(self, run: Run, target: Target, served: ServedWebhook | None, renew: Callable[[bool], None]) -> None:
        """An installed operator's webhook is served as its manifests say."""
        self._run, self._target, self._served, self._renew = run, target, served, renew

    @property
    def port(self) -> int:
        return self._own().port

    @property
    def cert_dir(self) -> Path:
        return self._own().cert_dir

    def register(self, *sources: Source, within: Duration = "30s") -> None:
        """Applies webhook configurations and converting CRDs, pointed here, and waits until the apiserver uses them."""
        self._own().register(sources, seconds(within))

    def renew_certificate(self, *, keep_ca: bool = False) -> None:
        """Issues a new certificate, from a new CA unless `keep_ca`, and returns once the apiserver trusts that CA.

        Whether the webhook takes up the new files is for the test to check.
        """
        self._run.step(f"renew the certificate{'' if keep_ca else ' and the CA'} of {self._target.name}")
        self._renew(keep_ca)

    def inject(self, fault: Fault, name: str | None = None) -> Injection:
        """A TCP or request fault between the apiserver and the webhook. Its match is about the reviewed request."""
        return Injection(self._run, self._target, fault, name)

    def _own(self) -> ServedWebhook:
        if self._served is None:
            raise UsageError(
                f"{self._target.name} is set up by its manifests. Apply configurations that name its Service."
            )
        return self._served
