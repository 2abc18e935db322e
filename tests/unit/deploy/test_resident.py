import pytest
import yaml
from click.testing import CliRunner

from glowplug.admin.serve_deployment import ServeDeployment
from glowplug.cli.init import command
from glowplug.errors import GlowplugError


def pod(text="warm: []", **settings):
    return ServeDeployment(**settings).manifests(text, "ops")[0]["spec"]["template"]["spec"]


def environment(spec):
    return {entry["name"]: entry["value"] for entry in spec["containers"][0]["env"]}


def test_by_default_it_is_told_only_its_namespace():
    assert environment(pod()) == {"GLOWPLUG_NAMESPACE": "ops"}
    assert not {"tolerations", "imagePullSecrets"} & pod().keys()


def test_every_client_is_pointed_at_the_mounted_authorities():
    spec = pod(ca_config_map="roots", https_proxy="http://proxy:3128", no_proxy=".corp")
    mount, volume = spec["containers"][0]["volumeMounts"][-1], spec["volumes"][-1]
    assert (volume["name"], volume["configMap"]["name"]) == (mount["name"], "roots")
    path, variables = f"{mount['mountPath']}/{volume['configMap']['items'][0]['path']}", environment(spec)
    assert variables["SSL_CERT_FILE"] == variables["AWS_CA_BUNDLE"] == path
    assert (variables["HTTPS_PROXY"], variables["NO_PROXY"]) == ("http://proxy:3128", ".corp")


def test_it_is_not_held_by_the_gate_that_it_opens():
    assert pod("gate: {taint: example.com/cold}")["tolerations"] == [
        {"key": "example.com/cold", "operator": "Exists"}
    ]


@pytest.mark.parametrize(
    ("proxy", "cause"), [("proxy:3128", "is not a URL"), ("http://me:hush@proxy:3128", "would show")]
)
def test_a_proxy_that_will_not_do_is_refused_without_its_password(proxy, cause):
    with pytest.raises(GlowplugError, match=cause) as refusal:
        ServeDeployment(https_proxy=proxy)
    assert "hush" not in str(refusal.value)


def test_init_prints_it_only_when_asked():
    def kinds(*flags):
        return [body["kind"] for body in yaml.safe_load_all(CliRunner().invoke(command, flags).stdout)]

    assert kinds("--serve") == [*kinds(), "Deployment", "Service"]
    refused = CliRunner().invoke(command, ["--image", "glowplug:1"])
    assert refused.exit_code == 2
    assert "--image needs --serve" in refused.stderr
