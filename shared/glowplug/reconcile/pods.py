"""The pod that brings an image onto a node without running any of the image's own code.

A helper container copies a static busybox into a shared folder, and every other container runs that copy.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from glowplug.cluster.kinds import JOB, Json, Kind
from glowplug.cluster.transport import Transport
from glowplug.config.common import Common
from glowplug.reconcile import ownership
from glowplug.reconcile.context import Context

HELPER = "helper"
BUSYBOX = "/.glowplug/busybox"

NOBODY = 65534
_MOUNT = {"name": "glowplug", "mountPath": "/.glowplug"}
_COPY = ["/bin/busybox", "cp", "/bin/busybox", BUSYBOX]
_COPIED = "/.glowplug/copied"
_NAP = "/bin/busybox usleep 100000"
_SHELL = ["/bin/busybox", "sh", "-c"]
_SECURITY_CONTEXT_CONSTRAINTS = Kind(
    "security.openshift.io",
    "v1",
    "SecurityContextConstraints",
    "securitycontextconstraints",
    namespaced=False,
)

# A mesh's sidecar would keep the Job from finishing.
_NO_SIDECAR_LABELS = {"sidecar.istio.io/inject": "false", "kuma.io/sidecar-injection": "disabled"}
_NO_SIDECAR_ANNOTATIONS = {
    "linkerd.io/inject": "disabled",
    "consul.hashicorp.com/connect-inject": "false",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
}

_is_openshift: WeakKeyDictionary[Transport, bool] = WeakKeyDictionary()


def user_id(ctx: Context) -> int | None:
    """The user to run as; None on OpenShift, which assigns one and rejects any other."""
    transport = ctx.cluster.transport
    if transport not in _is_openshift:
        _is_openshift[transport] = ctx.cluster.serves(_SECURITY_CONTEXT_CONSTRAINTS)
    return None if _is_openshift[transport] else NOBODY


def container(name: str, image: str, arguments: Sequence[str], policy: str = "Always") -> Json:
    """A container of `image` that runs one busybox applet."""
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": policy,
        "command": [BUSYBOX, *arguments],
        "workingDir": "/",
        "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],  # CUDA images claim GPUs otherwise.
        "volumeMounts": [{**_MOUNT, "readOnly": True}],
        # Only explicit zeros fit on a full node: a bare limit counts as a request.
        "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"memory": "64Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
    }


def helper(common: Common) -> Json:
    """The init container that makes the copy."""
    return container(HELPER, str(common.helper_image), (), "IfNotPresent") | {
        "command": _COPY,
        "volumeMounts": [_MOUNT],
    }


def quick_helper(common: Common) -> Json:
    """The same as a pod's first container: a kubelet takes up to a second to see an init container end.

    A kubelet starts containers in order, and waits for each one's hook. So the hook makes the copy, and the
    container only has to outlast it.
    """
    copy = f"{' '.join(_COPY)} && : > {_COPIED}"
    wait = f"until [ -e {_COPIED} ]; do {_NAP}; done; {_NAP}"
    return helper(common) | {
        "command": [*_SHELL, wait],
        "lifecycle": {"postStart": {"exec": {"command": [*_SHELL, copy]}}},
    }


def template(
    common: Common,
    labels: Mapping[str, str],
    containers: Sequence[Json],
    pull_secrets: Iterable[str],
    user: int | None,
    init: Sequence[Json] = (),
    **spec: object,
) -> Json:
    """A pod template, with `podTemplate` merged over. It is `restricted` unless `user` is 0."""
    security = {"runAsNonRoot": user != 0, "runAsUser": user, "seccompProfile": {"type": "RuntimeDefault"}}
    secrets = sorted({*pull_secrets, *common.helper_pull_secrets})
    own = common.pod_template
    ours = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 0,  # Else a pod on a dead node would never go.
        "securityContext": {key: value for key, value in security.items() if value is not None},
        "imagePullSecrets": [{"name": name} for name in secrets],
        "volumes": [{"name": _MOUNT["name"], "emptyDir": {}}],
        **spec,
    }
    for key, group in (("initContainers", init), ("containers", containers)):
        if group:
            ours[key] = [_merged(each, {"resources": own.resources}) for each in group]
    metadata = {
        "labels": {**_NO_SIDECAR_LABELS, **own.metadata.labels, **labels},
        "annotations": {**_NO_SIDECAR_ANNOTATIONS, **own.metadata.annotations},
    }
    return {"metadata": metadata, "spec": _merged(ours, own.spec)}


def job(
    capability: str, namespace: str, name: str, pod: Json, seconds: int, annotations: Mapping[str, str]
) -> Json:
    """A Job that runs `pod` once. Its deadline and time to live only matter if the functions are down."""
    spec = {
        "backoffLimit": 0,
        "activeDeadlineSeconds": seconds,
        "ttlSecondsAfterFinished": 3600,
        "template": pod,
    }
    labels = pod["metadata"]["labels"]
    return ownership.new_object(
        JOB, capability, namespace, name, more_labels=labels, annotations=annotations, spec=spec
    )


def _merged(base: Json, over: Json) -> Json:
    """Mappings merge, and null removes a key. Volumes and pull Secrets add to ours; other lists replace."""
    result: dict[str, Any] = dict(base)
    for key, value in over.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            result[key] = _merged(base[key], value)
        elif key in ("volumes", "imagePullSecrets") and isinstance(value, list):
            result[key] = [*base[key], *value]
        else:
            result[key] = value
    return result
