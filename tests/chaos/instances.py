"""Function instances: real processes, forked from one that has imported everything, and ended by SIGKILL."""

import contextlib
import gc
import importlib
import os
import pkgutil
import random
import signal
import sys
import threading
import traceback
from dataclasses import dataclass, replace
from multiprocessing import get_context
from multiprocessing.connection import Client, Listener
from pathlib import Path

from glowplug import capabilities
from glowplug.clouds import disk
from glowplug.clouds.aws import sdk
from glowplug.cluster import transport
from glowplug.errors import Unavailable
from glowplug.manager.capabilities import CAPABILITIES
from glowplug.manager.configuration import parse
from glowplug.manager.connection import Connection
from glowplug.manager.dispatcher import Dispatcher
from glowplug.reconcile.records import RecordType
from tests.chaos.breaks import BREAKS
from tests.chaos.scene import Clock

STORE_KILL = "kill while unpacking"
MID_WORK = "kill of an invocation that had written"

_STORE_KILL_CHANCE = 0.02
_READ_SECONDS = 1.5
_STORM_TICK_SECONDS, _CALM_TICK_SECONDS = (1, 15, 15), 20


@dataclass(frozen=True)
class Setup:
    environ: dict
    folder: Path
    broken: str | None
    stormy: bool  # A calm instance has no queue: what a tick leaves undone waits for the next.


class Instance:
    """The run's end of one process. Like a function's instance, it serves one event after another."""

    def __init__(self, scene, nursery, setup):
        self._scene, self._pipe = scene, Client(nursery)
        self._pipe.send(setup)
        self.pid = self._pipe.recv()
        self.is_alive, self.has_written = True, False
        self._lock = threading.Lock()

    def handle(self, function, triggers, publish=None):
        """Returns the outcomes; None if it was killed, or answered that the event should come again."""
        self.has_written = False
        with contextlib.suppress(EOFError, OSError):
            self._pipe.send((function, triggers))
            while True:
                match self._pipe.recv():
                    case "publish", resume:
                        publish(resume)
                    case "kill me", _:
                        self._scene.count(STORE_KILL)
                        self.kill()
                    case "crash", text:
                        self._scene.violate("no crash", text)
                        return None
                    case "answer", outcomes:
                        return outcomes
        if self.is_alive:
            self.is_alive = False
            self._scene.violate("no crash", f"process {self.pid} ended by itself")
        return None

    def kill(self, counts=True):
        with self._lock:
            if self.is_alive:
                self.is_alive = False
                os.kill(self.pid, signal.SIGKILL)
                if counts and self.has_written:
                    self._scene.count(MID_WORK)


@contextlib.contextmanager
def nursery():
    """Yields an address, where each connection gets a process of its own. No thread may have started."""
    _import_everything()
    with Listener(family="AF_UNIX", backlog=64) as listener:
        process = get_context("fork").Process(target=_breed, args=(listener,), daemon=True)
        process.start()
        try:
            yield listener.address
        finally:
            process.kill()


def _import_everything():
    for module in pkgutil.walk_packages(capabilities.__path__, f"{capabilities.__name__}."):
        importlib.import_module(module.name)
    importlib.import_module("kubernetes.config")
    sdk.client("ecr", "eu-west-1", sdk.Credentials("unused", "unused"))  # Loads the SDK's model of the API.
    parse("".join(f"{key}:\n" for key in CAPABILITIES))
    for found in gc.get_objects():
        if type(found) in (RecordType, *RecordType.__subclasses__()):
            found.show(found.model())  # Builds its schema, once and not in every instance.
    gc.freeze()


def _breed(listener):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with listener.accept() as pipe:
            if os.fork() == 0:
                try:
                    _serve(pipe)
                finally:
                    os._exit(0)


def _serve(pipe):
    setup, sending = pipe.recv(), threading.Lock()

    def send(*message):
        with sending:
            pipe.send(message)

    os.environ.update(setup.environ)
    sys.stderr = sys.stdout = (setup.folder / "log").open("a", buffering=1)
    if setup.broken:
        BREAKS[setup.broken].apply()
    connection = Connection.connect(os.environ, f"{transport.USER_AGENT} process/{os.getpid()}")
    connection = replace(connection, clock=Clock(setup.folder / "clock"))
    dispatcher = Dispatcher(connection, None, _CALM_TICK_SECONDS)
    if setup.stormy:
        transport._READ_SECONDS = _READ_SECONDS
        _die_between_files(send)
        seconds = random.choice(_STORM_TICK_SECONDS)
        dispatcher = Dispatcher(connection, lambda resume: send("publish", resume), seconds)
    pipe.send(os.getpid())
    while True:
        function, triggers = pipe.recv()
        try:
            send("answer", dispatcher.handle(function, triggers, str(os.getpid())))
        except Unavailable:
            send("answer", None)
        except Exception:
            send("crash", traceback.format_exc())


def _die_between_files(send):
    """Writes to the catalog store do not pass the proxy."""
    write = disk.DiskStore.write

    def risky(store, key, chunks):
        if random.random() < _STORE_KILL_CHANCE:
            send("kill me", None)
            threading.Event().wait()
        write(store, key, chunks)

    disk.DiskStore.write = risky
