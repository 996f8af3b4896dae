"""An operator's Services, which lead the apiserver through Toxiproxy to its pods."""

import asyncio
import base64
import functools
import itertools
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from unkind.faults.target import Group, Sort, Target
from unkind.kube.connection import MERGE_PATCH
from unkind.kube.discovery import Resource
from unkind.model.errors import ApiError
from unkind.model.events import Change
from unkind.model.objects import Object, labels_of, revision_of
from unkind.proxy.tap import Tap
from unkind.proxy.tunnel import Traffic
from unkind.proxy.webhook import Interceptor, Server
from unkind.proxy.webhook_tls import Keyring
from unkind.run.callouts import API_SERVICE, CONFIGURATIONS, DEFINITION, await_use, stored, webhooks_of
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext
from unkind.run.reviews import ReviewLog
from unkind.run.targets import WEBHOOK
from unkind.runners.container.volumes import contents_under

_HANDSHAKE_TIMEOUT = 5
# In a TLS greeting. The aggregator offers HTTP/2, whereas a call to a Service's webhook never does.
_OFFER_OF_HTTP2 = b"\x02h2\x08http/1.1"
_DISCOVERY = {
    "Accept": ",".join(
        f"application/json;g=apidiscovery.k8s.io;v={v};as=APIGroupDiscoveryList" for v in ("v2", "v2beta1")
    )
}
_Name = tuple[str, str]  # a Service's namespace and name


class Endpoint(NamedTuple):
    pod: Object
    is_ready: bool
    dial: Callable[[int], Awaitable[socket.socket]]
    restart: Callable[[], None] = lambda: None
    folders: tuple[Path, ...] = ()  # of this machine, in which it may keep its key


def behind(service: Object, number: int, endpoints: list[Endpoint]) -> list[tuple[Endpoint, int]]:
    """The endpoints that take connections for a port of the Service, each with its own port."""
    spec, found = service["spec"], []
    for port in (port for port in _tcp(spec.get("ports")) if port["port"] == number):
        target = port.get("targetPort") or number
        for endpoint in endpoints:
            pod = endpoint.pod
            containers = [*pod["spec"]["containers"], *(pod["spec"].get("initContainers") or [])]
            named = {
                p.get("name"): p["containerPort"] for each in reversed(containers) for p in _tcp(each.get("ports"))
            }
            if (
                (endpoint.is_ready or spec.get("publishNotReadyAddresses"))
                and pod["metadata"]["namespace"] == service["metadata"]["namespace"]
                and spec["selector"].items() <= labels_of(pod).items()
                and (own := target if isinstance(target, int) else named.get(target))
            ):
                found.append((endpoint, own))
    return found


