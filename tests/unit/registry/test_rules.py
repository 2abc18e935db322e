"""The adapter's decisions that need no network."""

import base64
import json

import pytest

from glowplug.clouds.aws.ecr import EcrHost
from glowplug.registry.auth import Authorization, Challenge, read_token
from glowplug.registry.credentials import Login, logins_for
from glowplug.registry.errors import Unreachable
from glowplug.registry.identity import uses_identity
from glowplug.registry.reference import ImageRef
from glowplug.registry.settings import RegistrySettings
from glowplug.registry.transport import retry_after
from glowplug.registry.urls import base_url, resolve_url
from tests.support.registries import pull_secret

ECR = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"


@pytest.mark.parametrize(
    ("key", "image", "matches"),
    [
        ("https://index.docker.io/v1/", "nginx", True),
        ("docker.io", "me/app", True),
        ("registry-1.docker.io/library", "nginx", True),
        ("docker.io", "quay.io/me/app", False),
        ("https://r.example.com/v2/", "r.example.com/app", True),
        ("*.example.com", "r.example.com/app", True),
        ("*.example.com", "a.r.example.com/app", False),
        ("*.example.com", "example.com/app", False),
        ("r.example.com", "r.example.com:5000/app", False),
        ("r*.example.com:5000", "r1.example.com:5000/app", True),
        ("r.example.com", "r.example.com.evil.test/app", False),
        ("r.example.com/team", "r.example.com/team/app", True),
        ("r.example.com/team", "r.example.com/other/app", False),
        ("[::1]:5000", "[::1]:5000/app", True),
    ],
)
def test_keys_match_as_for_the_kubelet(key, image, matches):
    assert logins_for(ImageRef.parse(image), [pull_secret({key: "u:p"})]) == [Login("u", "p")] * matches


def test_the_most_specific_login_is_first_and_malformed_secrets_are_passed_over():
    legacy = base64.b64encode(json.dumps({"r.io/a": {"username": "old", "password": "hunter2"}}).encode())
    secrets = [
        {"type": "Opaque"},
        {"type": "kubernetes.io/dockerconfigjson", "data": {".dockerconfigjson": "bm90IGpzb24="}},
        pull_secret({"*.io": "glob:p", "r.io": "host:p", "r.io/": "no colon"}),
        {"type": "kubernetes.io/dockercfg", "data": {".dockercfg": legacy.decode()}},
    ]
    logins = logins_for(ImageRef.parse("r.io/a/b"), secrets)
    assert [login.username for login in logins] == ["old", "host", "glob"]
    assert "hunter2" not in repr(logins)


@pytest.mark.parametrize(
    ("header", "challenge"),
    [
        ('Bearer realm="r",service="s",scope="repository:a:pull,push"', ("r", "s", "repository:a:pull,push")),
        ('Basic realm="x", bearer Realm=r, service = "a \\"b\\""', ("r", 'a "b"', "")),
        ('Basic realm="https://ecr",service="ecr"', ()),
    ],
)
def test_challenges(header, challenge):
    assert Challenge.parse(header) == Challenge(*challenge)


def test_token_answers():
    assert read_token(b'{"access_token": "t"}') == Authorization("Bearer t", 60)
    assert read_token(b'{"token": "t", "expires_in": 300}') == Authorization("Bearer t", 300)
    assert {read_token(body) for body in (b"[]", b"{}", b"x", b'{"token": "a\\nb"}')} == {None}


@pytest.mark.parametrize(
    ("settings", "url"),
    [
        (RegistrySettings("docker.io"), "https://registry-1.docker.io"),
        (RegistrySettings("localhost:5000"), "http://localhost:5000"),
        (RegistrySettings("[::1]:5000"), "http://[::1]:5000"),
        (RegistrySettings("127.0.0.1.example.com"), "https://127.0.0.1.example.com"),
        (RegistrySettings("r.example.com", plain_http=True), "http://r.example.com"),
    ],
)
def test_only_loopback_is_plain_http_by_default(settings, url):
    assert base_url(settings) == url


@pytest.mark.parametrize("target", ["http://r.test/x", "file:///x", "https://localhost/", "https://[bad"])
def test_a_registry_cannot_send_us_somewhere_unsafe(target):
    with pytest.raises(Unreachable, match=r"r\.test points to"):
        resolve_url("https://r.test/v2/", target)


def test_retry_after():
    headers = ["7", "", "soon", "999999", "Wed, 21 Oct 2015 07:28:00 GMT"]
    assert [retry_after(header) for header in headers] == [7, 60, 60, 3600, 1]


@pytest.mark.parametrize(
    ("host", "identity", "variable", "used"),
    [
        ("europe-west1-docker.pkg.dev", None, "K_SERVICE", True),
        ("eu.gcr.io", None, "K_SERVICE", True),
        ("gcr.io", None, "AWS_LAMBDA_FUNCTION_NAME", False),
        ("gcr.io", True, "HOME", True),
        ("gcr.io", False, "K_SERVICE", False),
        ("gcr.io.example.com", True, "K_SERVICE", False),
        (ECR, None, "AWS_LAMBDA_FUNCTION_NAME", True),
        (ECR, None, "K_SERVICE", False),
        ("public.ecr.aws", None, "AWS_LAMBDA_FUNCTION_NAME", False),
    ],
)
def test_the_functions_identity_goes_only_to_its_own_cloud(host, identity, variable, used):
    assert uses_identity(RegistrySettings(host, identity=identity), {variable: "x"}) == used
    assert not uses_identity(RegistrySettings(host, plain_http=True, identity=True), {variable: "x"})


@pytest.mark.parametrize(
    ("rest", "region"),
    [
        ("dkr.ecr.us-gov-west-1.amazonaws.com", "us-gov-west-1"),
        ("dkr.ecr-fips.us-east-2.amazonaws.com", "us-east-2"),
        ("dkr.ecr.cn-north-1.amazonaws.com.cn", "cn-north-1"),
        ("dkr-ecr.us-west-2.on.aws", "us-west-2"),
        ("dkr-ecr-fips.us-west-2.on.aws", "us-west-2"),
        ("dkr-ecr.cn-northwest-1.on.amazonwebservices.com.cn", "cn-northwest-1"),
        ("dkr.ecr.eusc-de-east-1.amazonaws.eu", "eusc-de-east-1"),
        ("dkr.ecr.us-iso-east-1.c2s.ic.gov", "us-iso-east-1"),
        ("dkr.ecr.us-isob-east-1.sc2s.sgov.gov", "us-isob-east-1"),
        ("dkr.ecr.eu-isoe-west-1.cloud.adc-e.uk", "eu-isoe-west-1"),
        ("dkr.ecr.us-isof-south-1.csp.hci.ic.gov", "us-isof-south-1"),
        ("dkr.ecr.us-east-1.amazonaws.com.example.com", None),
        ("dkr.ecr.s3-us-west-2.amazonaws.com", None),
    ],
)
def test_ecr_hosts(rest, region):
    host = f"123456789012.{rest}"
    assert EcrHost.parse(host) == (region and EcrHost(host, region, "123456789012", "fips" in rest))
    assert EcrHost.parse(f"0{host}") is None
