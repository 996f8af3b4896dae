"""A controller's admission and conversion webhooks, which the apiserver reaches through Toxiproxy."""

import base64
import copy
import os
import shutil
import socket
import tempfile
import time
from pathlib import Path

from unkind.faults.fault import having
from unkind.faults.target import Sort, Target
from unkind.kube.client import in_apply_order
from unkind.kube.manifests import Source, read_manifests
from unkind.model.errors import Inconclusive, UsageError
from unkind.model.objects import Object
from unkind.proxy.tap import Tap
from unkind.proxy.tunnel import Traffic
from unkind.proxy.webhook import Interceptor, Server
from unkind.proxy.webhook_tls import Keyring
from unkind.run.callouts import CONFIGURATIONS, DEFINITION, await_use, trust, webhooks_of
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext
from unkind.run.reviews import ReviewLog
from unkind.run.targets import WEBHOOK
from unkind.runners.container import volumes
from unkind.runners.runner import Runner
from unkind.system.certificates import Authority
from unkind.system.ports import LOOPBACK, Port, is_listening

_CERTIFICATE, _KEY, _CURRENT = "tls.crt", "tls.key", "..data"


class ServedWebhook:
    def __init__(
        self,
        run: RunContext,
        cluster: RecordedCluster,
        owner: Target,
        runner: Runner,
        port: int | None,
        cert_dir: Path | None,
    ) -> None:
        self._run, self._cluster, self._controller = run, cluster, owner.name
        self._runner = runner
        if not cluster.plane.is_ours:
            raise UsageError("An existing cluster may not reach a webhook on this machine. Use local or kind.")
        if port is None:
            reserved = Port()
            run.cleanup.callback(reserved.release)
            port = reserved.number
        elif is_listening(LOOPBACK, port):
            raise UsageError(f"Something already listens on port {port}. Stop it, or let unkind choose the port.")
        self.port: int = port
        self.cert_dir: Path = cert_dir or Path(tempfile.mkdtemp(prefix="webhook-", dir=run.private))
        self._authority, self._keys = Authority(), Keyring(lambda: volumes.contents_under(self.cert_dir))
        self._claim_folder()
        self._issue_certificate()
        name, server = f"{owner.name}/{WEBHOOK}", Server(self._dial, having(owner.process).restart)
        reviews = ReviewLog(run, cluster, name, self._keys, "Have it serve the one in $UNKIND_WEBHOOK_CERT_DIR")
        interceptor = Interceptor(reviews, run.journal.fail)
        # To answer the apiserver is work too, though the API does not show it.
        traffic = Traffic(run.settling.delays)
        tap = Tap(lambda: server, interceptor, traffic, lambda _: run.expected_to_work.pop(owner.name, None))
        address = run.background.run(tap.start())
        run.cleanup.callback(lambda: run.background.run(tap.close()))
        self._tcp = run.tcp_link(address, cluster.plane.webhook_host, traffic)
        self.target = Target(name, Sort.WEBHOOK, cluster, self._tcp, sender=owner, tap=tap)
        self.target.verify_readable = lambda: run.background.run(interceptor.verify(server, ""))
        run.targets.add(self.target)

    def register(self, sources: tuple[Source, ...], timeout: float) -> None:
        objects = [obj for source in sources for obj in read_manifests(source)]
        callers = [copy.deepcopy(obj) for obj in objects if obj["kind"] in CONFIGURATIONS or webhooks_of(obj)]
        if not callers:
            raise UsageError(
                f"There is nothing to register: expected a {', a '.join(CONFIGURATIONS)}, "
                "or a CRD whose conversion strategy is Webhook."
            )
        self._await_listening(timeout)
        for caller in in_apply_order(callers):
            for webhook in webhooks_of(caller):
                webhook["clientConfig"] = self._client_config(webhook.get("clientConfig") or {})
                if caller["kind"] == DEFINITION:
                    webhook["clientConfig"]["service"] = None  # whoever applied the CRD before
            self._run.step(f"register the webhook {caller['metadata']['name']} on {self._cluster.name}")
            self._cluster.client.apply(caller, None)
        await_use(self._cluster.client, callers)

    def renew_certificate(self, keep_ca: bool) -> None:
        if not keep_ca:
            self._authority = Authority()
        self._issue_certificate()
        ours = f"https://{self._tcp.port.address}/"
        trust(
            self._cluster.client, self._authority.certificate, lambda _, config: config.get("url", "").startswith(ours)
        )

    async def _dial(self) -> socket.socket:
        return await self._runner.dial(self.port)

    async def _is_listening(self) -> bool:
        try:
            (await self._dial()).close()
        except OSError:
            return False
        return True

    def _claim_folder(self) -> None:
        self.cert_dir.mkdir(parents=True, exist_ok=True)
        links = [self.cert_dir / name for name in (_CERTIFICATE, _KEY, _CURRENT)]
        for path in links:
            if os.path.lexists(path):
                raise UsageError(f"{path} exists and would be overwritten. Move it, or choose another cert_dir.")
        for path in links:
            self._run.cleanup.callback(path.unlink, missing_ok=True)
        self._run.cleanup.callback(lambda: shutil.rmtree((self.cert_dir / _CURRENT).resolve(), ignore_errors=True))

    def _issue_certificate(self) -> None:
        pair = self._authority.server(self._cluster.plane.webhook_host, LOOPBACK, "localhost")
        self._keys.learn(pair.key)
        volumes.write(
            self.cert_dir, {_CERTIFICATE: volumes.File(pair.certificate), _KEY: volumes.File(pair.key, 0o600)}
        )

    def _client_config(self, original: Object) -> Object:
        old_path = "/".join(original.get("url", "").split("/", 3)[3:])
        path = (original.get("service") or {}).get("path") or old_path
        authority = base64.b64encode(self._authority.certificate).decode()
        return {"url": f"https://{self._tcp.port.address}/{path.lstrip('/')}", "caBundle": authority}

    def _await_listening(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not self._run.judge.wait(lambda: self._run.background.run(self._is_listening()), 0.02, thorough=False):
            if time.monotonic() > deadline:
                raise Inconclusive(
                    f"Controller '{self._controller}' did not listen on {LOOPBACK}:{self.port} within {timeout:g}s. "
                    "Start it first, and have it serve on $UNKIND_WEBHOOK_PORT."
                )
