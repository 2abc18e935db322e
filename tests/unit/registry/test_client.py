import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from glowplug.errors import GlowplugError, OutOfTime
from glowplug.registry import repository, transport
from glowplug.registry.client import Connections
from glowplug.registry.errors import Corrupt, Denied, NotAnImage, NotFound, Throttled, Unreachable
from glowplug.registry.reference import ImageRef
from glowplug.registry.settings import RegistrySettings
from tests.support.registries import MANIFEST, StubRegistry, connect, pull_secret, self_signed

AMD64 = "linux/amd64"


@pytest.mark.parametrize(("auth", "login"), [("", ""), ("basic", "u:p:x"), ("bearer", ""), ("bearer", "u:p")])
def test_a_known_tag_costs_one_head(stub, auth, login):
    stub.auth, stub.login = auth, login
    secrets = [pull_secret({stub.host: "stale:login"}), pull_secret({stub.host: login})] if login else []
    connections = Connections({})
    assert connect(connections).with_secrets(secrets).digest(stub.v1) == stub.app.digest
    stub.methods()
    assert connect(connections).with_secrets(secrets).digest(stub.v1) == stub.app.digest
    assert stub.methods() == ["HEAD"]

    other = stub.push("other:v1")
    assert connect(connections).with_secrets(secrets).digest(other.with_tag("v1")) == other.digest
    assert stub.methods().count("HEAD") == (2 if auth == "basic" else 1)


def test_a_revoked_token_and_a_moved_token_service_are_followed(stub):
    stub.auth, registry = "bearer", connect()
    registry.digest(stub.v1)
    with StubRegistry() as service:
        stub.token = service.token = "token-2"
        stub.realm = service.realm
        assert registry.digest(stub.v1) == stub.app.digest
        assert service.methods() == ["GET"]


@pytest.mark.parametrize("auth", ["basic", "bearer"])
def test_one_rules_login_serves_no_other_rule(stub, auth):
    stub.auth, stub.login = auth, "u:hunter2"
    registry = connect()
    registry.with_secrets([pull_secret({stub.host: stub.login})]).digest(stub.v1)
    with pytest.raises(Denied, match="no pull Secret has a login"):
        registry.digest(stub.v1)
    with pytest.raises(Denied, match=r"refuses the pull Secret's login$"):
        registry.with_secrets([pull_secret({stub.host: "u:wrong"})]).digest(stub.v1)


def test_credentials_do_not_follow_a_redirect_to_another_host(stub):
    stub.auth, stub.login = "basic", "u:p"
    registry = connect().with_secrets([pull_secret({stub.host: "u:p"})])
    (layer,) = registry.inspect(stub.app, AMD64).layers
    with StubRegistry() as cdn:
        cdn.blobs = stub.blobs
        stub.intercept = lambda request: (307, {"Location": cdn.url + request.path}, b"")
        assert b"".join(registry.blob(stub.app, layer)) == b"layer"
        cdn.auth = "bearer"
        assert b"".join(registry.blob(stub.app, layer)) == b"layer"
        cdn.login = "u:p"
        with pytest.raises(Denied):
            list(registry.blob(stub.app, layer))
        anonymous_token = "Bearer token-1/repository:app:pull"
        assert {request.authorization for request in cdn.requests} == {"", anonymous_token}


def test_a_private_ca(tmp_path):
    certificate, ca = self_signed(tmp_path)
    with StubRegistry("bearer", certificate=certificate) as stub:
        image = stub.push("app:v1")
        assert connect(settings=[RegistrySettings(stub.host, ca=ca)]).digest(image) == image.digest
        with pytest.raises(Unreachable, match=r"TLS with .* fails: self.signed"):
            connect(settings=[RegistrySettings(stub.host, ca=self_signed(tmp_path)[1])]).digest(image)
        with pytest.raises(GlowplugError, match="not a PEM certificate"):
            connect(settings=[RegistrySettings(stub.host, ca="junk")]).digest(image)


def test_a_proxy_carries_the_request(stub):
    connections = Connections({"http_proxy": f"me:secret@{stub.host}"})
    registry = connect(connections, [RegistrySettings("registry.test", plain_http=True)])
    assert registry.digest(ImageRef.parse("registry.test/app:v1")) == stub.app.digest
    assert stub.requests[0].path == "http://registry.test/v2/app/manifests/v1"


def test_pins_missing_images_and_registries_without_the_digest_header(stub):
    registry = connect()
    assert registry.digest(stub.ref(f"app:gone@{stub.app.digest}")) == stub.app.digest
    for missing in ("app:v2", "app@sha256:" + "0" * 64):
        with pytest.raises(NotFound, match=missing):
            registry.digest(stub.ref(missing))
    stub.intercept = lambda request: (200, {}, stub.blobs[stub.app.digest])
    assert registry.digest(stub.v1) == stub.app.digest
    stub.intercept = lambda request: (200, {}, b"<html>Please sign in")
    for ask in (registry.digest, registry.tags):
        with pytest.raises(Unreachable, match="does not answer as a registry does"):
            ask(stub.v1)


def test_a_429_pauses_later_invocations_too(stub):
    connections = Connections({})
    stub.intercept = lambda request: request.method == "GET" and (429, {"Retry-After": "120"}, b"")
    for _ in range(2):
        with pytest.raises(Throttled) as caught:
            connect(connections).inspect(stub.app, AMD64)
        assert 60 < caught.value.after <= 120
    assert connect(connections).digest(stub.v1) == stub.app.digest
    assert stub.methods() == ["GET", "HEAD"]


