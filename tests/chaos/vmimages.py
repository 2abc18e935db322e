"""Peer pods go on and off. This plays the Jobs' pods and the cloud, which must never hold a second image."""

import contextlib
import itertools
import threading

import yaml

from tests.chaos.scene import Part, changed, name_of
from tests.sandbox.admin import ApiError
from tests.support import vmimages
from tests.support.waiting import eventually

INVARIANT = "no second VM build starts"
BUILT, DELETED = "VM image built", "VM image deleted"

_KEY = "PODVM_AMI_ID"
_GROUP = "kataconfiguration.openshift.io"


class VmImages(Part):
    """In odd seeds a KataConfig says whether an image is wanted, and in even ones the configuration."""

    capability = "vmImages"
    weight = 1

    def __init__(self, scene):
        super().__init__(scene)
        self.wanted, self.by_object, self.serial = True, scene.seed % 2 == 1, itertools.count(1)
        self.failures_left = self.dice.choice([0, 0, 1])
        self.cloud, self.building, self.running = set(), set(), set()
        self.pod_dice, self.lock = scene.dice("builds"), threading.Lock()

    def config(self):
        state = "auto" if self.by_object else "present" if self.wanted else "absent"
        return {"vmImages": {"namespace": self.scene.site, "state": state, "provider": "aws", "fips": False}}

    def arrange(self):
        scene, values = self.scene, vmimages.AWS_CONFIG
        config = scene.create("ConfigMap", "peer-pods-cm", scene.site, data=values)
        scene.keep(config, "its settings", lambda config: values.items() <= config["data"].items())
        scene.keep(scene.create("Secret", "peer-pods-secret", scene.site, stringData=vmimages.AWS_SECRET))
        jobs = {
            vmimages.CREATE: _played(vmimages.create_job()),
            vmimages.DELETE: _played(vmimages.delete_job()),
        }
        scene.keep(scene.create("ConfigMap", "glowplug-vm-jobs", scene.home, data=jobs))
        if self.by_object:
            scene.keep(scene.create("KataConfig", scene.name, api=f"{_GROUP}/v1", spec=_kata(True)))
        scene.watch(f"/api/v1/namespaces/{scene.site}/pods", self._on_pod)

    def changes(self):
        return [self.peer_pods_flip, self.peer_settings_change]

    def peer_pods_flip(self):
        self.wanted = not self.wanted
        if not self.by_object:
            return []
        self.admin.patch("KataConfig", self.scene.name, {"spec": _kata(self.wanted)})
        return changed("kataconfigs", "", self.scene.name, group=_GROUP)

    def peer_settings_change(self):
        key = f"THEIRS_{next(self.serial)}"
        config = self.admin.patch("ConfigMap", "peer-pods-cm", {"data": {key: "1"}}, self.scene.site)
        self.scene.keep(config, key, lambda config: key in config["data"])
        return changed("configmaps", self.scene.site, "peer-pods-cm")

    def rest(self):
        def have_ended():
            jobs = self.admin.list("Job", self.scene.site)
            return not self.running and all(job["spec"]["suspend"] or _has_ended(job) for job in jobs)

        eventually(have_ended)

    def lacking(self):
        offered = self._offered()
        if self.wanted and offered not in self.cloud:
            yield f"{_KEY} is {offered!r}, and the cloud has {self.cloud or 'nothing'}"
        if offered and not self.wanted:
            yield f"{_KEY} is still {offered}"

    def orphans(self):
        yield from (f"the VM image {image}" for image in self.cloud - {self._offered()})
        yield from (f"Job {name_of(job)}" for job in self.admin.list("Job", self.scene.site))
        pods = self.admin.list("Pod", self.scene.site)  # A failed one is kept for its log.
        yield from (f"Pod {name_of(pod)}" for pod in pods if pod["status"]["phase"] != "Failed")

    def remove(self):
        if self.by_object:
            self.admin.delete("KataConfig", self.scene.name)

    def _offered(self):
        return self.admin.get("ConfigMap", "peer-pods-cm", self.scene.site)["data"].get(_KEY, "")

    def _on_pod(self, change, pod):
        if change != "ADDED":
            return
        name = name_of(pod)
        with self.lock:
            self.running.add(name)
            if pod["spec"]["containers"][0]["name"] == "create":
                if others := self.building | self.cloud:
                    self.scene.violate(INVARIANT, f"{name} started beside {others}")
                self.building.add(name)
        threading.Timer(self.pod_dice.uniform(0, 0.6), self._end, [pod]).start()

    def _end(self, pod):
        name, code = name_of(pod), 0
        with self.lock:
            if name not in self.building:
                environment = pod["spec"]["containers"][0]["env"]
                self.cloud -= {entry["value"] for entry in environment if entry["name"] == _KEY}
                self.scene.count(DELETED)
            elif self.failures_left:
                self.failures_left, code = self.failures_left - 1, 1
            else:
                self.scene.proxy.logs[name] = f"ami-{name}"
                self.cloud.add(f"ami-{name}")
                self.scene.count(BUILT)
            self.building.discard(name)
        ended = {"image": "busybox", "state": {"terminated": {"exitCode": code}}}
        statuses = [{"name": container["name"], **ended} for container in pod["spec"]["containers"]]
        status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": statuses}
        with contextlib.suppress(ApiError):  # If it was deleted in mid-build, its image shows as an orphan.
            self.admin.patch("Pod", name, {"status": status}, self.scene.site, "status")
        self.running.discard(name)


def _played(job):
    """No scheduler takes its pod, and one failure ends it: the Job controller's own pause is real time."""
    job["spec"]["template"]["spec"]["schedulerName"] = "nobody"
    rule = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [1]}}
    job["spec"]["podFailurePolicy"] = {"rules": [rule]}
    return yaml.safe_dump(job)


def _has_ended(job):
    return any(each["type"] in ("Complete", "Failed") for each in job["status"].get("conditions", ()))


def _kata(enabled):
    return {"enablePeerPods": enabled, "checkNodeEligibility": False}
