"""The images of Deployments, StatefulSets and CronJobs."""

from glowplug.cluster.kinds import CRON_JOB, DEPLOYMENT, STATEFUL_SET, Json

KINDS = (DEPLOYMENT, STATEFUL_SET, CRON_JOB)


def images_of(workload: Json) -> list[str]:
    spec = workload["spec"]
    if "jobTemplate" in spec:
        spec = spec["jobTemplate"]["spec"]
    pod_spec = spec["template"]["spec"]
    init_containers = pod_spec.get("initContainers") or []
    containers = [*init_containers, *pod_spec["containers"]]
    return [container["image"] for container in containers if container.get("image")]
