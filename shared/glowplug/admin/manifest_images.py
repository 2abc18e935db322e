"""For `glowplug warm -f`: the images that some manifests would run, each with its pod."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from glowplug.capabilities.warm.auto.settings import AutoSettings
from glowplug.capabilities.warm.auto.workloads import annotations
from glowplug.capabilities.warm.auto.workloads.kinds import all_kinds
from glowplug.capabilities.warm.auto.workloads.templates import (
    PodTemplate,
    Template,
    TemplateReader,
    secret_names,
)
from glowplug.capabilities.warm.demand.requests import WarmRequest
from glowplug.cluster.kinds import SERVICE_ACCOUNT, Json
from glowplug.errors import GlowplugError
from glowplug.reconcile.ownership import dns_label
from glowplug.registry.reference import ImageRef


def requests_in(
    documents: Sequence[Any], settings: AutoSettings, default_namespace: str
) -> list[WarmRequest]:
    objects = list(_objects(documents))
    kinds = {(each.kind.group, each.kind.name): each for each in all_kinds(settings)}
    reader = TemplateReader(kinds.values())

    requests: list[WarmRequest] = []
    for body in objects:
        kind = kinds.get((body["apiVersion"].rpartition("/")[0], body["kind"]))
        if kind is None:
            continue
        try:
            template = reader.read(kind, _with_name(body, default_namespace))
            if template:
                requests += _requests_of(template, objects, default_namespace)
        except ValueError as error:
            raise _bad_manifest(body, str(error)) from None
        except (AttributeError, KeyError, TypeError):
            raise _bad_manifest(body, "a field is missing, or has the wrong type") from None
    return list(dict.fromkeys(requests))


def _objects(documents: Sequence[Any]) -> Iterator[Json]:
    for document in documents:
        if document is None:
            continue  # Helm prints a template that is turned off as an empty document.
        if not _is_object(document):
            raise GlowplugError("a document is not a Kubernetes object: it needs apiVersion and kind")
        if document["kind"].endswith("List") and isinstance(document.get("items"), list):
            yield from _objects(document["items"])
        else:
            yield document


def _is_object(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    return isinstance(document.get("apiVersion"), str) and isinstance(document.get("kind"), str)


def _with_name(body: Json, default_namespace: str) -> Json:
    metadata = dict(body.get("metadata") or {})
    metadata["name"] = str(metadata.get("name") or metadata.get("generateName") or "")
    metadata["namespace"] = str(metadata.get("namespace") or default_namespace)
    return body | {"metadata": metadata}


def _requests_of(
    template: Template, objects: Sequence[Json], default_namespace: str
) -> Iterator[WarmRequest]:
    if template.error:
        raise ValueError(template.error)
    if dns_label(template.namespace) != template.namespace:
        raise ValueError(f"{template.namespace!r} is not the name of a namespace")
    written = {key: str(value) for key, value in template.annotations.items()}
    chosen = annotations.choices(written, {}, default=True)
    if chosen.mistakes:
        raise ValueError(chosen.mistakes[0].message)

    for pod in template.pods if chosen.is_wanted else ():
        secrets = pod.pull_secrets or _secrets_of_new_account(
            pod, template.namespace, objects, default_namespace
        )
        for text in [*pod.images, *annotations.extra_images(written)]:
            ref = ImageRef.parse(text)
            with_one_image = replace(pod, images=(str(ref),), pull_secrets=secrets)
            yield WarmRequest(ref, namespace=template.namespace, pod=with_one_image)


def _secrets_of_new_account(
    pod: PodTemplate, namespace: str, objects: Sequence[Json], default_namespace: str
) -> tuple[str, ...]:
    """A ServiceAccount that comes with the manifests is not in the cluster yet, for a function to read."""
    for body in objects:
        if body["kind"] != SERVICE_ACCOUNT.name:
            continue
        metadata = _with_name(body, default_namespace)["metadata"]
        if metadata["namespace"] == namespace and metadata["name"] == pod.service_account:
            return secret_names(body)
    return ()


def _bad_manifest(body: Json, cause: str) -> GlowplugError:
    metadata = body.get("metadata")
    name = metadata.get("name", "") if isinstance(metadata, dict) else ""
    return GlowplugError(f"{body['kind']} {name}: {cause}")