def test_silence_is_waited_for_once_and_a_deadline_is_not_blamed_on_the_registry(stub, monkeypatch):
    stub.intercept = lambda request: stub.closing.wait()
    with pytest.raises(OutOfTime):
        connect(seconds=0.1).digest(stub.v1)
    monkeypatch.setattr(transport, "TIMEOUT", 0.1)
    monkeypatch.setattr(transport, "PING_TIMEOUT", 0.1)
    registry = connect()
    with pytest.raises(Unreachable, match="does not answer"):
        registry.digest(stub.v1)
    stub.intercept = lambda request: None
    with pytest.raises(Unreachable, match="does not answer"):
        registry.with_secrets([]).digest(stub.v1)
    monkeypatch.undo()
    assert connect().digest(stub.v1) == stub.app.digest


def test_a_closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(Unreachable, match=f"^{host} refuses connections$"):
            connect().digest(ImageRef.parse(f"{host}/app"))


def test_one_5xx_is_retried_and_one_broken_repository_spares_the_rest(stub):
    registry, answers = connect(), [(503, {}, b"")]
    stub.intercept = lambda request: answers and answers.pop()
    assert registry.digest(stub.v1) == stub.app.digest
    stub.intercept = lambda request: "broken" in request.path and (500, {}, b"")
    with pytest.raises(Unreachable, match="HTTP 500"):
        registry.digest(stub.ref("broken"))
    assert registry.digest(stub.v1) == stub.app.digest


def test_tags_are_paged_on_the_registry_itself_and_bounded(stub, monkeypatch):
    stub.tags["app"] = dict.fromkeys(f"{n:040x}" for n in range(10_000))
    with StubRegistry() as elsewhere:

        def link_elsewhere(request):
            status, headers, body = stub.answer(request)
            return status, {k: v.replace("<", f"<{elsewhere.url}") for k, v in headers.items()}, body

        stub.intercept = link_elsewhere
        assert connect().tags(stub.v1) == list(stub.tags["app"])
        assert not elsewhere.requests
    monkeypatch.setattr(repository, "_MAX_PAGES", 3)
    with pytest.raises(GlowplugError, match="too many tags"):
        connect().tags(stub.v1)


def test_an_index_is_read_once_for_all_platforms(stub):
    offered = ["linux/amd64/v3", AMD64, "linux/arm64/v8", "linux/arm/v6", "linux/arm/v7", "unknown/unknown"]
    images = {platform: stub.image([b"12345"], platform, {"a": "b"}) for platform in offered}
    ref, registry = stub.tag("app:multi", stub.index(*images.values())), connect()
    assert registry.platforms(ref) == offered[:-1]
    for wanted, got in [(AMD64, AMD64), ("linux/arm64", "linux/arm64/v8"), ("linux/arm", "linux/arm/v7")]:
        assert registry.inspect(ref, wanted).manifest_digest == images[got]["digest"]
    assert registry.inspect(ref, "linux/s390x") is None
    assert sum(ref.digest in request.path for request in stub.requests) == 1

    image, manifest = registry.inspect(ref, AMD64), json.loads(stub.blobs[images[AMD64]["digest"]])
    assert image.size == images[AMD64]["size"] + manifest["config"]["size"] + 5
    assert (image.config_digest, image.labels) == (manifest["config"]["digest"], {"a": "b"})
    assert int(image.created) == 1704067200


def test_plain_manifests_and_nested_indexes(stub):
    registry = connect()
    assert registry.inspect(stub.app, "linux/arm64") is None
    assert registry.platforms(stub.app) == [AMD64]
    nested = stub.tag("app:nested", stub.index(stub.index(stub.image([b"layer"]))))
    assert registry.inspect(nested, AMD64).manifest_digest == stub.app.digest
    assert registry.platforms(nested) == [AMD64]


@pytest.mark.parametrize(
    "make",
    [
        lambda s: s.image([b"x"], config_type="application/vnd.cncf.helm.config.v1+json"),
        lambda s: s.image([b"x"], layer_type="application/vnd.dev.cosign.simplesigning.v1+json"),
        lambda s: s.image([b"x"], "unknown/unknown", layer_type="application/vnd.in-toto+json"),
        lambda s: s.index(s.image(platform="unknown/unknown")),
        lambda s: s.index(s.put({"artifactType": "application/spdx+json"}, MANIFEST)),
        lambda s: s.put({"schemaVersion": 1}, MANIFEST),
        lambda s: s.put({"config": {"digest": "../../x", "size": 1}}, MANIFEST),
        lambda s: s.put(b"[]", MANIFEST),
    ],
)
def test_artifacts_are_not_images(stub, make):
    with pytest.raises(NotAnImage):
        connect().inspect(stub.tag("app:thing", make(stub)), AMD64)


@pytest.mark.parametrize("served", [b"LAYER", b"lay", b"layer and more"])
def test_blobs_are_verified(stub, served):
    (layer,) = connect().inspect(stub.app, AMD64).layers
    stub.blobs[layer.digest] = served
    with pytest.raises(Corrupt):
        list(connect().blob(stub.app, layer))


def test_manifests_are_verified(stub):
    stub.blobs[stub.app.digest] += b" "
    with pytest.raises(Corrupt):
        connect().inspect(stub.app, AMD64)


def test_threads_share_a_registry(stub):
    stub.auth, registry = "bearer", connect()
    refs = [stub.push(f"app{n % 5}:v{n}", bytes(n)) for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(registry.digest, [ref.with_tag(f"v{n}") for n, ref in enumerate(refs)])
    assert list(found) == [ref.digest for ref in refs]
