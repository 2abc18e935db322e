import pytest

from tests.support.registries import StubRegistry


@pytest.fixture
def stub():
    """A registry with one image. `v1` is its reference by tag, and `app` by digest."""
    with StubRegistry() as server:
        server.app = server.push("app:v1", b"layer")
        server.v1 = server.ref("app:v1")
        yield server
