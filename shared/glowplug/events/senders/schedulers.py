"""Schedulers' own events. Most let their user choose the body, so `tick` also takes any other for a tick."""

from glowplug.events.formats import Format, Json, cloud_event_type
from glowplug.events.triggers import Tick


def _matches(event: Json) -> bool:
    if cloud_event_type(event).startswith("google.cloud.scheduler."):
        return True
    from_eventbridge = event.get("source") in ("aws.events", "aws.scheduler")
    return from_eventbridge and event.get("detail-type") == "Scheduled Event"


FORMAT = Format("scheduler", _matches, lambda event: [Tick()])