class ServiceLinks:
    def __init__(
        self,
        run: RunContext,
        cluster: RecordedCluster,
        controller: str,
        sender: Target,
        endpoints: Callable[[], list[Endpoint]],
    ) -> None:
        """`endpoints` is also called on the background loop."""
        self._run, self._cluster, self._controller, self._endpoints = run, cluster, controller, endpoints
        self._services: dict[_Name, Object] = {}
        self._links: dict[tuple[_Name, int], str] = {}
        self._fetched: dict[str, Object] = {}  # by path
        self._passed: set[tuple[object, ...]] = set()
        self.target = Group(f"{controller}/{WEBHOOK}", Sort.WEBHOOK, cluster, sender=sender)
        self.target.verify_readable = self._verify_readable
        self.shipped: list[Object] = []  # the operator's manifests
        self._interceptors: dict[tuple[_Name, int], Interceptor] = {}
        cure = "Keep it unencrypted in a Secret of its namespace or, for a host program, in a volume of its pod"
        self._reviews = ReviewLog(run, cluster, self.target.name, Keyring(self._search_for_keys), cure)
        cluster.listeners.append(self._note_keys)
        run.targets.add(self.target)

    def lead(self, services: list[Object]) -> None:
        """Takes Services as they are stored, and may be given them again after a change."""
        for service in services:
            spec, name = service["spec"], (service["metadata"]["namespace"], service["metadata"]["name"])
            if spec.get("clusterIP") in (None, "", "None") or not spec.get("selector"):
                self._services.pop(name, None)
                continue
            self._services[name] = service
            host = f"[{spec['clusterIP']}]" if ":" in spec["clusterIP"] else spec["clusterIP"]
            for number in (port["port"] for port in _tcp(spec.get("ports"))):
                if (name, number) not in self._links:
                    self._links[name, number] = self._link(name, number)
                self._cluster.plane.lead_service(f"{host}:{number}", self._links[name, number])

    def obstacle(self, objects: list[Object]) -> str | None:
        """Why the webhooks and APIs among the objects, as the cluster has them now, do not answer yet."""
        callers = [
            (self._cluster.plane.discovery.of_kind(obj["apiVersion"], obj["kind"]), obj["metadata"]["name"])
            for obj in objects
            if obj["kind"] in (*CONFIGURATIONS, API_SERVICE) or webhooks_of(obj)
        ]

        def first() -> str | None:
            return next(filter(None, itertools.starmap(self._obstacle_to, callers)), None)

        if (reason := first()) or not callers:
            return reason
        self._cluster.drain(list({resource.name for resource, _ in callers}))  # a change may be on its way
        return first()

    def await_use(self, objects: list[Object]) -> None:
        """Returns once the apiserver goes by the objects' webhooks as they are now."""
        await_use(self._cluster.client, objects)

    def webhook_ports(self) -> set[tuple[_Name, int]]:
        """Those of its Services that a webhook names, as shipped or as the cluster has it now."""
        return _named_by_webhooks([*self.shipped, *stored(self._cluster.client, *CONFIGURATIONS)]) & self._links.keys()

    def _verify_readable(self) -> None:
        if self._cluster.recorder.outages:
            return  # the first call will tell
        for name, number in self.webhook_ports():
            for server in self._servers(name, number):
                verified = self._interceptors[name, number].verify(server, f"{name[1]}.{name[0]}.svc")
                self._run.background.run(verified)

    def _servers(self, name: _Name, number: int) -> list[Server]:
        choices = behind(service, number, self._endpoints()) if (service := self._services.get(name)) else []
        return [Server(functools.partial(endpoint.dial, port), endpoint.restart) for endpoint, port in choices]

    def _note_keys(self, change: Change, obj: Object) -> None:
        """A key may have left its Secret by the time that it is needed."""
        if change.resource == "secrets" and any(
            change.namespace == namespace for namespace, _ in tuple(self._services)
        ):
            for value in _values(obj):
                self._reviews.keys.learn(value)

    def _search_for_keys(self) -> Iterator[bytes]:
        for namespace in {namespace for namespace, _ in tuple(self._services)}:
            for secret in self._cluster.plane.connection.request("GET", f"/api/v1/namespaces/{namespace}/secrets")[
                "items"
            ]:
                yield from _values(secret)
        for endpoint in self._endpoints():
            for folder in endpoint.folders:
                yield from contents_under(folder)

    def _link(self, name: _Name, number: int) -> str:
        run, turns = self._run, itertools.count()

        def choose() -> Server:
            if not (servers := self._servers(name, number)):
                raise ConnectionRefusedError
            return servers[next(turns) % len(servers)]

        def is_for_webhook(greeting: bytes) -> bool:
            # The aggregator's upgrades offer no HTTP/2 either.
            apis = {_port_of(obj["spec"]) for obj in self.shipped if obj["kind"] == API_SERVICE}
            return _OFFER_OF_HTTP2 not in greeting and (name, number) not in apis - _named_by_webhooks(self.shipped)

        def answered(greeting: bytes) -> None:
            # The aggregator polls by itself, and TLS hides which of its calls are someone's.
            if _OFFER_OF_HTTP2 not in greeting:
                run.expected_to_work.pop(self._controller, None)

        interceptor = self._interceptors[name, number] = Interceptor(self._reviews, run.journal.fail)
        tap = Tap(choose, interceptor, Traffic(run.settling.delays), answered, is_for_webhook)
        address = run.background.run(tap.start())
        run.cleanup.callback(lambda: run.background.run(tap.close()))
        link = run.tcp_link(address, self._cluster.plane.webhook_host, tap.traffic)
        self.target.add(Target(self.target.name, Sort.WEBHOOK, self._cluster, link, tap=tap))
        return link.port.address

    def _obstacle_to(self, resource: Resource, name: str) -> str | None:
        if (obj := self._current(resource, name)) is None:
            return f"the {resource.kind} {name} does not exist"
        if resource.kind == API_SERVICE:
            reason = self._is_led(obj["spec"]) and (self._silence(obj["spec"]) or self._absence(resource, obj))
            return f"the APIService {name} {reason}" if reason else None
        if resource.kind == DEFINITION and len(obj["spec"]["versions"]) == 1:
            return None  # nothing is ever converted, so its webhook need not work
        for webhook in webhooks_of(obj):
            if self._is_led(config := webhook.get("clientConfig") or {}) and (reason := self._silence(config)):
                which = f"webhook {webhook['name']}" if "name" in webhook else "conversion webhook"
                return f"the {which} of {name} {reason}"
        return None

    def _current(self, resource: Resource, name: str) -> Object | None:
        """The history tells when to fetch it again. Its own copy will not do: a caBundle may be masked as a secret."""
        path = resource.path(name=name)
        if path not in self._fetched:
            self._cluster.record(resource)
        changes = reversed(self._run.history.changes(self._cluster.name, resource.name))
        newest = next((change.revision for change in changes if change.name == name), 0)
        if path not in self._fetched or revision_of(self._fetched[path]) < newest:
            if (obj := self._cluster.client.find(path)) is None:
                return None
            self._fetched[path] = obj
        return self._fetched[path]

    def _is_led(self, config: Object) -> bool:
        service = config.get("service") or {}
        return (service.get("namespace"), service.get("name")) in self._services

    def _silence(self, config: Object) -> str | None:
        """Asks the pods directly, so that no fault fires and no answer counts as work."""
        namespace, name, number = (config["service"][key] for key in ("namespace", "name", "port"))
        service, host = self._services[namespace, name], f"{name}.{namespace}.svc"
        if all(port["port"] != number for port in _tcp(service["spec"].get("ports"))):
            return f"names port {number}, which the Service {name} does not have"
        if not (choices := behind(service, number, self._endpoints())):
            return f"has no ready pod behind port {number} of the Service {name}"
        bundle = None if config.get("insecureSkipTLSVerify") else config.get("caBundle", "")
        for endpoint, port in choices:
            metadata = endpoint.pod["metadata"]
            question = (metadata["name"], metadata.get("resourceVersion"), port, host, bundle)
            if question not in self._passed:
                if reason := self._run.background.run(_greet(endpoint, port, host, bundle)):
                    return reason
                self._passed.add(question)
        return None

    def _absence(self, resource: Resource, api: Object) -> str | None:
        name, client = api["metadata"]["name"], self._cluster.client
        conditions = api.get("status", {}).get("conditions") or []
        available: Object = next((each for each in conditions if each["type"] == "Available"), {})
        if available.get("status") != "True":
            if available.get("reason") == "FailedDiscoveryCheck":
                self._hurry(resource, api, available)
            return f"is not Available: {available.get('message', 'the apiserver has not tried it yet').strip()}"
        if (question := (name, revision_of(api))) not in self._passed:
            groups = client.connection.request("GET", "/apis", headers=_DISCOVERY)["items"]
            if not any(
                f"{version['version']}.{group['metadata']['name']}" == name and version.get("freshness") == "Current"
                for group in groups
                for version in group.get("versions") or []
            ):
                return "is not in the apiserver's discovery yet"
            client.discovery.refresh()
            self._passed.add(question)
        return None

    def _hurry(self, resource: Resource, api: Object, available: Object) -> None:
        """The aggregator backs off for up to 30 s, but tries at once after a change. It then undoes this one."""
        name = api["metadata"]["name"]
        question = (name, available["message"].strip(), *(revision_of(each.pod) for each in self._endpoints()))
        if question in self._passed:
            return
        status = {"conditions": [{**available, "message": available["message"] + " "}]}
        patch = {"metadata": {"resourceVersion": api["metadata"]["resourceVersion"]}, "status": status}
        try:
            path = resource.path(name=name, subresource="status")
            self._cluster.client.connection.request("PATCH", path, patch, headers=MERGE_PATCH)
            self._passed.add(question)
        except ApiError as error:
            if error.status != 409:
                raise


