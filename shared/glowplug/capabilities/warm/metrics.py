"""The metrics of `warm`."""

from glowplug.reconcile.metrics import Metric

PUSH_TO_WARM = Metric(
    "glowplug_push_to_warm_seconds", "summary", "From a push event to a node having the image."
)
COLD_NODES = Metric("glowplug_cold_nodes", "gauge", "Nodes that lack an image which they should have.")
