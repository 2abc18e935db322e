"""One story on real nodes and a slow registry, told without Glowplug and with `auto: {}` and `gate: {}`."""

import time
from contextlib import ExitStack

from glowplug.capabilities.warm.settings import DEFAULT_TAINT
from tests.bench.figures import Figure
from tests.bench.rig import TOKEN, installed, serving
from tests.support.shop import Shop
from tests.support.slow_registry import slowed
from tests.support.waiting import eventually
from tests.support.warm import unique

BYTES_PER_SECOND = 12_500_000
MEGABYTES = {"web": 50, "db": 60, "report": 40, "notebook": 80}
LEAD_SECONDS = 30


def run(sandbox, rounds):
    waits = []
    sizes = []
    for _ in range((rounds + 1) // 2):
        without = _tell(sandbox, has_glowplug=False)
        ours = _tell(sandbox, has_glowplug=True)
        waits.append((ours[0], without[0]))
        sizes.append((ours[1], without[1]))
    yield Figure("Seconds that pods waited for images, with `auto`", "the same story without", 0.05, waits)
    yield Figure("Bytes pulled in that story", "the same story without", None, sizes, "MB")


def _tell(sandbox, has_glowplug):
    """Returns the seconds that pods waited, and the megabytes that were pulled."""
    with ExitStack() as stack:
        registry = stack.enter_context(slowed(sandbox.registry, BYTES_PER_SECOND))
        shop = Shop(sandbox, registry.host, unique("shop"))
        stack.callback(_close, shop)
        _open(shop)
        next_versions = {app: shop.build(app, MEGABYTES[app]) for app in ("web", "db")}
        earlier_events = shop.waits()
        registry.chunks.clear()

        if has_glowplug:
            _install(sandbox, stack)
        _release(shop, next_versions)
        _fire_cron_job(shop)
        _replace_node(shop, sandbox.nodes[1], has_glowplug)
        time.sleep(2)  # For the last Events.

        waits = [seconds for event, seconds in shop.waits().items() if event not in earlier_events]
        assert len(waits) >= 6, "a pod of the story is missing"
        return sum(waits), sum(registry.chunks) / 1e6


def _open(shop):
    """The cluster before the story: two services, a CronJob that has not run here, and someone's notebook."""
    for app, megabytes in MEGABYTES.items():
        shop.tag(app, shop.build(app, megabytes), "v1.0.0")
    shop.apply("Deployment", "web", "v1.0.0")
    shop.apply("StatefulSet", "db", "v1.0.0")
    shop.apply("CronJob", "report", "v1.0.0", command=["true"])
    shop.until_running("web", "v1.0.0", 2)
    shop.until_running("db", "v1.0.0", 2)

    # The notebook must not be on the node that is going to be replaced.
    second = shop.sandbox.nodes[1]
    shop.sandbox.kubectl("cordon", second)
    shop.apply("Pod", "notebook", "v1.0.0")
    shop.until_running("notebook", "v1.0.0", 1)
    shop.sandbox.kubectl("uncordon", second)


def _install(sandbox, stack):
    glowplug = stack.enter_context(installed(sandbox, {"auto": {}, "gate": {}}))
    instance = stack.enter_context(serving(glowplug))
    stack.enter_context(sandbox.registry.webhook_to(f"{instance.url}/push", TOKEN))
    stack.enter_context(sandbox.audit_to(f"{instance.url}/audit", TOKEN))
    instance.post("tick")
    eventually(lambda: glowplug.status()["ready"], timeout=180, longest_pause=2)


def _release(shop, next_versions):
    for app, digest in next_versions.items():
        shop.tag(app, digest, "v1.1.0")
    time.sleep(LEAD_SECONDS)
    shop.apply("Deployment", "web", "v1.1.0")
    shop.apply("StatefulSet", "db", "v1.1.0")
    shop.until_running("web", "v1.1.0", 2)
    shop.until_running("db", "v1.1.0", 2)


def _fire_cron_job(shop):
    shop.sandbox.kubectl("-n", shop.name, "create", "job", "report-1", "--from=cronjob/report")
    shop.until_running("report", "v1.0.0", 1)


def _replace_node(shop, name, has_gate):
    """The node is drained and loses its images. It then joins as a new Node, with the same kubelet."""
    sandbox = shop.sandbox
    sandbox.kubectl("drain", name, "--force", "--disable-eviction", "--grace-period=0", "--ignore-daemonsets")
    shop.until_running("web", "v1.1.0", 2)
    shop.until_running("db", "v1.1.0", 2)
    old = sandbox.admin.get("Node", name)
    shop.remove_images(name)
    # A new node would not list the old one's images, but a kubelet takes a while to notice their removal.
    eventually(
        lambda: f"/{shop.name}/" not in str(sandbox.admin.get("Node", name)["status"]["images"]), 120, 1
    )
    status = sandbox.admin.get("Node", name)["status"]

    sandbox.admin.delete("Node", name)
    taints = [{"key": DEFAULT_TAINT, "effect": "NoSchedule"}] if has_gate else []
    metadata = {"name": name, "labels": old["metadata"]["labels"]}
    spec = old["spec"] | {"taints": taints, "unschedulable": False}
    sandbox.admin.create(
        {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status}
    )

    time.sleep(LEAD_SECONDS)
    shop.apply("Pod", "notebook", "v1.0.0", name="notebook-2", nodeSelector={"kubernetes.io/hostname": name})
    shop.until_running("notebook", "v1.0.0", 2)


def _close(shop):
    shop.admin.delete("Namespace", shop.name)
    eventually(lambda: not shop.admin.list("Pod", shop.name), timeout=120)
    for node in shop.sandbox.nodes:
        shop.remove_images(node)
