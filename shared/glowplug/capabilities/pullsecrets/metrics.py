"""The metrics of `pullSecrets`. The counters have eatr's names, so that its dashboards keep working."""

from glowplug.reconcile.metrics import Metric

CREATED = Metric(
    "secrets_created_total",
    "counter",
    "Pull Secrets that were created or updated.",
)
RENEWALS = Metric(
    "secret_renewals_total",
    "counter",
    "Renewals of the whole cluster's pull Secrets.",
)
EXPIRY = Metric(
    "glowplug_pull_secret_expiry_seconds",
    "gauge",
    "Until a registry's first pull Secret expires.",
    split_by=("registry",),
)
