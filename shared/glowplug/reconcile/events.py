"""Kubernetes Events."""

from collections.abc import Sequence
from contextlib import suppress

from glowplug.cluster.kinds import CONFIG_MAP, EVENT, Json, ObjectRef
from glowplug.cluster.units import show_time
from glowplug.errors import GlowplugError
from glowplug.parallel import each
from glowplug.reconcile import ownership
from glowplug.reconcile.actions import Action
from glowplug.reconcile.context import Context

_LONGEST_MESSAGE = 1000


def configuration_ref(namespace: str) -> ObjectRef:
    """Glowplug's ConfigMap, which gets the Events that concern no other single object."""
    return ObjectRef(CONFIG_MAP, namespace, "glowplug")


def new_event(
    about: ObjectRef,
    reason: str,
    message: str,
    *,
    is_warning: bool,
    capability: str,
    instance: str,
    now: float,
) -> Json:
    """The name follows from the content, so two invocations cannot report the same thing twice."""
    fingerprint = ownership.fingerprint(f"{about} {about.uid} {reason} {message}", 16)
    return ownership.new_object(
        EVENT,
        capability,
        about.namespace or "default",
        f"{ownership.dns_label(about.name)}.{fingerprint}",
        more_labels={ownership.INSTANCE: instance},
        involvedObject={
            "apiVersion": about.kind.api_version,
            "kind": about.kind.name,
            "name": about.name,
            "namespace": about.namespace,
            "uid": about.uid,
        },
        type="Warning" if is_warning else "Normal",
        reason=reason,
        message=(message or reason)[:_LONGEST_MESSAGE],
        source={"component": "glowplug"},
        firstTimestamp=show_time(now),
        lastTimestamp=show_time(now),
        count=1,
    )


class CreateEvents(Action, frozen=True):
    events: Sequence[Json]

    def run(self, ctx: Context) -> None:
        def create(event: Json) -> None:
            # An Event is not worth failing for, and a Conflict means that it exists already.
            with suppress(GlowplugError):
                ctx.cluster.create(EVENT, event)

        each(create, self.events)

    def __str__(self) -> str:
        return f"create {len(self.events)} Events"
