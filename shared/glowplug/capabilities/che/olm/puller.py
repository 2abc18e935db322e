"""Keeps a KubernetesImagePuller equal to the puller spec in its CheCluster."""

import json

from glowplug.capabilities.che.che_cluster import CheCluster
from glowplug.capabilities.che.kinds import LABELS, PULLER
from glowplug.capabilities.che.olm.namespace import OlmNamespace, is_terminating
from glowplug.capabilities.che.records import NAME
from glowplug.cluster.kinds import Json, ObjectRef
from glowplug.reconcile.actions import Action, Create, Patch
from glowplug.reconcile.ownership import DOMAIN, fingerprint, new_object

PULLER_DEFAULTS = {
    "configMapName": "k8s-image-puller",
    "deploymentName": "kubernetes-image-puller",
    "imagePullerImage": "quay.io/eclipse/kubernetes-image-puller:next",
}

# This annotation has a hash of the spec that we last wrote, and the generation that the write should lead to.
_LAST_WRITTEN = f"{DOMAIN}/written"


def desired_spec(che: CheCluster, images: str) -> Json:
    spec = {**PULLER_DEFAULTS, **che.puller_spec}
    spec.pop("images", None)
    if images:
        spec["images"] = images
    return spec


def has_che_labels(puller: Json) -> bool:
    labels = puller["metadata"].get("labels") or {}
    return LABELS.items() <= labels.items()


def write_puller(namespace: OlmNamespace, che: CheCluster, spec: Json) -> list[Action]:
    """The action that gives the puller this spec, if one is needed and possible."""
    if namespace.pullers is None:
        # OLM has not installed the puller's CRD yet.
        return []
    puller = namespace.puller_of(che)
    if puller is None:
        return [_create(che, spec)]
    if is_terminating(puller) or _is_up_to_date(puller, spec):
        return []
    return [_update(puller, spec)]


def pruned_fields(puller: Json, spec: Json) -> list[str]:
    """The fields that we wrote, and that the API server dropped because the puller's CRD is too old."""
    metadata = puller["metadata"]
    annotations = metadata.get("annotations") or {}
    generation = metadata["generation"]
    # If all the changed fields were dropped, our write did not raise the generation as we expected.
    after_our_write = (_last_written(spec, generation), _last_written(spec, generation + 1))
    if annotations.get(_LAST_WRITTEN) not in after_our_write:
        return []

    stored = puller.get("spec") or {}
    the_rest_is_equal = stored.items() <= spec.items()
    if not the_rest_is_equal:
        return []
    return sorted(spec.keys() - stored.keys())


def _is_up_to_date(puller: Json, spec: Json) -> bool:
    if not has_che_labels(puller):
        return False
    # Writing a pruned field again would change nothing, in every pass for ever.
    return puller.get("spec") == spec or bool(pruned_fields(puller, spec))


def _create(che: CheCluster, spec: Json) -> Action:
    body = new_object(
        PULLER,
        NAME,
        che.ref.namespace,
        che.puller_name,
        more_labels=LABELS,
        annotations={_LAST_WRITTEN: _last_written(spec, generation=1)},
        spec=spec,
    )
    return Create(PULLER, body)


def _update(puller: Json, spec: Json) -> Action:
    metadata = puller["metadata"]
    # In a merge patch, null removes a field.
    remove_all_fields = dict.fromkeys(puller.get("spec") or {})
    patch = {
        "metadata": {
            "labels": LABELS,
            "annotations": {_LAST_WRITTEN: _last_written(spec, metadata["generation"] + 1)},
        },
        "spec": remove_all_fields | spec,
    }
    return Patch(ObjectRef.to(PULLER, puller), patch, metadata["resourceVersion"])


def _last_written(spec: Json, generation: int) -> str:
    spec_hash = fingerprint(json.dumps(spec, sort_keys=True))
    return f"{spec_hash}-{generation}"
