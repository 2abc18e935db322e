"""The pull pod adapts to quotas, to its platform and to what the runtime reports."""

import pytest

from glowplug.capabilities.warm.kubelet_checks import findings
from glowplug.capabilities.warm.nodes.image_list import listed_images
from glowplug.capabilities.warm.pulls import job, quota, starting_pods
from glowplug.config.common import Common


def refusal(requested, used, limited, resource="limits.memory"):
    amounts = f"requested: {resource}={requested}, used: {resource}={used}, limited: {resource}={limited}"
    return f'pods "warm-0-abcde" is forbidden: exceeded quota: small, {amounts}'


@pytest.mark.parametrize(
    ("message", "containers", "at_once", "after_waiting"),
    [
        (refusal("576Mi", "0", "512Mi"), 9, True, True),
        (refusal("576Mi", "512Mi", "1Gi"), 9, False, True),
        (refusal("576Mi", "1000Mi", "1Gi"), 9, False, False),
        (refusal("576Mi", "0", "100Mi"), 9, False, False),
        (refusal("128Mi", "0", "100Mi"), 2, False, False),
        (refusal("900m", "0", "500m", "requests.cpu"), 9, True, True),
        (refusal("1", "0", "0", "pods"), 9, False, False),
        ("exceeded quota", 9, False, False),
    ],
)
def test_a_job_is_split_only_if_a_smaller_pod_can_fit(message, containers, at_once, after_waiting):
    assert quota.needs_smaller_pod(message, containers, has_waited=False) == at_once
    assert quota.needs_smaller_pod(message, containers, has_waited=True) == after_waiting


@pytest.mark.parametrize(
    ("node", "requests"),
    [
        ("gke-shop-pool-1", {"cpu": "0", "memory": "0"}),
        ("gk3-shop-pool-1", {"cpu": "10m", "memory": str(32 << 20), "ephemeral-storage": str(16 << 20)}),
    ],
)
def test_only_on_autopilot_does_a_container_request_something(node, requests):
    template = job.pod_template(node, ["a.io/a:1"], (), job.PodOptions(Common(), 1000), "Always")
    assert [each["resources"]["requests"] for each in template["spec"]["containers"]] == [requests] * 2


def test_the_helpers_volume_cannot_inherit_noexec():
    """No real node can show this, since the sandbox's runc clears that flag from a volume on disk too."""
    template = job.pod_template("node", ["a.io/a:1"], (), job.PodOptions(Common(), 1000), "Always")
    assert template["spec"]["volumes"] == [{"name": "glowplug", "emptyDir": {"medium": "Memory"}}]


def test_dockers_short_names_are_completed():
    digest = "sha256:" + "1" * 64
    names = ["nginx:1.27", f"nginx@{digest}", "grafana/loki:3", "quay.io/a/b:1", "<none>:<none>"]
    status = {"images": [{"names": names}], "nodeInfo": {"containerRuntimeVersion": "docker://27.1.1"}}
    assert listed_images(status)[0]["names"] == [
        "docker.io/library/nginx:1.27",
        f"docker.io/library/nginx@{digest}",
        "docker.io/grafana/loki:3",
        "quay.io/a/b:1",
        "<none>:<none>",
    ]


RUNNING = {"state": {"running": {}}, "imageID": "a.io/init@sha256:1"}


def waits(reason):
    return {"state": {"waiting": {"reason": reason}}}


@pytest.mark.parametrize(
    ("init", "init_status", "status", "is_pulling"),
    [
        ({}, waits("PodInitializing"), waits("PodInitializing"), True),
        ({}, RUNNING, waits("PodInitializing"), False),
        ({"restartPolicy": "Always"}, RUNNING, waits("PodInitializing"), True),
        ({}, waits("ImagePullBackOff"), waits("PodInitializing"), False),
        ({}, RUNNING | {"state": {"terminated": {}}}, waits("CreateContainerConfigError"), False),
    ],
)
def test_which_pending_pods_may_be_pulling(init, init_status, status, is_pulling):
    metadata = {"name": "web", "namespace": "shop", "uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    spec = {
        "nodeName": "node",
        "initContainers": [{"name": "init", "image": "a.io/init", **init}],
        "containers": [{"name": "web", "image": "a.io/web"}],
    }
    statuses = {
        "initContainerStatuses": [{"name": "init", **init_status}],
        "containerStatuses": [{"name": "web", **status}],
    }
    assert bool(starting_pods.parse({"metadata": metadata, "spec": spec, "status": statuses})) == is_pulling


@pytest.mark.parametrize(
    ("config", "unpinned", "pinned"),
    [
        ({"imageMaximumGCAge": "0s", "imageGCHighThresholdPercent": 85, "nodeStatusMaxImages": -1}, [], []),
        ({"imageMaximumGCAge": "3m0s"}, ["WillCollect"], []),
        ({"imageGCHighThresholdPercent": 50}, ["WillCollect"], []),
        ({"nodeStatusMaxImages": 10}, ["ShortImageList"], ["ShortImageList"]),
        (
            {"imageServiceEndpoint": "unix:///run/soci-snapshotter-grpc/a.sock"},
            ["LazyPulling"],
            ["LazyPulling"],
        ),
    ],
)
def test_what_doctor_finds_in_a_kubelets_settings(config, unpinned, pinned):
    assert [each.reason for each in findings("node", config, pins_everything=False)] == unpinned
    assert [each.reason for each in findings("node", config, pins_everything=True)] == pinned
