"""Glowplug runs as `glowplug serve`, with no permissions but those that `glowplug init` prints."""

import secrets
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

import tests.conftest  # noqa: F401  It keeps the cloud SDKs from any real account.
from glowplug.cli import terminal
from glowplug.deadline import Deadline
from tests.demo import stage
from tests.sandbox import Sandbox
from tests.support.deployment import Deployment
from tests.support.everything import others
from tests.support.hosts import post, serve
from tests.support.waiting import eventually
from tests.support.warm import App, named

MEGABYTES = 150
ECR = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"


class Demo:
    def __init__(self, stack):
        self.stack, self.sandbox = stack, Sandbox.current()
        self.glowplug = Deployment(self.sandbox)
        self.web, self.twin = App(self.sandbox.registry, "shop/web"), App(self.sandbox.registry, "shop/twin")
        rule = {"name": "shop", "images": [self.web.ref("v*")], "nodes": named(*self.sandbox.nodes)}
        self.config = {"warm": [rule]}
        self.megabytes = MEGABYTES if self.sandbox.real else 1

    def install(self):
        stage.heading(1, "Install Glowplug, with one rule")
        stack, glowplug, token = self.stack, self.glowplug, secrets.token_hex(16)
        stage.say(f"warm: [{{name: shop, images: [{self.web.ref('v*')}]}}]")
        with ThreadPoolExecutor() as pool:
            twin = pool.submit(self._push, self.twin)
            stack.callback(glowplug.remove)
            glowplug.install(self.config)
            self.others = stack.enter_context(others(glowplug, ECR, "shop"))
            environ = glowplug.environ | {"GLOWPLUG_WEBHOOK_TOKEN": token}
            stage.command("glowplug serve --watch")
            # With no timer, only the webhook can tell of the push.
            server = stack.enter_context(serve(environ, "--watch", "--interval=0"))
            self.tick = partial(post, f"{server}/tick", token=token)
            self.tick()
            twin.result()
        stack.enter_context(self.sandbox.registry.webhook_to(f"{server}/push", token))
        self.ctx = stack.enter_context(glowplug.connection.open(Deadline()))

    def push(self):
        stage.heading(
            2, f"Push {self.web.name}:v1 ({self.megabytes} MB). The registry's webhook tells Glowplug"
        )
        self._push(self.web)
        bar = stage.Bar(self.sandbox.real)
        for status in stage.statuses(self.glowplug, self.ctx):
            ready = sum(item.ready for item in status.sections["warm"].rows)
            bar.draw(ready, len(self.sandbox.nodes))
            if ready == len(self.sandbox.nodes):
                return

    def start_pods(self):
        stage.heading(3, "Start a pod, cold and warm")
        eventually(lambda: not self.glowplug.admin.list("Pod", self.glowplug.namespace))
        cold, warm = self._start(self.twin, "IfNotPresent"), self._start(self.web, "Never")
        stage.say(
            f"cold {click.style(f'{cold:5.1f} s', 'yellow', bold=True)}",
            "an image of the same size that no rule names",
        )
        stage.say(
            f"warm {click.style(f'{warm:5.1f} s', 'green', bold=True)}",
            f"{self.web.name}:v1, with imagePullPolicy: Never",
        )
        if self.sandbox.real:
            stage.say(
                "From creating the pod to its first instruction, on the faster node, with a local registry."
            )
        else:
            stage.say("These are not real times: a simulated node downloads and runs nothing.")

    def turn_on_the_rest(self):
        stage.heading(4, "Turn on the other four capabilities")
        others, config = self.others, self.config | self.others.config
        scenes = {
            "pullSecrets": ("a namespace has its ECR pull Secret", "ECR's token API is a stand-in"),
            "catalogs": ("an operator catalog is unpacked from its image", "into a folder"),
            "che": ("Eclipse Che's editor image is on its node", "a CheCluster, with no Che running"),
            "vmImages": ("a Job has run, and published a pod VM image's id", "it only pretends to build"),
        }
        if not others.peer:
            del scenes["vmImages"]
            stage.say("· vmImages     is left off: its build Job needs a real node")
        self.glowplug.install(config)
        next_tick = time.monotonic() + 2
        for status in stage.statuses(self.glowplug, self.ctx):
            for name in [name for name in scenes if self._is_done(status, name)]:
                stage.tick(name, *scenes.pop(name))
            if not scenes and status.ready and not any(s.outcomes for s in status.sections.values()):
                return
            if "vmImages" in scenes and time.monotonic() > next_tick:
                self.tick()  # No function waits for a build: the schedule collects it.
                next_tick = time.monotonic() + 2

    def show_status(self):
        stage.heading(5, "Is the cluster ready?")
        stage.command("glowplug status")
        stage.quote(next(stage.statuses(self.glowplug, self.ctx)))

    def _is_done(self, status, name):
        items = list(status.sections[name].rows) if name in status.sections else []
        if name == "che":
            warm = [item for item in status.sections["warm"].rows if item.name == self.others.editor]
            items = warm and items + warm
        return items and all(item.ready == item.total > 0 for item in items)

    def _push(self, app):
        digest = app.push("v1", busybox=True, size=self.megabytes * 10**6)
        self.stack.callback(app.registry.delete, app.name, digest)

    def _start(self, app, policy):
        return min(self._start_on(node, app.ref("v1"), policy) for node in self.sandbox.nodes[:2])

    def _start_on(self, node, image, policy):
        """The container reads the kernel's clock, so the kubelet's delay in reporting is left out."""
        real = self.sandbox.real
        before = _uptime(Path("/proc/uptime").read_text()) if real else time.monotonic()
        log = self.sandbox.run_pod(image, node, ["cat", "/proc/uptime"], policy)
        return (_uptime(log) if real else time.monotonic()) - before


def _uptime(text):
    return float(text.split()[0])


def main():
    terminal.tolerate_any_encoding()
    with ExitStack() as stack:
        demo = Demo(stack)
        nodes = f"{len(demo.sandbox.nodes)} {'real' if demo.sandbox.real else 'simulated'} nodes"
        title = click.style("Glowplug", bold=True)
        terminal.show(f"{title}, on a throwaway cluster: a real API server, a registry and {nodes}.")
        demo.install()
        demo.push()
        demo.start_pods()
        demo.turn_on_the_rest()
        demo.show_status()
    terminal.show(["", "Cleaned up. `make sandbox` opens a shell in such a cluster, to try things by hand."])


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
