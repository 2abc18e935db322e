"""Glowplug runs as `glowplug serve`, with no permissions but those that `glowplug init` prints."""

import secrets
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import tests.conftest  # noqa: F401  It keeps the cloud SDKs from any real account.
from glowplug.cli import terminal
from glowplug.cli.terminal import joined, styled
from glowplug.deadline import Deadline
from tests.demo import stage
from tests.sandbox import Sandbox
from tests.support.deployment import Deployment
from tests.support.everything import others
from tests.support.hosts import post, serve
from tests.support.shop import Shop
from tests.support.waiting import eventually
from tests.support.warm import App

MEGABYTES = 150
RUNNING = "v1.9.3"
NEXT = "v1.10.0"
ECR = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"


class Demo:
    def __init__(self, stack):
        self.stack, self.sandbox = stack, Sandbox.current()
        self.glowplug = Deployment(self.sandbox)
        self.web, self.twin = App(self.sandbox.registry, "shop/web"), App(self.sandbox.registry, "shop/twin")
        self.config = {"auto": {}}
        self.megabytes = MEGABYTES if self.sandbox.real else 1

    def install(self):
        stage.heading(1, "A Deployment runs. Install Glowplug, with no list of images")
        stack, glowplug, token = self.stack, self.glowplug, secrets.token_hex(16)
        stage.say("auto: {}")
        with ThreadPoolExecutor() as pool:
            shop = pool.submit(self._open_shop)
            stack.callback(glowplug.remove)
            glowplug.install(self.config)
            self.others = stack.enter_context(others(glowplug, ECR, "shop"))
            environ = glowplug.environ | {"GLOWPLUG_WEBHOOK_TOKEN": token}
            stage.command("glowplug serve --watch")
            # With no timer, only the webhook can tell of the push.
            server = stack.enter_context(serve(environ, "--watch", "--interval=0"))
            self.tick = partial(post, f"{server}/tick", token=token)
            shop.result()
            self.tick()
        stack.enter_context(self.sandbox.registry.webhook_to(f"{server}/push", token))
        self.ctx = stack.enter_context(glowplug.connection.open(Deadline()))

    def push(self):
        text = (
            f"CI pushes {self.web.name}:{NEXT} ({self.megabytes} MB). The registry's webhook tells Glowplug"
        )
        stage.heading(2, text)
        self._push(self.twin, NEXT, self.megabytes)
        self._push(self.web, NEXT, self.megabytes)
        with stage.bar(self.sandbox.real) as draw:
            for status in stage.statuses(self.glowplug, self.ctx):
                rows = status.sections["warm"].rows
                ready = sum(row.ready for row in rows if row.name == self.web.ref(NEXT))
                draw(ready, len(self.sandbox.nodes))
                if ready == len(self.sandbox.nodes):
                    return

    def roll_out(self):
        stage.heading(3, "CI deploys it, and a twin that has opted out")
        eventually(lambda: not self.glowplug.admin.list("Pod", self.glowplug.namespace))
        cold = self._deploy(self.twin, NEXT)
        warm = self._deploy(self.web, NEXT)
        if not self.sandbox.real:
            stage.say("There are no waits to show: a simulated node downloads and runs nothing.")
            return
        stage.say(
            joined("cold ", styled(f"{cold:5.1f} s", "bold yellow")),
            'the twin, with glowplug.dev/warm: "false"',
        )
        stage.say(joined("warm ", styled(f"{warm:5.1f} s", "bold green")), f"{self.web.name}:{NEXT}")
        stage.say(
            "That is how long two pods waited for images, by the kubelets' Events. The registry is local."
        )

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

    def _open_shop(self):
        # `auto` would learn from the pods with which the sandbox tried its nodes.
        self.sandbox.kubectl("delete", "events", "--all")
        self.shop = Shop(self.sandbox, self.sandbox.registry.host, "shop")
        self.stack.callback(self.sandbox.admin.delete, "Namespace", "shop")
        for app in (self.web, self.twin):
            self._push(app, RUNNING, megabytes=1)
            self._deploy(app, RUNNING)

    def _push(self, app, tag, megabytes):
        digest = app.push(tag, busybox=True, size=megabytes * 10**6)
        self.stack.callback(app.registry.delete, app.name, digest)

    def _deploy(self, app, tag):
        """Returns the seconds that its pods waited for their image."""
        name = app.name.removeprefix("shop/")
        before = sum(self.shop.waits().values())
        annotations = {"glowplug.dev/warm": "false"} if app is self.twin else {}
        self.shop.apply("Deployment", name, tag, annotations=annotations)
        self.shop.until_running(name, tag, 2)
        return sum(self.shop.waits().values()) - before


def main():
    terminal.tolerate_any_encoding()
    with ExitStack() as stack:
        demo = Demo(stack)
        nodes = f"{len(demo.sandbox.nodes)} {'real' if demo.sandbox.real else 'simulated'} nodes"
        title = styled("Glowplug", "bold")
        terminal.show(joined(title, f", on a throwaway cluster: a real API server, a registry and {nodes}."))
        demo.install()
        demo.push()
        demo.roll_out()
        demo.turn_on_the_rest()
        demo.show_status()
    terminal.show(["", "Cleaned up. `make sandbox` opens a shell in such a cluster, to try things by hand."])


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
