"""For odd but real names, Secrets, manifests and registries, a control pod and Glowplug must agree."""

import base64
import gzip
import json
from contextlib import ExitStack
from dataclasses import dataclass
from urllib.parse import parse_qs

import pytest

from tests.support import warm
from tests.support.registries import CONFIG, LAYER, MANIFEST, StubRegistry, archive, digest_of
from tests.support.waiting import eventually
from tests.support.workloads import pod_spec, workload

pytestmark = pytest.mark.real_nodes

LOGIN = "user:pass:word"
AUTH = base64.b64encode(LOGIN.encode()).decode()
AMD64 = {"os": "linux", "architecture": "amd64"}


@dataclass
class Case:
    name: str
    image: str
    secret: bytes = b""


def image(registry, platform=AMD64, config_type=CONFIG, rename=str, **extra):
    """One that a runtime can unpack. `rename` changes the names of its manifest's fields."""
    content = archive({"id": warm.unique()})
    config = {**AMD64, "rootfs": {"type": "layers", "diff_ids": [digest_of(content)]}}
    layers = [registry.put(gzip.compress(content), LAYER)]
    manifest = {"schemaVersion": 2, "config": registry.put(config, config_type), "layers": layers, **extra}
    return registry.put({rename(key): value for key, value in manifest.items()}, MANIFEST) | {
        "platform": platform
    }


def manifest_cases(registry):
    def for_platform(**platform):
        return registry.index(image(registry, platform))

    descriptors = {
        "plain": image(registry),
        "artifact-type": image(registry, artifactType="application/vnd.example.app"),
        "null-manifests": image(registry, manifests=None),
        "capital-fields": image(registry, rename=str.title),
        "x86-64": for_platform(os="linux", architecture="x86_64"),
        "capital-platform": for_platform(os="Linux", architecture="AMD64"),
        "no-os": for_platform(architecture="amd64"),
        "only-386": for_platform(os="linux", architecture="386"),
        "variant-v1": for_platform(**AMD64, variant="v1"),
        "nested-index": registry.index(registry.index(image(registry))),
        "typed-entry": registry.index(image(registry) | {"artifactType": "application/vnd.example.app"}),
        "only-windows": for_platform(os="windows", architecture="amd64"),
        "only-v3": for_platform(**AMD64, variant="v3"),
        "chart": image(registry, config_type="application/vnd.cncf.helm.config.v1+json"),
    }
    for name, descriptor in descriptors.items():
        registry.tag(f"{name}:v1", descriptor)
        yield Case(name, f"{registry.host}/{name}:v1")
    pinned = registry.tag("pinned:v1", image(registry))
    yield Case("tag-and-digest", f"{registry.host}/pinned:no-such-tag@{pinned.digest}")
    registry.tag("a__b/c--d.e:_V1", image(registry))
    yield Case("separators", f"{registry.host}/a__b/c--d.e:_V1")


def secret_cases(registry):
    """The registry wants LOGIN."""
    host = registry.host
    user, _, password = LOGIN.partition(":")
    documents = {
        "capital-keys": {"Auths": {host: {"Username": user, "Password": password}}},
        "null-fields": {"auths": {host: {"auth": AUTH, "username": None, "password": None}}},
        "unpadded": {"auths": {host: {"auth": AUTH.rstrip("=")}}},
        "url-key": {"auths": {f"https://someone@{host}/v2/?x=1": {"auth": AUTH}}},
        "glob": {"auths": {host.replace("127.", "*."): {"auth": AUTH}}},
        "latin-1": {"auths": {host: {"auth": AUTH, "email": "é"}}},
    }
    for name, document in documents.items():
        registry.tag(f"{name}:v1", image(registry))
        yield Case(name, f"{host}/{name}:v1", json.dumps(document, ensure_ascii=False).encode("latin-1"))


def login_for(host):
    return json.dumps({"auths": {host: {"auth": AUTH}}}).encode()


def mixed_case_host(registry):
    host = f"LocalHost:{registry.server_port}"
    registry.tag("mixed:v1", image(registry))
    return Case("mixed-case-host", f"{host}/mixed:v1", login_for(host))


