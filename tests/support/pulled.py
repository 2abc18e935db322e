"""`Pulled` Events, as kubelets write them."""

import itertools

from glowplug.cluster.units import show_time

_serial = itertools.count(1)


def present(image):
    return f'Container image "{image}" already present on machine'


def pulled(image, seconds, waited=None, size=100_000_000):
    waited = seconds if waited is None else waited
    times = f"{seconds:g}s ({waited:g}s including waiting)"
    return f'Successfully pulled image "{image}" in {times}. Image size: {size} bytes.'


def event(message, at, pod=None, node="node", namespace="shop", container="main", first_at=None, **fields):
    """Unless it is given one, each Event has a pod of its own."""
    serial = next(_serial)
    pod = pod or f"pod-{serial}"
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{pod}.{serial:x}", "namespace": namespace},
        "involvedObject": {
            "kind": "Pod",
            "namespace": namespace,
            "name": pod,
            "uid": f"Pod-{namespace}-{pod}",
            "fieldPath": f"spec.containers{{{container}}}",
        },
        "reason": "Pulled",
        "message": message,
        "source": {"component": "kubelet", "host": node},
        "firstTimestamp": show_time(first_at or at),
        "lastTimestamp": show_time(at),
        "count": 1,
        "type": "Normal",
        **fields,
    }


def repeated(body, count, at, message=None):
    """The same Event after the kubelet has patched it."""
    return body | {"count": count, "lastTimestamp": show_time(at), "message": message or body["message"]}
