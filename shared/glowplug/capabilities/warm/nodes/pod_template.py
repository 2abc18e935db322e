"""Skips the nodes whose kubelets would reject our pods, because `podTemplate` has narrowed them."""

from collections.abc import Sequence

from msgspec.structs import replace

from glowplug.capabilities.warm.nodes.node import NOT_IN_POD_TEMPLATE, Node
from glowplug.cluster import pod_spec
from glowplug.cluster.scheduling import NodeFilter, Toleration
from glowplug.config.common import PodTemplate


def skip_rejecting(
    nodes: Sequence[Node], template: PodTemplate, gate_taints: Sequence[str]
) -> Sequence[Node]:
    if not template.spec:
        return nodes
    try:
        pod = pod_spec.node_filter(template.spec)
    except (AttributeError, KeyError, TypeError, ValueError):
        return nodes  # The API server refuses such a pod, and says what is wrong with it.
    if "tolerations" not in template.spec:
        pod = replace(pod, tolerations=(Toleration(operator="Exists"),))

    marked = []
    for node in nodes:
        if not node.skip_reason and _rejects(node, pod, gate_taints):
            node = replace(node, skip_reason=NOT_IN_POD_TEMPLATE)
        marked.append(node)
    return marked


def _rejects(node: Node, pod: NodeFilter, gate_taints: Sequence[str]) -> bool:
    # Our pods bypass the scheduler, and a kubelet looks at no other effect.
    taints = [taint for taint in node.lasting_taints(gate_taints) if taint["effect"] == "NoExecute"]
    return not pod.tolerates(taints) or not pod.selects(node.name, node.labels)
