"""What the modules ask for. All of it comes from Glowplug's own code, so none of it can fall behind."""

import json
from collections.abc import Callable
from pathlib import Path

import bundles

from glowplug.admin import audit_filters, install
from glowplug.admin.serve_deployment import ServeDeployment
from glowplug.cluster.kinds import Json
from glowplug.config.document import ConfigError
from glowplug.errors import GlowplugError
from glowplug.hosts.instance import FUNCTIONS
from glowplug.manager.capabilities import CAPABILITIES, load
from glowplug.manager.dispatcher import TICK_SUCCEEDED
from glowplug.manager.reporter import FAILURES

# Relative to where Terraform runs, so that the path is the same on every machine and travels with a plan.
_BUNDLES = Path(".terraform", "glowplug")


def aws_lambda(architecture: str) -> Json:
    bundles.check_python()
    return {"bundle": bundles.for_lambda(_BUNDLES, architecture).as_posix(), **_about_the_functions()}


def cloud_run(aws_sdk: str) -> Json:
    bundles.check_python()
    paths = {name: bundles.for_cloud_run(_BUNDLES, name, aws_sdk == "true").as_posix() for name in FUNCTIONS}
    return {"bundles": paths, **_about_the_functions()}


def manifests(config: str, previous_config: str, namespace: str, subjects: str, serve: str) -> Json:
    """What `glowplug init` prints, by kind and name."""
    bound = json.loads(subjects)
    objects = _install("previous_config", previous_config, namespace, bound) if previous_config else []
    objects += _install("config", config, namespace, bound)
    if resident := json.loads(serve):
        objects += ServeDeployment(**resident).manifests(config, namespace)
    return {_key(body): _as_stored(body) for body in objects}


def _install(variable: str, text: str, namespace: str, subjects: list[Json]) -> list[Json]:
    try:
        return install.manifests(text, namespace, subjects)
    except ConfigError as error:
        faults = "\n".join(f"{variable}: {fault}" for fault in error.faults)
        raise GlowplugError(faults, reason=error.reason, fix=error.fix) from None


def _as_stored(value: object) -> object:
    """The API server drops an empty list, and the provider then fails because it did not come back."""
    if isinstance(value, dict):
        return {key: _as_stored(item) for key, item in value.items() if item not in (None, [], ())}
    return list(map(_as_stored, value)) if isinstance(value, list | tuple) else value


def _key(body: Json) -> str:
    return "/".join(filter(None, [body["kind"], body["metadata"].get("namespace"), body["metadata"]["name"]]))


def _about_the_functions() -> Json:
    metrics = [FAILURES, *(metric for name in CAPABILITIES for metric in load(name).metrics)]
    return {
        "python": bundles.PYTHON,
        "capabilities": len(CAPABILITIES),
        "tick_succeeded": TICK_SUCCEEDED,
        "metrics": {m.name: {"type": m.type, "help": m.help, "labels": m.split_by} for m in metrics},
    }


QUESTIONS: dict[str, Callable[..., object]] = {
    "lambda": aws_lambda,
    "cloud-run": cloud_run,
    "manifests": manifests,
    "eks-filter": audit_filters.cloudwatch_pattern,
    "gke-filter": audit_filters.gke_filter,
}
