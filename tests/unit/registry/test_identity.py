"""The function's own identity. Only the registry's address is replaced: the tokens come through the SDKs."""

import base64
import json
import time

import pytest

from glowplug.clouds.aws import sdk
from glowplug.clouds.aws.ecr import EcrHost, authorization
from glowplug.deadline import Deadline
from glowplug.errors import Unavailable
from glowplug.registry import session
from glowplug.registry.client import Connections, Registry
from glowplug.registry.reference import ImageRef
from tests.support.google import google_cloud
from tests.support.registries import StubRegistry


@pytest.fixture
def stub(monkeypatch):
    with StubRegistry() as server:
        server.app = server.push("app:v1")
        monkeypatch.setattr(session, "base_url", lambda settings: server.url)
        yield server


def digest(image, variable):
    return Registry(Connections({variable: "tick"}), (), Deadline(60)).digest(ImageRef.parse(image))


def test_artifact_registry(stub):
    with google_cloud() as google:
        stub.auth, stub.login = "bearer", f"oauth2accesstoken:{google.token}"
        assert digest("us-docker.pkg.dev/app:v1", "K_SERVICE") == stub.app.digest


def test_without_an_identity_public_images_still_resolve(stub):
    with google_cloud() as google:
        google.status, stub.auth = 503, "bearer"
        assert digest("gcr.io/app:v1", "K_SERVICE") == stub.app.digest
        stub.login = "some:body"
        with pytest.raises(Unavailable, match="Google token"):
            digest("gcr.io/app:v1", "K_SERVICE")


def test_ecr(stub, monkeypatch):
    host, expires = "123456789012.dkr.ecr.eu-west-1.amazonaws.com", int(time.time()) + 43200.5
    data = {"authorizationToken": base64.b64encode(b"AWS:pass:word").decode(), "expiresAt": expires}
    stub.auth, stub.login = "basic", "AWS:pass:word"
    with StubRegistry() as api:
        api.intercept = lambda _: (200, {}, json.dumps({"authorizationData": [data]}).encode())
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "dummy")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("AWS_ENDPOINT_URL", api.url)
        sdk.forget()
        try:
            assert digest(f"{host}/app:v1", "AWS_LAMBDA_FUNCTION_NAME") == stub.app.digest
            assert "/eu-west-1/ecr/" in api.requests[0].authorization
            assert authorization(EcrHost.parse(host)).expires == expires
        finally:
            sdk.forget()
