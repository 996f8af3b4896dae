import pytest
from support import HandClient


@pytest.fixture
def kube(lab):
    return lab.cluster()


@pytest.fixture
def operator(lab, kube):
    """A controller that is never started: the test sends its requests."""
    return lab.controller(["true"], kube, name="operator", start=False)


@pytest.fixture
def api(operator):
    client = HandClient(operator.kubeconfig)
    yield client
    client.close()
