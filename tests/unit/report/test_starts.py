"""From the kubelets' Events to cold and warm starts."""

import pytest

from glowplug.reconcile.starts import events
from glowplug.reconcile.starts.classify import classify
from glowplug.reconcile.starts.pods import Pod, workload_of
from tests.support.pulled import event, present, pulled

NOW = 1_800_000_000


def pod(name, policy="IfNotPresent", image="web:v1", namespace="shop", **metadata):
    metadata |= {"name": name, "namespace": namespace, "uid": f"Pod-{namespace}-{name}"}
    return Pod.parse(
        {"metadata": metadata, "spec": {"containers": [{"image": image, "imagePullPolicy": policy}]}}
    )


def starts(bodies, *pods):
    return classify(map(events.parse, bodies), {each.uid: each for each in pods}, "glowplug")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('Successfully pulled image "a:1" in 1.234567891s', (1.235, 1.235, 0)),
        ('Successfully pulled image "a:1" in 977ms (1m2.3s including waiting)', (0.977, 62.3, 0)),
        (
            'Successfully pulled image "a:1" in 1h0m2s (1h1m0s including waiting). Image size: 7 bytes.',
            (3602, 3660, 7),
        ),
        (
            'Successfully pulled image "a:1" in 512.3µs (0s including waiting). Image size: 0 bytes.',
            (0, 0, 0),
        ),
        ('(combined from similar events): Successfully pulled image "a:1" in 2s', (2, 2, 0)),
        ('Successfully pulled image "a:1" in 999999999h', (86400, 86400, 0)),
        ('Container image "a:1" already present on machine', (0, 0, 0)),
        ('Container image "a:1" already present on machine and can be accessed by the pod', (0, 0, 0)),
    ],
)
def test_every_kubelets_message_is_read(message, expected):
    parsed = events.parse(event(message, NOW))
    assert (parsed.image, parsed.node, parsed.container, parsed.at) == ("a:1", "node", "main", NOW)
    assert (round(parsed.seconds, 3), round(parsed.waited, 3), parsed.size) == expected
    assert parsed.asked_registry == ("Successfully" in message)


@pytest.mark.parametrize(
    "changes",
    [
        {"message": "Pulled the chart"},
        {"message": None},
        {"message": 'Successfully pulled image "a:1" in no time'},
        {"involvedObject": {"kind": "HelmRelease"}},
    ],
)
def test_other_programs_events_are_passed_over(changes):
    assert events.parse(event(present("a:1"), NOW) | changes) is None


def test_an_event_of_the_newer_api_is_read():
    series = {"count": 3, "lastObservedTime": "2027-01-15T08:01:00.000000Z"}
    body = event(present("a:1"), NOW, eventTime="2027-01-15T08:00:00.000000Z", series=series)
    body |= {"firstTimestamp": None, "lastTimestamp": None, "source": {}, "reportingInstance": "n1"}
    parsed = events.parse(body)
    assert (parsed.first_at, parsed.at, parsed.count, parsed.node) == (NOW, NOW + 60, 3, "n1")


@pytest.mark.parametrize(
    ("image", "seconds", "size", "policy", "is_cold", "is_estimate"),
    [
        ("web:v1", 0.05, 10**6, "IfNotPresent", True, False),
        ("web:v1", 0.05, 10**6, "Always", False, True),
        ("web:v1", 0.9, 10**6, "Always", False, True),
        ("web:v1", 2.5, 10**9, "Always", False, True),
        ("web:v1", 2.5, 10**6, "Always", True, True),
        ("web:v1", 40, 10**9, "Always", True, False),
        ("web:v1", 0.05, 10**6, None, False, True),
        ("web:v1", 0.9, 10**6, None, True, True),
        ("web:v1", 0.9, 10**9, None, False, True),
        ("web", 0.9, 10**6, None, False, True),
    ],
)
def test_a_pull_is_cold_if_it_downloaded(image, seconds, size, policy, is_cold, is_estimate):
    pods = [pod("a", policy, image)] if policy else []
    (start,) = starts([event(pulled(image, seconds, size=size), NOW, "a")], *pods)
    assert (start.is_cold, start.is_estimate, start.waited) == (is_cold, is_estimate, seconds * is_cold)


@pytest.mark.parametrize(
    ("second", "node", "waited", "downloaded"),
    [
        pytest.param(pulled("docker.io/library/web:v1", 4, size=5), "node", 0, 0, id="a slow check"),
        pytest.param(pulled("web:v1", 4, size=5), "other", 4, 5, id="another node"),
        pytest.param(pulled("web:v1", 0.1, size=6), "node", 0.1, 6, id="the tag has moved"),
        pytest.param(pulled("web:v1", 19, size=5), "node", 19, 5, id="it was collected"),
        pytest.param(pulled("web:v1", 0.1, 50, size=5), "node", 0, 0, id="queued behind another image"),
        pytest.param(pulled("web:v1", 0.1, 110, size=5), "node", 110, 0, id="queued behind the download"),
    ],
)
def test_the_nodes_earlier_download_is_evidence(second, node, waited, downloaded):
    first, later = starts([event(second, NOW + 100, node=node), event(pulled("web:v1", 20, size=5), NOW)])
    assert (first.waited, first.downloaded) == (20, 5)
    assert (later.waited, later.downloaded) == (waited, downloaded)


@pytest.mark.parametrize(
    ("namespace", "name", "container", "is_ours"),
    [
        ("glowplug", "warm-shop-3-x7k2p", "image-0", True),
        ("glowplug", "gate-0123456789abcdef-x7k2p", "helper", True),
        ("glowplug", "glowplug-catalog-hub-x7k2p", "catalog", True),
        ("other-glowplug", "warm-shop-3-x7k2p", "image-12", True),
        ("glowplug", "debug", "main", False),
        ("shop", "warm-cache-3-x7k2p", "main", False),
    ],
)
def test_our_own_pods_are_known_by_name_once_they_are_gone(namespace, name, container, is_ours):
    (start,) = starts([event(present("a:1"), NOW, name, namespace=namespace, container=container)])
    assert start.is_ours == is_ours


def test_our_own_pod_is_known_by_its_label():
    ours = pod("build", labels={"app.kubernetes.io/managed-by": "glowplug"})
    assert starts([event(present("a:1"), NOW, "build")], ours)[0].is_ours


@pytest.mark.parametrize(
    ("name", "owner", "workload"),
    [
        ("web-7d9c6b5f4-x7k2p", ("ReplicaSet", "web-7d9c6b5f4"), "web"),
        ("report-29461230-x7k2p", ("Job", "report-29461230"), "report"),
        ("db-12", ("StatefulSet", "db"), "db"),
        ("agent-x7k2p", ("DaemonSet", "agent"), "agent"),
        ("jupyter-alice", None, "jupyter-alice"),
    ],
)
def test_a_pod_has_the_same_workload_once_it_is_gone(name, owner, workload):
    owners = [{"kind": owner[0], "name": owner[1], "controller": True}] if owner else []
    parsed = events.parse(event(present("a:1"), NOW, name))
    assert workload_of(parsed, pod(name, ownerReferences=owners)) == f"shop/{workload}"
    assert workload_of(parsed, None) == f"shop/{workload}"
