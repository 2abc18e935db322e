"""Glowplug and the real kubectl are given the same files, and must make the same call or both refuse."""

import base64
import json
import os
import subprocess
from contextlib import suppress

import pytest
import yaml

from glowplug.cluster.connect import find_endpoint
from glowplug.cluster.transport import Transport
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError
from tests.sandbox import tools
from tests.support.hosts import background
from tests.support.tls_servers import Certificate, Recorder

ROOT = Certificate("root")
INTERMEDIATE = Certificate("intermediate", ROOT)
SERVER = Certificate("server", INTERMEDIATE)
CLIENT = Certificate("client", ROOT)
EXEC_VERSION = "client.authentication.k8s.io/v1"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class Scenario:
    def __init__(self, folder, api, proxy):
        self.folder = folder
        self.api = api
        self.proxy = proxy
        self.environ = {"HOME": str(folder), "PATH": os.environ["PATH"]}
        self._paths = []

    def file(self, name, text):
        path = self.folder / name
        path.write_text(text)
        return path

    def kubeconfig(self, name="main", current=None, cluster=None, user=None):
        """Adds a file to KUBECONFIG. The path in its server's URL shows which file a call came from."""
        file_name = f"config-{len(self._paths)}"
        defaults = {
            "server": f"https://{self.api.host}/{file_name}",
            "certificate-authority-data": encoded(ROOT.pem),
        }
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name if current is None else current,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": defaults | (cluster or {})}],
            "users": [{"name": name, "user": user or {"token": file_name}}],
        }
        self.add_path(self.file(file_name, yaml.safe_dump(content)))

    def add_path(self, path):
        self._paths.append(str(path))
        self.environ["KUBECONFIG"] = os.pathsep.join(self._paths)

    def plugin(self, script, **settings):
        self.file("plugin", f"#!/bin/sh\n{script}\n").chmod(0o755)
        defaults = {"apiVersion": EXEC_VERSION, "command": "./plugin", "interactiveMode": "Never"}
        return {"exec": defaults | settings}

    def with_kubectl(self):
        command = [tools.control_plane() / "kubectl", "get", "--raw", "/who"]
        subprocess.run(command, env=self.environ, stdin=subprocess.DEVNULL, capture_output=True)
        return self.take_calls()

    def with_glowplug(self):
        with suppress(GlowplugError):
            call(Transport(find_endpoint(self.environ)))
        return self.take_calls()

    def take_calls(self):
        calls = self.proxy.calls + self.api.calls
        self.proxy.calls = []
        self.api.calls = []
        return calls


def call(transport):
    transport.call("GET", "/who", {}, {}, None, Deadline(60))


@pytest.fixture
def scenario(tmp_path):
    certificate_file = tmp_path / "server.pem"
    certificate_file.write_text(SERVER.pem + INTERMEDIATE.pem + SERVER.key_pem)
    with background(Recorder(certificate_file, ROOT.pem)) as api, background(Recorder(upstream=api)) as proxy:
        yield Scenario(tmp_path, api, proxy)


