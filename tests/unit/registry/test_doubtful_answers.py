"""Only the registry's own word counts as absence, and odd content affects only its own image."""

import base64
import json
from urllib.parse import parse_qs, urlsplit

import pytest

from glowplug.errors import Unavailable
from glowplug.registry.errors import NotAnImage, NotFound, Unreachable
from tests.support.registries import CONFIG, INDEX, MANIFEST, connect, pull_secret, registry_error

AMD64 = "linux/amd64"
SBOM = "application/spdx+json"

QUESTIONS = {
    "digest": lambda stub: connect().digest(stub.v1),
    "tags": lambda stub: connect().tags(stub.v1),
    "inspect": lambda stub: connect().inspect(stub.app, AMD64),
    "platforms": lambda stub: connect().platforms(stub.app),
}
FOREIGN_BODIES = [
    b"",
    b"<html>Not Found</html>",
    b"404 page not found",
    b"{}",
    b"[]",
    b'{"message": "no route matched"}',
    b'{"errors": ["not found"]}',
    b'{"errors": [{"code": "UNSUPPORTED"}]}',
]


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("status", [200, 404, 410])
def test_an_answer_from_something_else_is_never_absence(stub, question, status):
    for body in FOREIGN_BODIES:
        stub.intercept = lambda request, body=body: (status, {}, body)
        with pytest.raises(Unavailable):
            QUESTIONS[question](stub)


@pytest.mark.parametrize("question", QUESTIONS)
def test_absence_is_believed_only_when_it_is_repeated(stub, question):
    expected = QUESTIONS[question](stub)
    denied = set()

    def deny_once(request):
        if (request.method, request.path) in denied:
            return None
        denied.add((request.method, request.path))
        return registry_error("MANIFEST_UNKNOWN")

    stub.intercept = deny_once
    assert QUESTIONS[question](stub) == expected


@pytest.mark.parametrize("question", QUESTIONS)
def test_the_registrys_own_error_is_absence(stub, question):
    for code in ("MANIFEST_UNKNOWN", "NAME_UNKNOWN", "NOT_FOUND"):
        stub.intercept = lambda request, code=code: registry_error(code)
        with pytest.raises(NotFound):
            QUESTIONS[question](stub)


@pytest.mark.parametrize("status", [400, 404, 405])
def test_a_get_overrules_a_head(stub, status):
    stub.intercept = lambda request: request.method == "HEAD" and (status, {}, b"")
    assert connect().digest(stub.v1) == stub.app.digest
    assert stub.methods() == ["HEAD", "GET"]


@pytest.mark.parametrize(
    "text", ["x\ud800", "x\x1b[2J\n", "x" * 100_000], ids=["surrogate", "escape", "long"]
)
def test_a_registrys_text_reaches_a_message_only_in_a_safe_form(stub, text):
    artifacts = [
        stub.put({"schemaVersion": 2, "artifactType": text}, MANIFEST),
        stub.image([b"x"], config_type=text),
        stub.image([b"x"], layer_type=text),
    ]
    for artifact in artifacts:
        with pytest.raises(NotAnImage) as raised:
            connect().inspect(stub.tag("app:odd", artifact), AMD64)
        message = str(raised.value)
        assert message.isascii() and message.isprintable() and len(message) < 400


def test_platforms_and_labels_are_valid_unicode(stub):
    odd = stub.image(platform="linux/\ud800")
    good = stub.image(labels={"a\udc00": "b\ud800"})
    ref = stub.tag("app:odd", stub.index(odd, good))
    assert connect().platforms(ref) == ["linux/\\ud800", AMD64]
    assert connect().inspect(ref, AMD64).labels == {"a?": "b?"}


def test_a_login_with_a_lone_surrogate_does_not_keep_the_next_from_being_tried(stub):
    stub.auth = "basic"
    stub.login = "u:p"
    config = json.dumps({"auths": {stub.host: {"username": "u", "password": "\ud800"}}})
    odd = pull_secret({})
    odd["data"][".dockerconfigjson"] = base64.b64encode(config.encode()).decode()
    registry = connect().with_secrets([odd, pull_secret({stub.host: "u:p"})])
    assert registry.digest(stub.v1) == stub.app.digest


