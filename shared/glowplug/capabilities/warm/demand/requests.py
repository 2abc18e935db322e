"""What `glowplug warm` asks for. Each request is a key of one ConfigMap, so asking takes one permission."""

import json
from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from glowplug.capabilities.warm.auto.demands import request_owner
from glowplug.capabilities.warm.auto.workloads.templates import PodTemplate
from glowplug.capabilities.warm.records import DigestPin
from glowplug.cluster.errors import Forbidden, NotFound
from glowplug.cluster.kinds import CONFIG_MAP, Json, ObjectRef
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.reconcile.ownership import dns_label
from glowplug.registry.reference import ImageRef

REQUESTS_NAME = "glowplug-warm-requests"


class WarmRequest(Struct, frozen=True):
    ref: ImageRef
    until: float = 0.0

    namespace: str = ""
    pod: PodTemplate | None = None
    """For an image from a manifest, the pod that would run it, with that image alone."""

    def pin(self, key: str) -> DigestPin:
        return DigestPin(str(self.ref), owner=request_owner(key) if self.pod else "")

    def __str__(self) -> str:
        entry = {"image": str(self.ref), "until": round(self.until)}
        if self.pod:
            entry["namespace"] = self.namespace
            entry["pod"] = msgspec.to_builtins(self.pod)
        return json.dumps(entry)


def read(ctx: Context) -> dict[str, WarmRequest]:
    """By key, the requests that are well-formed and have not expired."""
    return _parse(_read_data(ctx), ctx.clock())


def put(ctx: Context, new: Mapping[str, WarmRequest]) -> None:
    """Adds requests, and removes those that commands left behind when they were killed."""
    data = _read_data(ctx)
    stale_keys = data.keys() - _parse(data, ctx.clock()).keys()
    changes: dict[str, str | None] = dict.fromkeys(stale_keys)
    changes.update((key, str(request)) for key, request in new.items())
    try:
        _patch(ctx, changes)
    except NotFound as error:
        # `glowplug init` makes the ConfigMap together with the RBAC, so the fix is the same.
        raise GlowplugError(str(error), reason=error.reason, fix=Forbidden.fix) from None


def withdraw(ctx: Context, keys: Iterable[str]) -> None:
    _patch(ctx, dict.fromkeys(keys))


def _read_data(ctx: Context) -> Json:
    body = ctx.cluster.get(CONFIG_MAP, ctx.namespace, REQUESTS_NAME) or {}
    return body.get("data") or {}


def _parse(data: Json, now: float) -> dict[str, WarmRequest]:
    requests = {}
    for key, text in data.items():
        try:
            entry = json.loads(text)
            if entry["until"] > now:
                requests[key] = _parse_entry(entry)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, msgspec.DecodeError):
            continue  # One pipeline's mistake must not stop the others.
    return requests


def _parse_entry(entry: Json) -> WarmRequest:
    ref = ImageRef.parse(entry["image"])
    if "pod" not in entry:
        return WarmRequest(ref, entry["until"])

    namespace = entry["namespace"]
    if dns_label(namespace) != namespace:
        raise ValueError("that is not the name of a namespace")
    pod = msgspec.json.decode(json.dumps(entry["pod"]), type=PodTemplate)
    for term in pod.nodes.terms or ():
        term.check()
    return WarmRequest(ref, entry["until"], namespace, replace(pod, images=(str(ref),)))


def _patch(ctx: Context, data: Mapping[str, str | None]) -> None:
    """A merge patch touches only its own keys, so commands that run side by side do not conflict."""
    target = ObjectRef(CONFIG_MAP, ctx.namespace, REQUESTS_NAME)
    ctx.cluster.patch(target, {"data": data})