def redirect(first, second):
    second.tag("moved:v1", image(second))
    first.intercept = lambda request: (307, {"Location": second.url + request.path}, b"")
    return Case("redirect", f"{first.host}/moved:v1")


def oauth_only(registry):
    def token_service(request):
        if not request.path.startswith("/token"):
            return None
        form = parse_qs(request.body.decode())
        if request.method != "POST" or f"{form['username'][0]}:{form['password'][0]}" != LOGIN:
            return 405, {}, b""
        return 200, {}, json.dumps({"access_token": f"{registry.token}/{form['scope'][0]}"}).encode()

    registry.intercept = token_service
    registry.tag("oauth:v1", image(registry))
    return Case("oauth-only", f"{registry.host}/oauth:v1", login_for(registry.host))


def control_pods_pull(sandbox, namespace, cases, node):
    """The names of the cases whose image an ordinary pod gets."""
    for case in cases:
        secrets = [case.name] if case.secret else []
        spec = pod_spec(case.image, secrets=secrets, nodeName=node, hostNetwork=True, restartPolicy="Never")
        sandbox.admin.create(
            workload("Pod", namespace, case.name, spec | {"automountServiceAccountToken": False})
        )

    def verdicts():
        found = {}
        for event in sandbox.admin.list("Event", namespace, fields="source=kubelet"):
            if event["message"].startswith(
                ("Successfully pulled", "Failed to pull", "Failed to apply default")
            ):
                found[event["involvedObject"]["name"]] = event["reason"] == "Pulled"
        return len(found) == len(cases) and found

    return {name for name, was_pulled in eventually(verdicts, timeout=120).items() if was_pulled}


def test_glowplug_warms_what_a_pod_can_pull_under_the_pods_name(glowplug, sandbox, tmp_path):
    control_node, our_node = sandbox.nodes
    certificate = tmp_path / "server.pem"
    certificate.write_text(
        "".join((sandbox.layout.state / name).read_text() for name in ("server.crt", "server.key"))
    )

    with ExitStack() as stack:

        def registry(*arguments):
            return stack.enter_context(StubRegistry(*arguments))

        with_tls = registry("basic", LOGIN, certificate)
        cases = [
            *manifest_cases(registry()),
            *secret_cases(registry("basic", LOGIN)),
            mixed_case_host(with_tls),
            redirect(registry(), registry("bearer")),
            oauth_only(registry("bearer", LOGIN)),
        ]
        rules = [
            warm.rule(
                [case.image], warm.named(our_node), case.name, pullSecrets=[case.name] * bool(case.secret)
            )
            for case in cases
        ]
        settings = {"host": f"localhost:{with_tls.server_port}", "ca": sandbox.ca_file.read_text()}
        glowplug.install({"warm": rules, "registries": [settings]})
        control = warm.unique("control")
        sandbox.admin.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": control}})
        stack.callback(sandbox.admin.delete, "Namespace", control)
        eventually(lambda: sandbox.admin.get("ServiceAccount", "default", control))
        for case in (case for case in cases if case.secret):
            for namespace in (control, glowplug.namespace):
                secret = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson"}
                secret["metadata"] = {"name": case.name, "namespace": namespace}
                sandbox.admin.create(
                    secret | {"data": {".dockerconfigjson": base64.b64encode(case.secret).decode()}}
                )

        pulled = control_pods_pull(sandbox, control, cases, control_node)
        glowplug.sync()

    rows = glowplug.status()["capabilities"]["warm"]["items"]
    ours = {
        row["facts"]["rules"][0]
        for row in rows
        if row["ready"] and row["facts"]["checked"] and row["facts"]["bytes"]
    }
    assert ours == pulled
    assert {case.name for case in cases} - pulled == {"only-windows", "only-v3", "chart", "null-manifests"}
    names = sandbox.ctr(our_node, "images", "list", "--quiet").split()
    assert all(case.image in names for case in cases if case.name in pulled and "@" not in case.image)