@pytest.mark.parametrize("size", [-1, 10**400, "1", None], ids=["negative", "huge", "text", "null"])
def test_an_impossible_size_is_malformed(stub, size):
    config = stub.put({}, CONFIG)
    layer = {**config, "mediaType": "application/vnd.oci.image.layer.v1.tar", "size": size}
    manifest = stub.put({"schemaVersion": 2, "config": config, "layers": [layer]}, MANIFEST)
    with pytest.raises(NotAnImage, match="malformed"):
        connect().inspect(stub.tag("app:odd", manifest), AMD64)


def sbom(stub):
    return stub.put({"schemaVersion": 2, "artifactType": SBOM}, MANIFEST)


NEIGHBOURS = {
    "an SBOM": sbom,
    "an SBOM that the index names": lambda stub: sbom(stub) | {"artifactType": SBOM},
    "an SBOM with the image's platform": lambda stub: stub.image([b"x"], layer_type=SBOM),
    "an entry that was not copied": lambda stub: {"digest": "sha256:" + "0" * 64, "size": 1},
    "a malformed entry": lambda stub: {"digest": "md5:0", "size": 1},
}


@pytest.mark.parametrize("neighbour", NEIGHBOURS)
def test_an_image_is_found_beside_other_entries(stub, neighbour):
    image = stub.image([b"layer"])
    ref = stub.tag("app:signed", stub.index(NEIGHBOURS[neighbour](stub), image))
    assert connect().platforms(ref) == [AMD64]
    assert connect().inspect(ref, AMD64).manifest_digest == image["digest"]
    assert connect().inspect(ref, "linux/arm64") is None


def test_an_index_of_artifacts_is_no_image_for_any_question(stub):
    ref = stub.tag("app:sbom", stub.put({"schemaVersion": 2, "manifests": [sbom(stub)]}, INDEX))
    with pytest.raises(NotAnImage):
        connect().platforms(ref)
    with pytest.raises(NotAnImage):
        connect().inspect(ref, AMD64)


def without_links(stub, count, page_size=1000, later_pages=None):
    """Makes the registry honour `last` without sending a Link. Returns its tags."""
    stub.tags["app"] = dict.fromkeys(f"{number:05}" for number in range(count))
    stub.page_size = page_size

    def intercept(request):
        is_later_page = "last" in parse_qs(urlsplit(request.path).query)
        if is_later_page and later_pages:
            return later_pages
        status, _, body = stub.answer(request)
        return status, {}, body

    stub.intercept = intercept
    return list(stub.tags["app"])


@pytest.mark.parametrize(
    ("count", "page_size", "requests"),
    [(1101, 1000, 2), (2000, 1000, 3), (230, 100, 3), (31, 1000, 1), (1500, 5000, 1)],
)
def test_tags_are_paged_without_a_link(stub, count, page_size, requests):
    tags = without_links(stub, count, page_size)
    assert connect().tags(stub.v1) == tags
    assert len(stub.requests) == requests


@pytest.mark.parametrize("later_pages", [registry_error("UNSUPPORTED", 400), registry_error("NAME_UNKNOWN")])
def test_a_registry_may_refuse_a_page_that_it_did_not_offer(stub, later_pages):
    tags = without_links(stub, 100, later_pages=later_pages)
    assert connect().tags(stub.v1) == tags


def test_a_registry_that_ignores_last_is_not_asked_for_ever(stub):
    tags = [f"v{number}" for number in range(100)]
    stub.intercept = lambda request: (200, {}, json.dumps({"tags": tags}).encode())
    assert connect().tags(stub.v1) == tags
    assert len(stub.requests) == 2


@pytest.mark.parametrize("later_pages", [(404, {}, b"<html>"), (500, {}, b""), (200, {}, b"<html>")])
def test_a_list_that_breaks_off_is_not_taken_for_the_whole(stub, later_pages):
    without_links(stub, 1101, later_pages=later_pages)
    with pytest.raises(Unreachable):
        connect().tags(stub.v1)


def test_a_linked_page_that_is_missing_does_not_mean_that_the_repository_is(stub):
    stub.tags["app"] = dict.fromkeys(["a", "b"])
    stub.page_size = 1
    stub.intercept = lambda request: "last=" in request.path and registry_error("NAME_UNKNOWN")
    with pytest.raises(Unreachable, match="breaks off"):
        connect().tags(stub.v1)
