"""The same binaries as the local back end's, started in envtest's order and with its flags."""

import contextlib
import time
from pathlib import Path

import urllib3

from unkind.kube.connection import Connection, Unreachable, write_kubeconfig
from unkind.model.errors import ApiError
from unkind.system.background import poll
from unkind.system.certificates import Authority
from unkind.system.ports import LOOPBACK, Port
from unkind.system.process import Process
from unkind.tools import catalog

_API_FLAGS = (
    "--allow-privileged=true",
    "--authorization-mode=RBAC",
    "--cert-dir=.",
    "--client-ca-file=ca.crt",
    "--disable-admission-plugins=ServiceAccount",
    "--service-account-issuer=https://localhost",
    "--service-account-key-file=sa.key",
    "--service-account-signing-key-file=sa.key",
    "--service-cluster-ip-range=10.0.0.0/24",
    f"--bind-address={LOOPBACK}",
    # Not envtest's, which needs a default route to choose an address from.
    f"--advertise-address={LOOPBACK}",
    "--endpoint-reconciler-type=none",
)


def seconds_to_ready(folder: Path) -> float:
    """Until the default ServiceAccount exists, before which no pod can be made."""
    began = time.perf_counter()
    with contextlib.ExitStack() as cleanup:
        log = cleanup.enter_context((folder / "log").open("wb"))

        def start(program: str, *flags: str) -> None:
            cleanup.callback(Process([catalog.locate(program), *flags], output=log, env={}, cwd=folder).kill)

        etcd, api = Port(), Port()
        cleanup.callback(etcd.release)
        cleanup.callback(api.release)
        store = f"http://{etcd.address}"
        urls = [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
        start("etcd", "--data-dir=etcd", "--listen-peer-urls=http://localhost:0", "--unsafe-no-fsync=true", *urls)
        poll(lambda: _is_healthy(store), 60, lambda: "The bare etcd did not start.")
        kubeconfig = _credentials(folder, api)
        start("kube-apiserver", f"--etcd-servers={store}", f"--secure-port={api.number}", *_API_FLAGS)
        connection = cleanup.enter_context(contextlib.closing(Connection(kubeconfig, folder)))
        _await(connection, "/readyz")
        flags = [f"--kubeconfig={kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        start("kube-controller-manager", *flags, "--flex-volume-plugin-dir=plugins")
        start("kube-scheduler", *flags)
        _await(connection, "/api/v1/namespaces/default/serviceaccounts/default")
        return time.perf_counter() - began


def _credentials(folder: Path, api: Port) -> Path:
    authority = Authority()
    (folder / "ca.crt").write_bytes(authority.certificate)
    authority.server(LOOPBACK).save(folder, "apiserver")
    authority.client("service-accounts").save(folder, "sa")
    admin = authority.client("admin", "system:masters")
    return write_kubeconfig(folder / "kubeconfig", f"https://{api.address}", authority.certificate, admin)


def _is_healthy(store: str) -> bool:
    with contextlib.suppress(urllib3.exceptions.HTTPError):
        return urllib3.request("GET", f"{store}/health", retries=False).status == 200
    return False


def _await(connection: Connection, path: str) -> None:
    def answers() -> bool:
        with contextlib.suppress(ApiError, Unreachable):
            return bool(connection.request("GET", path))
        return False

    poll(answers, 60, lambda: f"The bare apiserver never served {path}.")
