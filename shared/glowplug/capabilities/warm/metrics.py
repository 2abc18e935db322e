"""The metrics of `warm`."""

from glowplug.reconcile.metrics import Metric

PUSH_TO_WARM = Metric(
    "glowplug_push_to_warm_seconds",
    "summary",
    "From a push event to a node having the image.",
    starts_at_zero=True,
)
GATE_SECONDS = Metric(
    "glowplug_gate_seconds",
    "histogram",
    "How long the gate held a node, by whether it opened or timed out.",
    split_by=("outcome",),
    known_values=("opened", "timed_out"),
    buckets=(1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800),
    starts_at_zero=True,
)
COLD_NODES = Metric("glowplug_cold_nodes", "gauge", "Nodes that lack an image which they should have.")
