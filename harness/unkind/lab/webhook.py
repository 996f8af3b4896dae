"""A controller's admission webhook, which the apiserver reaches through Toxiproxy."""

import base64
import copy
import secrets
import tempfile
import time
from pathlib import Path

from unkind.kube.manifests import Source, read_manifests
from unkind.lab.effects import TcpEffect
from unkind.lab.injection import Injection, checked
from unkind.lab.link import open_tcp_link
from unkind.lab.run import Run
from unkind.lab.site import Site
from unkind.model.errors import ApiError, Inconclusive, UsageError
from unkind.model.fault import Fault, Level
from unkind.model.objects import Object
from unkind.model.units import Duration, seconds
from unkind.proxy.route import Route
from unkind.proxy.tap import Tap
from unkind.system.background import Tasks, poll
from unkind.system.ports import LOOPBACK, Port, is_listening

_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


class Webhook:
    """Made by `Controller.webhook`. The controller serves on `port`, with tls.crt and tls.key from `cert_dir`."""

    def __init__(
        self, run: Run, site: Site, controller: str, route: Route, port: int | None, cert_dir: Path | None
    ) -> None:
        self._run, self._site, self._controller, self._route = run, site, controller, route
        if not site.plane.is_ours:
            raise UsageError("An existing cluster may not reach a webhook on this machine. Use local or kind.")
        if port is None:
            reserved = Port()
            run.cleanup.callback(reserved.release)
            port = reserved.number
        elif is_listening(LOOPBACK, port):
            raise UsageError(f"Something already listens on port {port}. Stop it, or let unkind choose the port.")
        self.port: int = port
        self.cert_dir: Path = cert_dir or Path(tempfile.mkdtemp(prefix="webhook-", dir=run.private))
        self._issue_certificate()
        # To answer the apiserver is work too, though the API does not show it.
        self._tap = Tap(
            port, Tasks(run.journal.fail), run.calm.delays, lambda: run.expected_to_work.discard(controller)
        )
        address = run.background.run(self._tap.start())
        run.cleanup.callback(lambda: run.background.run(self._tap.close()))
        self._tcp = open_tcp_link(run, address, site.plane.webhook_host)

    def register(self, *sources: Source, within: Duration = "30s") -> None:
        """Applies webhook configurations, pointed at this webhook, and waits until the apiserver uses them."""
        objects = [obj for source in sources for obj in read_manifests(source)]
        configurations = [copy.deepcopy(obj) for obj in objects if obj["kind"] in _KINDS]
        if not configurations:
            raise UsageError(f"There is nothing to register: expected a {' or a '.join(_KINDS)}.")
        self._await_listening(seconds(within))
        for configuration in configurations:
            for webhook in configuration.get("webhooks", []):
                webhook["clientConfig"] = self._client_config(webhook.get("clientConfig") or {})
            self._run.step(f"register the webhook {configuration['metadata']['name']} on {self._site.name}")
            self._site.client.apply(configuration, None)
        for kind in dict.fromkeys(configuration["kind"] for configuration in configurations):
            self._await_use(kind)

    def inject(self, fault: Fault, name: str | None = None) -> Injection:
        """A TCP fault between the apiserver and the webhook."""
        if checked(fault).level is not Level.TCP:
            raise UsageError(f"A webhook takes TCP faults only. Inject {fault.kind} into its controller.")
        effect = TcpEffect(fault, self._tcp, self._tap.traffic)
        return Injection(self._run, f"{self._controller}/webhook", fault, effect, self._route, name)

    def _issue_certificate(self) -> None:
        self.cert_dir.mkdir(parents=True, exist_ok=True)
        for path in (self.cert_dir / "tls.crt", self.cert_dir / "tls.key"):
            if path.exists():
                raise UsageError(f"{path} exists and would be overwritten. Move it, or choose another cert_dir.")
        pair = self._run.workshop.authority.server(self._site.plane.webhook_host, LOOPBACK, "localhost")
        for path in pair.save(self.cert_dir):
            self._run.cleanup.callback(path.unlink, missing_ok=True)

    def _client_config(self, original: Object) -> Object:
        old_path = "/".join(original.get("url", "").split("/", 3)[3:])
        path = (original.get("service") or {}).get("path") or old_path
        authority = base64.b64encode(self._run.workshop.authority.certificate).decode()
        return {"url": f"https://{self._tcp.port.address}/{path.lstrip('/')}", "caBundle": authority}

    def _await_listening(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not self._run.referee.wait(lambda: is_listening(LOOPBACK, self.port), 0.02, thorough=False):
            if time.monotonic() > deadline:
                raise Inconclusive(
                    f"Controller '{self._controller}' did not listen on {LOOPBACK}:{self.port} within {timeout:g}s. "
                    "Start it first, and have it serve on $UNKIND_WEBHOOK_PORT."
                )

    def _await_use(self, kind: str) -> None:
        """The apiserver learns of configurations in order, so once it obeys a later one, it knows ours."""
        name, client = f"0-unkind-probe-{secrets.token_hex(4)}", self._site.client
        probe = {
            "name": f"{name}.unkind.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            # There is no such Service, so the call fails without any traffic, which is all that is needed.
            "clientConfig": {"service": {"namespace": "default", "name": name}},
            "objectSelector": {"matchLabels": {name: "true"}},
            "rules": [
                {
                    "apiGroups": [""],
                    "apiVersions": ["v1"],
                    "operations": ["CREATE"],
                    "resources": ["configmaps"],
                }
            ],
        }
        path = client.discovery.named(kind).path()

        def is_obeyed() -> bool:
            bait = {"metadata": {"name": name, "labels": {name: "true"}}}
            try:
                client.connection.request("POST", "/api/v1/namespaces/default/configmaps?dryRun=All", bait)
            except ApiError as error:
                return "webhook" in str(error)
            return False

        client.connection.request("POST", path, {"metadata": {"name": name}, "webhooks": [probe]})
        try:
            poll(is_obeyed, 30, lambda: f"The apiserver did not take up a new {kind} within 30s.")
        finally:
            client.connection.request("DELETE", f"{path}/{name}")
