"""What `glowplug warm` asks for. Each request is a key of one ConfigMap, so the right to ask is narrow."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from glowplug.cluster.errors import Forbidden, NotFound
from glowplug.cluster.kinds import CONFIG_MAP, Json, ObjectRef
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.registry.reference import BadReference, ImageRef

REQUESTS_NAME = "glowplug-warm-requests"


@dataclass(frozen=True)
class Request:
    ref: ImageRef
    until: float

    def __str__(self) -> str:
        return json.dumps({"image": str(self.ref), "until": round(self.until)})


def parse(body: Json | None, now: float) -> dict[str, Request]:
    """By id, those that are well-formed and have not run out."""
    found = {}
    for key, text in ((body or {}).get("data") or {}).items():
        with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError, BadReference):
            entry = json.loads(text)
            if entry["until"] > now:
                found[key] = Request(ImageRef.parse(entry["image"]), entry["until"])
    return found


def read(ctx: Context) -> dict[str, Request]:
    return parse(ctx.cluster.get(CONFIG_MAP, ctx.namespace, REQUESTS_NAME), ctx.clock())


def put(ctx: Context, key: str, request: Request) -> None:
    """Also drops the keys of commands that were killed."""
    body = ctx.cluster.get(CONFIG_MAP, ctx.namespace, REQUESTS_NAME) or {}
    stale = (body.get("data") or {}).keys() - parse(body, ctx.clock()).keys()
    try:
        _patch(ctx, {**dict.fromkeys(stale), key: str(request)})
    except NotFound as error:
        raise GlowplugError(str(error), reason=error.reason, fix=Forbidden.fix) from None


def withdraw(ctx: Context, key: str) -> None:
    _patch(ctx, {key: None})


def _patch(ctx: Context, data: Mapping[str, str | None]) -> None:
    """Keys merge, so commands that run side by side need no precondition."""
    ctx.cluster.patch(ObjectRef(CONFIG_MAP, ctx.namespace, REQUESTS_NAME), {"data": data})
