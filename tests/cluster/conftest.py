import pytest
from runs import new_shared, outcome_of
from support import HandClient


@pytest.fixture
def kube(lab):
    return lab.cluster()


@pytest.fixture
def operator(lab, kube):
    """A controller that is never started: the test sends its requests."""
    return lab.controller(["true"], kube, name="operator", start=False, allow_idle=True)


@pytest.fixture
def api(operator):
    client = HandClient(operator.kubeconfig)
    yield client
    client.close()


@pytest.fixture(scope="module")
def shared():
    with new_shared(backend="local") as shared:
        yield shared


@pytest.fixture
def judged(shared, tmp_path):
    """Runs a function of the lab as a test, and gives its outcome."""
    return lambda test: outcome_of(shared, tmp_path, test)
