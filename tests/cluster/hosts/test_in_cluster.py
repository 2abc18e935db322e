import shutil

from glowplug.cluster import connect
from glowplug.events.triggers import Tick
from glowplug.hosts.instance import Instance
from tests.support.api_front import front_of


def test_a_pod_uses_its_service_accounts_token_as_the_kubelet_replaces_it(
    sandbox, idle, tmp_path, monkeypatch
):
    monkeypatch.setattr(connect, "_SERVICE_ACCOUNT", tmp_path)
    shutil.copy(sandbox.ca_file, tmp_path / "ca.crt")
    with front_of(idle) as front:
        host, port = front.address.split(":")
        pod = {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}
        instance = Instance(pod | {"GLOWPLUG_NAMESPACE": idle.namespace})
        for token in ("first", "second"):
            (tmp_path / "token").write_text(f"{token}\n")
            front.accepts, front.requests = token.__eq__, []
            assert instance.handle("tick", [Tick()]) == {} and front.requests
