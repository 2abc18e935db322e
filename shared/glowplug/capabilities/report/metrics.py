"""The metrics of `report`."""

from glowplug.reconcile.metrics import Metric

STARTS = Metric(
    "glowplug_container_starts_total",
    "counter",
    "Container starts, by whether the node had the image.",
    split_by=("start",),
    known_values=("warm", "cold"),
    starts_at_zero=True,
    counts_in_batches=True,
)
IMAGE_WAIT = Metric(
    "glowplug_image_wait_seconds",
    "histogram",
    "How long a cold start waited for its image.",
    buckets=(0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800),
    starts_at_zero=True,
)
PULLED_BYTES = Metric(
    "glowplug_pulled_bytes_total",
    "counter",
    "The sizes of the images that nodes pulled, by who asked for them.",
    split_by=("by",),
    known_values=("pods", "glowplug"),
    starts_at_zero=True,
    counts_in_batches=True,
)
SAVED_SECONDS = Metric(
    "glowplug_saved_seconds_total",
    "counter",
    "The time of Glowplug's pulls whose images a pod then used.",
    starts_at_zero=True,
    counts_in_batches=True,
)
