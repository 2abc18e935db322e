"""Against moto, which is somebody else's reading of ECR and STS."""

import pytest

from glowplug.clouds.aws import sdk
from tests.support.google import google_cloud
from tests.support.pullsecrets import failures, new_host

ROLE = "arn:aws:iam::123456789012:role/puller"


@pytest.fixture
def moto(monkeypatch):
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
    sdk.forget()
    yield
    sdk.forget()
    server.stop()


def test_every_source_of_credentials(glowplug, tenants, moto):
    rules = [
        {},
        {"identity": "aws"},
        {"identity": "aws", "roleArn": ROLE},
        {"identity": "google", "roleArn": ROLE},
    ]
    hosts = [new_host() for _ in rules]
    glowplug.install(
        {"pullSecrets": {"registries": [{"host": h, **r} for h, r in zip(hosts, rules, strict=True)]}}
    )
    tenants.store_keys(glowplug.namespace, hosts[0])
    name = tenants.namespace(*hosts)
    with google_cloud():
        assert not failures(glowplug.tick())
    assert [tenants.password(name, host) for host in hosts] == ["123456789012-auth-token"] * 4
