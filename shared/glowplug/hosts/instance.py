"""What one running instance keeps from one event to the next, whichever host it runs on."""

import math
import traceback
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from threading import Lock

from glowplug.clouds import queues
from glowplug.errors import GlowplugError
from glowplug.events import requeue
from glowplug.events.auth import Authenticator
from glowplug.events.decoding import TooLarge
from glowplug.events.formats import Json
from glowplug.events.reading import Reading, read
from glowplug.events.triggers import Requeue, Tick, Trigger
from glowplug.logs import log
from glowplug.manager.connection import Connection
from glowplug.manager.dispatcher import Dispatcher

FUNCTIONS = ("push", "tick", "audit")

_TICK_SECONDS = 150.0
_FAULTS_SHOWN = 10


class Instance:
    """Nothing is connected before an event needs it, so a wrong environment fails a call, with its cause."""

    def __init__(self, environ: Mapping[str, str], publish: Callable[[Requeue], None] | None = None) -> None:
        self._environ = environ
        self._publish = publish
        self._lock = Lock()
        self._connection: tuple[Connection, Dispatcher] | None = None
        self._idle_queue: queues.Publisher | None = None

    @cached_property
    def authenticator(self) -> Authenticator:
        return Authenticator(self._environ)

    def connect(self) -> tuple[Connection, Dispatcher]:
        with self._lock:
            if not self._connection:
                publish, seconds = self._publish or self._cloud_queue(), _tick_seconds(self._environ)
                connection = Connection.connect(self._environ)
                self._connection = connection, Dispatcher(connection, publish, seconds)
            return self._connection

    def handle(
        self,
        function: str,
        triggers: Sequence[Trigger | Requeue],
        event_id: str = "",
        seconds: float | None = None,
    ) -> dict[str, int]:
        """Counts the outcomes by state. Raises GlowplugError, and logs it, if the event must come again."""
        if not triggers:
            return {}
        try:
            _, dispatcher = self.connect()
            outcomes = dispatcher.handle(function, triggers, event_id, seconds)
            self._load_queue()
        except Exception as error:
            raise report(error, function=function, event=event_id) from None
        return Counter(outcome.state for outcome in outcomes)

    def _cloud_queue(self) -> Callable[[Requeue], None] | None:
        if not (name := self._environ.get("GLOWPLUG_QUEUE", "").strip()):
            return None
        queue = self._idle_queue = queues.publisher(name)
        return lambda resume: queue.publish(requeue.encode(resume))

    def _load_queue(self) -> None:
        """The cold start pays for the SDK's import, after its first Jobs, so that no later webhook does."""
        queue, self._idle_queue = self._idle_queue, None
        if queue:
            try:
                queue.connect()
            except GlowplugError as error:
                report(error)


def read_for(function: str, data: object, attributes: Json | None = None) -> Reading:
    """Reads an event as one function takes it, and logs what had to be dropped."""
    reading = read(data, attributes)
    refused = any(isinstance(fault, TooLarge) for fault in reading.faults)
    if function == "tick" and not (reading.triggers or reading.handshake or refused):
        reading.triggers, reading.faults = [Tick()], []  # A scheduler sends whatever its user typed.
    if reading.faults:
        about = {"function": function, "event": reading.event_id, "count": len(reading.faults)}
        log("WARNING", "dropped what could not be read", causes=causes(reading), **about)
    return reading


def causes(reading: Reading) -> list[str]:
    return list(dict.fromkeys(map(str, reading.faults)))[:_FAULTS_SHOWN]


def report(error: Exception, **about: object) -> GlowplugError:
    """Logs a failure, and gives it in a form that is fit to show."""
    if not isinstance(error, GlowplugError):
        # Its message could quote an event or a Secret; its place cannot.
        about["traceback"] = "".join(traceback.format_tb(error.__traceback__))
        error = GlowplugError(f"unexpected {type(error).__name__}", reason="Bug", fix="Please report this.")
    log("ERROR", str(error), reason=error.reason, fix=error.fix, **about)
    return error


def _tick_seconds(environ: Mapping[str, str]) -> float:
    text = environ.get("GLOWPLUG_TICK_SECONDS", "").strip()
    try:
        seconds = float(text or _TICK_SECONDS)
    except ValueError:
        seconds = 0
    if not 1 <= seconds < math.inf:
        message = f"GLOWPLUG_TICK_SECONDS is {text!r}, not a number of seconds from 1 up"
        raise GlowplugError(message, reason="InvalidEnvironment", fix="Correct it, or unset it.")
    return seconds
