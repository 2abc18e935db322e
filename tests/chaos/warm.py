"""Nodes and tags come and go. At most `maxParallel` nodes pull, and in the end every disk has its images."""

import itertools
import time
from collections import defaultdict
from datetime import UTC, datetime

from tests.chaos.scene import LABEL, Part, changed, is_glowplugs, name_of, uid_of
from tests.sandbox.fleet import Controls, Fleet
from tests.support.waiting import eventually
from tests.support.warm import App, rule

AT_THE_CAP = "maxParallel reached"
GATE_OPENED = "gate opened for a warm node"
ON_TIME = "no gate opens early or late"
GATE_SECONDS = 24 * 3600

_KEEP = 2
_FEWEST, _MOST = 4, 6


class Warm(Part):
    capability = "warm"
    weight = 4

    def __init__(self, scene):
        super().__init__(scene)
        kubelet = Controls(scene.sandbox.state / scene.folder.parent.name)  # All seeds share one.
        self.fleet = Fleet(self.admin, kubelet, scene.labels, [])
        self.app, self.cap = App(scene.registry, scene.name), self.dice.choice([1, 2, 2])
        self.gate, self.label = f"example.com/{scene.name}-gate", f"example.com/{scene.name}-warm"
        self.nodes, self.bystander = [], f"{scene.name}-other"
        self.latest, self.versions = [], {}  # Digests, oldest first.
        self.serial, self.collections = itertools.count(1), 0
        self.gated, self.pulling = set(), {}
        self.has_deleted_a_tag = False
        self.just_collected = set()
        self.seen_gated, self.tags_seen = set(), defaultdict(set)  # By the node's UID.

    def config(self):
        images, nodes = [self.app.ref(), self.app.ref("v*")], f"{LABEL}={self.scene.name},pool=web"
        shop = rule(images, nodes, maxParallel=self.cap, keep=_KEEP, label=self.label)
        return {"warm": [shop], "gate": {"taint": self.gate, "timeout": f"{GATE_SECONDS}s"}}

    def arrange(self):
        scene = self.scene
        pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "backup"}]}
        spec = {"suspend": True, "template": {"spec": pod}}
        scene.keep(scene.create("Job", "warm-backup", scene.home, api="batch/v1", spec=spec))
        scene.keep(self.fleet.add(self.bystander))
        for _ in range(_FEWEST):
            self._add(f"{scene.name}-{next(self.serial)}", gated=False)
        self.tag_moves()
        self.tag_comes()
        scene.watch(f"/apis/batch/v1/namespaces/{scene.home}/jobs", self._count_jobs)
        scene.watch("/api/v1/nodes", self._follow_gates, labelSelector=f"{LABEL}={scene.name}")

    def changes(self):
        return [
            *[self.tag_moves, self.tag_comes, self.node_is_replaced, self.node_is_tainted],
            *[self.tag_moves_back] * (len(self.latest) > 1),
            *[self.tag_goes] * (len(self.versions) > 1),
            *[self.node_comes] * (len(self.nodes) < _MOST),
            *[self.node_goes] * (len(self.nodes) > _FEWEST),
            # After a third loss, Glowplug would rightly leave the image off that node.
            *[self.image_is_collected] * (self.collections < 2),
        ]

    def tag_moves(self):
        self.latest.append(self._push("latest"))
        return self._pushed("latest", self.latest[-1])

    def tag_moves_back(self):
        self.latest.append(self.scene.registry.tag(self.app.name, self.latest[-2], "latest"))
        return self._pushed("latest", self.latest[-1])

    def tag_comes(self):
        tag = f"v{next(self.serial)}"
        self.versions[tag] = self._push(tag)
        return self._pushed(tag, self.versions[tag])

    def tag_goes(self):
        self.has_deleted_a_tag = True
        self.scene.registry.delete(self.app.name, self.versions.pop(self.dice.choice(list(self.versions))))
        return []

    def node_comes(self):
        return self._add(f"{self.scene.name}-{next(self.serial)}", gated=self.dice.random() < 0.5)

    def node_goes(self):
        return self._remove(self.dice.choice(self.nodes))

    def node_is_replaced(self):
        name = self.dice.choice(self.nodes)
        return self._remove(name) + self._add(name, gated=self.dice.random() < 0.5)

    def node_is_tainted(self):
        name, taint = self.nodes[-1], {"key": f"theirs-{next(self.serial)}", "effect": "NoSchedule"}
        node = self.scene.amend("Node", name, None, lambda n: {"spec": {"taints": [*_taints(n), taint]}})
        self.scene.keep(node, f"the taint {taint['key']}", lambda node: taint in _taints(node))
        return changed("nodes", "", name)

    def image_is_collected(self):
        self.collections += 1
        node = self.dice.choice(self.nodes)
        self.fleet.collect(node, self.app.ref())
        self.just_collected.add(node)
        return []

    def add_stuck_node(self):
        name = f"{self.scene.name}-stuck"
        self.fleet.hold(name)
        self._add(name, gated=True)
        return name

    def is_gated(self, name):
        return self._has_gate(self.admin.get("Node", name))

    def labelled_nodes(self):
        return [name_of(node) for node in self.listed() if node["metadata"]["labels"].get(self.label)]

    def not_ready(self):
        """A kubelet's list of images lags, so a collection may go unnoticed for one tick."""
        excused = self.just_collected
        self.just_collected = set()
        return self._missing(node for node in self.listed() if name_of(node) not in excused)

    def _missing(self, nodes):
        tags = {"latest": self.latest[-1], **dict(list(self.versions.items())[-_KEEP:])}
        for node in nodes:
            for tag, digest in tags.items():
                if not holds(node, self.app, tag, digest):
                    yield f"{name_of(node)} lacks {tag} at {digest[:19]}"

    def lacking(self):
        yield from self._missing(self.listed())
        for node in self.listed():
            if self._has_gate(node):
                yield f"{name_of(node)} is still gated"
            if node["metadata"]["labels"].get(self.label) != "true":
                yield f"{name_of(node)} is not labelled"

    def rest(self):
        def are_collected():
            self._collect_pods()
            jobs = set(map(uid_of, self.admin.list("Job", self.scene.home)))
            owners = (
                pod["metadata"].get("ownerReferences", ()) for pod in self.admin.list("Pod", self.scene.home)
            )
            return all(owner["uid"] in jobs for each in owners for owner in each)

        eventually(are_collected)

    def orphans(self):
        home = self.scene.home
        for body in (*self.admin.list("Job", home), *self.admin.list("Pod", home)):
            if is_glowplugs(body):
                yield f"{body['kind']} {name_of(body)}"
        for shard in self.admin.list("ConfigMap", home, labels="glowplug.dev/record=nodes"):
            if not any(f'"{node}"' in shard["data"]["state.json"] for node in [*self.nodes, self.bystander]):
                yield f"{name_of(shard)}, a record of nodes that have gone"

    def listed(self):
        return self.admin.list("Node", labels=f"{LABEL}={self.scene.name},pool=web")

    def remove(self):
        for name in list(self.fleet.names):
            self.fleet.remove(name)
        self._collect_pods()

    def _follow_gates(self, change, node):
        """Tags move all the time, so a node counts as warm if it has had any version of each image."""
        tags = self.tags_seen[uid_of(node)]
        for image in node["status"].get("images", ()):
            tags.update(name.removeprefix(self.app.ref("")) for name in image["names"])
        if self._has_gate(node):
            self.seen_gated.add(uid_of(node))
            return
        if uid_of(node) not in self.seen_gated:
            return

        self.seen_gated.remove(uid_of(node))
        has_timed_out = self.scene.clock() - time.time() >= GATE_SECONDS
        if has_timed_out:
            return
        self.scene.count(GATE_OPENED)
        # Once a version has been deleted, the tags that Glowplug chose may all be gone.
        has_a_version = self.has_deleted_a_tag or any(tag.startswith("v") for tag in tags)
        if "latest" not in tags or not has_a_version:
            self.scene.violate(ON_TIME, f"the gate of {name_of(node)} opened when it had only {tags}")

    def _has_gate(self, node):
        return any(taint["key"] == self.gate for taint in _taints(node))

    def _count_jobs(self, change, job):
        if change == "DELETED":
            self.pulling.pop(uid_of(job), None)
        if change != "ADDED" or not is_glowplugs(job):
            return
        pod = job["spec"]["template"]["spec"]
        if pod["nodeName"] == self.bystander:
            self.scene.violate("no foreign object is changed", f"{name_of(job)} is for a node of no rule")
        is_exempt = name_of(job).startswith("gate-") and pod["nodeName"] in self.gated
        if not is_exempt and any(f"/{self.app.name}:" in each["image"] for each in pod["containers"]):
            self.pulling[uid_of(job)] = name_of(job)
            if len(self.pulling) == self.cap:
                self.scene.count(AT_THE_CAP)
            if len(self.pulling) > self.cap:
                self.scene.violate("maxParallel holds", f"it is {self.cap}: {[*self.pulling.values()]}")

    def _push(self, tag):
        return self.app.push(tag, created=datetime.fromtimestamp(self.scene.clock(), UTC))

    def _pushed(self, tag, digest):
        return [self.app.event(tag, digest=digest, at=self.scene.clock())]

    def _add(self, name, gated):
        self.gated |= {name} if gated else set()
        taints = [{"key": self.gate, "effect": "NoSchedule"}] if gated else []
        node = self.fleet.add(name, {"pool": "web"}, taints)
        self.scene.keep(node, "its labels", lambda node: node["metadata"]["labels"].get("pool") == "web")
        self.nodes.append(name)
        return changed("nodes", "", name, "create")

    def _remove(self, name):
        self.nodes.remove(name)
        self.fleet.remove(name)
        return changed("nodes", "", name, "delete")

    def _collect_pods(self):
        """Removes the pods of nodes that have gone, as the cluster itself would after a minute."""
        for pod in self.admin.list("Pod", self.scene.home):
            if pod["spec"].get("nodeName") not in self.fleet.names:
                self.admin.delete("Pod", name_of(pod), self.scene.home, now=True)


def holds(node, app, tag, digest):
    """Whether the tag names that content on the node's disk, all of which a simulated kubelet reports."""
    return any({app.ref(tag), app.pin(digest)} <= set(i["names"]) for i in node["status"].get("images", ()))


def _taints(node):
    return node["spec"].get("taints", [])
