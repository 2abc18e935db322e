import pytest

from tests.support.hosts import background
from tests.support.registries import StubRegistry, self_signed
from tests.unit.promises.api_server import ApiServer
from tests.unit.promises.cluster import Cluster


@pytest.fixture
def cluster(tmp_path):
    certificate, ca = self_signed(tmp_path)
    with background(ApiServer(certificate)) as api, StubRegistry() as registry:
        yield Cluster(api, ca, registry, tmp_path)