def _port_of(config: Object) -> tuple[_Name, int]:
    service = config.get("service") or {}
    return (service.get("namespace", ""), service.get("name", "")), service.get("port") or 443


def _named_by_webhooks(objects: list[Object]) -> set[tuple[_Name, int]]:
    return {_port_of(webhook.get("clientConfig") or {}) for obj in objects for webhook in webhooks_of(obj)}


def _values(secret: Object) -> list[bytes]:
    return [base64.b64decode(value or "") for value in (secret.get("data") or {}).values()]


def _tcp(ports: list[Object] | None) -> list[Object]:
    return [port for port in ports or [] if port.get("protocol", "TCP") == "TCP"]


async def _greet(endpoint: Endpoint, port: int, host: str, bundle: str | None) -> str | None:
    """Why a TLS handshake fails, by Go's rules. Without a bundle, any certificate will do."""
    context, where = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), f"port {port} of {endpoint.pod['metadata']['name']}"
    context.set_ciphers("DEFAULT:@SECLEVEL=1")
    context.hostname_checks_common_name = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if bundle is None:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    else:
        try:
            context.load_verify_locations(cadata=base64.b64decode(bundle).decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            return "has no certificate in its caBundle yet"
    try:
        async with asyncio.timeout(_HANDSHAKE_TIMEOUT):
            transport, _ = await asyncio.get_running_loop().create_connection(
                asyncio.Protocol, sock=await endpoint.dial(port), ssl=context, server_hostname=host
            )
    except ssl.SSLCertVerificationError as error:
        return f"has a caBundle that does not verify {where} as {host}: {error.verify_message}"
    except ConnectionRefusedError:
        return f"is not served: nothing listens on {where}"
    except OSError as error:
        return f"gets no TLS handshake on {where}: {str(error) or type(error).__name__}"
    transport.close()
    return None
