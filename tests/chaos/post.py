"""Delivers events and requeues to eight instances, and loses, repeats and reorders them on the way."""

import queue
import threading

from glowplug.events.triggers import Change, Push

INSTANCES = 8
FATES = {"delivered": 0.55, "dropped event": 0.15, "repeated event": 0.15, "reordered event": 0.15}
FULL_HOUSE = "eight invocations at once"

_FUNCTIONS = {Push: "push", Change: "audit"}


class Post:
    def __init__(self, scene, start_instance, invoke):
        self._scene, self._start_instance, self._invoke = scene, start_instance, invoke
        self._own_dice, self._requeue_dice = scene.dice("events"), scene.dice("requeues")
        self._queue, self._held, self._busy = queue.SimpleQueue(), [], set()
        self._lock, self._stopped = threading.Lock(), False
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(INSTANCES)]
        for thread in self._threads:
            thread.start()

    def deliver(self, trigger):
        self._queue.put(trigger)

    def send(self, trigger, dice=None):
        dice = dice or self._own_dice
        with self._lock:
            (fate,) = dice.choices(list(FATES), list(FATES.values()))
            self._scene.count(fate)
            self._scene.note(f"{trigger}: {fate}")
            self._held = [(turns - 1, held) for turns, held in self._held if turns]
            if fate in ("delivered", "repeated event"):
                self._queue.put(trigger)
            if fate in ("repeated event", "reordered event"):
                self._held.append((dice.randint(fate == "reordered event", 8), trigger))
            for turns, held in self._held:
                if not turns:
                    self._queue.put(held)

    def flood(self, trigger):
        for _ in range(INSTANCES):
            self._queue.put(trigger)

    def stop(self):
        """What is on its way is lost, and what is running is killed."""
        with self._lock:
            self._stopped = True
            for instance in self._busy:
                instance.kill()
        self.flood(None)
        for thread in self._threads:
            thread.join()

    def _work(self):
        instance = None
        while trigger := self._queue.get():
            if not self._stopped and not (instance and instance.is_alive):
                instance = self._start_instance()
            with self._lock:
                if self._stopped:
                    break
                self._busy.add(instance)
                if len(self._busy) == INSTANCES:
                    self._scene.count(FULL_HOUSE)
            function = _FUNCTIONS.get(type(trigger), "tick")
            outcomes = self._invoke(instance, function, trigger, self._requeue)
            with self._lock:
                self._busy.remove(instance)
            if outcomes is None and self._requeue_dice.random() < 0.5:  # Some senders try again.
                self._requeue(trigger)
        if instance:
            instance.kill(counts=False)

    def _requeue(self, trigger):
        self.send(trigger, self._requeue_dice)
