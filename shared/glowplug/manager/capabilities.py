"""The capabilities. Each is imported only when it is needed, since imports are most of a cold start."""

from importlib import import_module
from typing import Any

from glowplug.reconcile.metrics import Metric
from glowplug.reconcile.reconciler import Reconciler

AnyReconciler = Reconciler[Any, Any]

WARM = "warm"
PULL_SECRETS = "pullSecrets"
REPORT = "report"

# The key in config.yaml, and the module that has its RECONCILER.
CAPABILITIES = {
    WARM: "glowplug.capabilities.warm.reconciler",
    PULL_SECRETS: "glowplug.capabilities.pullsecrets.reconciler",
    "catalogs": "glowplug.capabilities.catalogs.reconciler",
    "vmImages": "glowplug.capabilities.vmimages.reconciler",
    "che": "glowplug.capabilities.che.reconciler",
    REPORT: "glowplug.capabilities.report.reconciler",
}


def load(name: str) -> AnyReconciler:
    reconciler: AnyReconciler = import_module(CAPABILITIES[name]).RECONCILER
    return reconciler


def all_metrics() -> list[Metric]:
    return [metric for name in CAPABILITIES for metric in load(name).metrics]
