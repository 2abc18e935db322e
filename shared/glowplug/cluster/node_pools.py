"""Kubernetes has no node pools, so each platform names them with a label of its own."""

from collections.abc import Mapping

_POOL_LABELS = (
    "karpenter.sh/nodepool",
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
)
# Where no label names a pool, the nodes of one type are the nearest thing to one.
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"


def pool_label(labels: Mapping[str, str]) -> tuple[str, str] | None:
    """The key and the value of the label that names this node's pool."""
    named_like_pool = sorted(key for key in labels if key.lower().endswith("pool"))
    for key in (*_POOL_LABELS, *named_like_pool, _INSTANCE_TYPE):
        if labels.get(key):
            return key, labels[key]
    return None


def pool_name(labels: Mapping[str, str]) -> str:
    label = pool_label(labels)
    return label[1] if label else "(no pool)"