def printing(**status):
    credential = {"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status}
    return f"cat <<END\n{json.dumps(credential)}\nEND"


def agreed_calls(scenario):
    expected = scenario.with_kubectl()
    calls = scenario.with_glowplug()
    assert [(each.headers, each.client_certificate) for each in calls] == [
        (each.headers, each.client_certificate) for each in expected
    ]
    return calls


def test_the_first_files_current_context_wins(scenario):
    scenario.kubeconfig("staging")
    scenario.kubeconfig("production")
    (made,) = agreed_calls(scenario)
    assert made.path == "/config-0/who"


def test_the_first_file_wins_for_an_entry_that_two_define(scenario):
    scenario.kubeconfig(current="")
    scenario.kubeconfig(user={"token": "second", "as": "someone"})
    (made,) = agreed_calls(scenario)
    assert made.path == "/config-0/who"


def test_missing_and_empty_files_are_skipped(scenario):
    scenario.add_path(scenario.folder / "missing")
    scenario.add_path("")
    scenario.add_path(scenario.file("empty", ""))
    scenario.kubeconfig("staging", current="")
    scenario.kubeconfig("production")
    (made,) = agreed_calls(scenario)
    assert made.path == "/config-4/who"


USERS = {
    "impersonation": {
        "token": "t",
        "as": "jane",
        "as-uid": "7",
        "as-groups": ["developers", "a,b"],
        "as-user-extra": {"example.com/scope": ["read", "write"]},
    },
    "a token file": {"tokenFile": "token"},
    "a token file and a token": {"tokenFile": "token", "token": "inline"},
    "a password": {"username": "jane", "password": "p:w"},
    "a certificate as data": {
        "client-certificate-data": encoded(CLIENT.pem),
        "client-key-data": encoded(CLIENT.key_pem),
    },
    "a certificate in files": {"client-certificate": "client.crt", "client-key": "client.key"},
}


@pytest.mark.parametrize("name", USERS)
def test_users(scenario, name):
    scenario.file("token", "from-the-file\n")
    scenario.file("client.crt", CLIENT.pem)
    scenario.file("client.key", CLIENT.key_pem)
    scenario.kubeconfig(user=USERS[name])
    (made,) = agreed_calls(scenario)
    assert made.headers or made.client_certificate


CLUSTERS = {
    "an intermediate CA": {"certificate-authority-data": encoded(INTERMEDIATE.pem)},
    "a CA in a file": {"certificate-authority-data": None, "certificate-authority": "ca.crt"},
    "no verification": {"certificate-authority-data": None, "insecure-skip-tls-verify": True},
    "a server name": {"tls-server-name": "api.test"},
}


@pytest.mark.parametrize("name", CLUSTERS)
def test_clusters(scenario, name):
    scenario.file("ca.crt", ROOT.pem)
    scenario.kubeconfig(cluster=CLUSTERS[name])
    assert agreed_calls(scenario)


def test_a_proxy_url_with_a_login(scenario):
    scenario.kubeconfig(
        cluster={"proxy-url": f"http://me:p%40ss@{scenario.proxy.host}"}, user=USERS["impersonation"]
    )
    tunnel, _ = agreed_calls(scenario)
    assert tunnel.headers == (f"proxy-authorization: Basic {encoded('me:p@ss')}",)


def test_a_plugin_gets_its_arguments_its_variables_and_the_cluster(scenario):
    script = f'echo "$KUBERNETES_EXEC_INFO" | tr -d " " >> {scenario.folder}/info\n' + printing(
        token="$1-$TEAM"
    )
    variables = [{"name": "TEAM", "value": "shop"}]
    scenario.kubeconfig(user=scenario.plugin(script, args=["jane"], env=variables, provideClusterInfo=True))
    (made,) = agreed_calls(scenario)
    assert made.headers == ("authorization: Bearer jane-shop",)
    from_kubectl, from_glowplug = (scenario.folder / "info").read_text().split()
    assert json.loads(from_glowplug) == json.loads(from_kubectl)


def test_a_plugin_may_give_a_certificate(scenario):
    script = printing(clientCertificateData=CLIENT.pem, clientKeyData=CLIENT.key_pem)
    scenario.kubeconfig(user=scenario.plugin(script))
    (made,) = agreed_calls(scenario)
    assert made.client_certificate == "client"


REFUSED = {
    "a missing plugin": lambda scenario: {"user": scenario.plugin("", command="no-such-plugin")},
    "a failing plugin": lambda scenario: {"user": scenario.plugin("exit 1")},
    "a plugin that prints nonsense": lambda scenario: {"user": scenario.plugin("echo hello")},
    "a plugin without a token": lambda scenario: {"user": scenario.plugin(printing())},
    "a missing token file": lambda scenario: {"user": {"tokenFile": "missing"}},
    "groups without a user": lambda scenario: {"user": {"token": "t", "as-groups": ["a"]}},
    "a proxy without a scheme": lambda scenario: {"cluster": {"proxy-url": scenario.proxy.host}},
    "an unknown context": lambda scenario: {"current": "other"},
    "another server name": lambda scenario: {"cluster": {"tls-server-name": "other.test"}},
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_kubectl_refuses_is_never_sent(scenario, name):
    scenario.kubeconfig(**REFUSED[name](scenario))
    assert agreed_calls(scenario) == []


def test_a_rotated_token_file_and_an_expired_plugin_token_are_read_again(scenario):
    script = printing(token=f"$(cat {scenario.folder}/token)", expirationTimestamp="2001-01-01T00:00:00Z")
    scenario.kubeconfig("file", user={"tokenFile": "token"})
    scenario.kubeconfig("plugin", user=scenario.plugin(script))
    for context in ("file", "plugin"):
        scenario.file("token", "old")
        transport = Transport(find_endpoint(scenario.environ | {"GLOWPLUG_CONTEXT": context}))
        scenario.file("token", "new")
        call(transport)
        (made,) = scenario.take_calls()
        assert made.headers == ("authorization: Bearer new",)


def test_an_oidc_token_that_is_still_valid_is_used(scenario):
    claims = encoded(json.dumps({"exp": 2**33})).rstrip("=")
    config = {
        "id-token": f"e30.{claims}.c2ln",
        "client-id": "a",
        "idp-issuer-url": f"https://{scenario.api.host}",
    }
    scenario.kubeconfig(user={"auth-provider": {"name": "oidc", "config": config}})
    (made,) = agreed_calls(scenario)
    assert made.headers == (f"authorization: Bearer {config['id-token']}",)


@pytest.mark.parametrize(
    "text", ["users: [{name: a, user: {token: hush", "users: [{user: {token: [hush]}}]", "hush"]
)
def test_a_malformed_file_is_not_quoted(scenario, text):
    scenario.add_path(scenario.file("config", text))
    with pytest.raises(GlowplugError, match="cannot use the kubeconfig") as raised:
        find_endpoint(scenario.environ)
    assert "hush" not in str(raised.value)
