"""The events of Cloud Scheduler and EventBridge.

Most schedulers let their user choose the body, so the function `tick` also takes any unknown body as a Tick.
"""

from glowplug.events.fields import Json, cloud_event_type
from glowplug.events.formats import Contents, Format
from glowplug.events.sender import Sender
from glowplug.events.triggers import Tick


def _matches(event: Json) -> bool:
    if cloud_event_type(event).startswith("google.cloud.scheduler."):
        return True
    is_from_eventbridge = event.get("source") in ("aws.events", "aws.scheduler")
    return is_from_eventbridge and event.get("detail-type") == "Scheduled Event"


def _read(event: Json) -> Contents:
    return [Tick()]


SENDER = Sender(formats=[Format("scheduler", _matches, _read)])
