import base64
import hmac
import time

import pytest

from glowplug.clouds import secrets
from glowplug.clouds.google import oidc
from glowplug.errors import GlowplugError
from glowplug.events.auth import Authenticator
from glowplug.events.http_request import HttpRequest
from tests.support.google import ACCOUNT, google_cloud, id_token

TOKENS = {"GLOWPLUG_WEBHOOK_TOKEN": "new+1, old"}
BODY = b'{"a": 1}'


def allows(environ, headers=None, query=""):
    return Authenticator(environ).allows(HttpRequest("POST", headers or {}, query, lambda: BODY))


def signature(key, body=BODY, algorithm="sha256"):
    return hmac.new(key.encode(), body, algorithm).hexdigest()


WAYS = [
    lambda token: ({"authorization": f"Bearer {token}"}, ""),
    lambda token: ({"authorization": token}, ""),
    lambda token: ({"authorization": "Basic " + base64.b64encode(f"any:{token}".encode()).decode()}, ""),
    lambda token: ({}, f"a=1&token={token}"),
    lambda token: ({}, f"token={token.replace('+', '%2B')}"),
    lambda token: ({"x-hub-signature-256": f"sha256={signature(token)}"}, ""),
    lambda token: ({"x-jfrog-event-auth": signature(token)}, ""),
    lambda token: ({"x-jfrog-event-auth": token}, ""),
    lambda token: ({"x-gitea-signature": signature(token)}, ""),
    lambda token: ({"x-nexus-webhook-signature": signature(token, algorithm="sha1")}, ""),
]


@pytest.mark.parametrize("way", WAYS)
def test_both_tokens_of_a_rotation_are_valid_and_no_other(way):
    assert allows(TOKENS, *way("new+1")) and allows(TOKENS, *way("old"))
    assert not any(allows(TOKENS, *way(wrong)) for wrong in ("", "ol", "older", "OLD", "öld", "new+1, old"))


def test_a_signature_holds_for_one_body():
    assert not allows(TOKENS, {"x-hub-signature-256": f"sha256={signature('old', b'other')}"})


@pytest.mark.parametrize("environ", [{}, {"GLOWPLUG_WEBHOOK_TOKEN": " , "}])
def test_with_nothing_configured_everybody_is_refused(environ):
    assert not any(allows(environ, *way("")) for way in WAYS)


def test_the_platform_may_vouch_but_a_configured_check_still_applies():
    assert allows({"GLOWPLUG_AUTH": "platform"})
    assert not allows({"GLOWPLUG_AUTH": "platform", **TOKENS})


@pytest.mark.parametrize(
    "environ",
    [{"GLOWPLUG_AUTH": "none"}, {"GLOWPLUG_OIDC_AUDIENCE": "a"}, {"GLOWPLUG_WEBHOOK_TOKEN_SECRET": "hush"}],
)
def test_a_wrong_environment_is_named(environ):
    with pytest.raises(GlowplugError) as raised:
        Authenticator(environ)
    said = f"{raised.value} {raised.value.fix}"
    assert next(iter(environ)) in said and "hush" not in said


def test_a_google_token_must_be_signed_current_and_meant_for_us(monkeypatch):
    environ = {"GLOWPLUG_OIDC_AUDIENCE": "https://us.test", "GLOWPLUG_OIDC_EMAILS": f"x@y.test,{ACCOUNT}"}

    def passes(token):
        return allows(environ, {"authorization": f"Bearer {token}"})

    with google_cloud() as google:
        monkeypatch.setattr(oidc, "CERTIFICATES_URL", f"http://{google.host}/certs")
        assert passes(id_token("https://us.test"))
        assert not passes(id_token("https://them.test"))
        for claims in (
            {"email": "stranger@example.com"},
            {"email_verified": False},
            {"iss": "https://issuer.test"},
            {"exp": int(time.time()) - 120},
            {"signed_with": "another-key"},
            {"key_id": "another-key"},
        ):
            assert not passes(id_token("https://us.test", **claims)), claims
        assert not any(map(passes, ["a.b.c", "..", "e30.e30.", "W10.W10.W10"]))
        assert google.requests == ["/certs"]


def test_a_stored_token_is_read_again_and_outlasts_a_short_outage(monkeypatch):
    name, start = "projects/p/secrets/hook", time.time()
    authenticator = Authenticator({"GLOWPLUG_WEBHOOK_TOKEN_SECRET": name})

    def is_valid(token):
        return authenticator.allows(HttpRequest("POST", {}, f"token={token}", bytes))

    def valid_after(seconds):
        monkeypatch.setattr(time, "time", lambda: start + seconds)
        return [token for token in ("one", "two") if is_valid(token)]

    with google_cloud() as google:
        monkeypatch.setattr(secrets, "SECRET_MANAGER_URL", f"http://{google.host}")
        google.secrets[f"{name}/versions/latest"] = b"one\n"
        assert valid_after(0) == ["one"]
        google.secrets[f"{name}/versions/latest"] = b"two"
        assert (valid_after(60), valid_after(301)) == (["one"], ["two"])
        google.status = 503
        assert valid_after(650) == ["two"]
        with pytest.raises(GlowplugError, match="503"):
            valid_after(800)
