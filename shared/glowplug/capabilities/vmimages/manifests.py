"""Chooses the manifest for a Job: the user's if there is one, and otherwise the default."""

from importlib.resources import files
from pathlib import PurePosixPath

import yaml

from glowplug.capabilities.vmimages import user_manifests
from glowplug.capabilities.vmimages.own_jobs import RESULT_CONTAINER
from glowplug.capabilities.vmimages.providers import BUILT_IN
from glowplug.capabilities.vmimages.records import Image, Verb
from glowplug.capabilities.vmimages.snapshot import Snapshot
from glowplug.capabilities.vmimages.source import Source
from glowplug.capabilities.vmimages.user_manifests import USER_JOBS, BadManifest
from glowplug.cluster.kinds import Json

CLI_IMAGES = {
    "aws": "public.ecr.aws/aws-cli/aws-cli:2.36.47",
    "azure": "mcr.microsoft.com/azure-cli:2.91.0",
}


def manifest_key(snapshot: Snapshot, verb: Verb, image: Image) -> str:
    """The key under which the user has supplied this Job's manifest, or may supply it."""
    for_provider = f"{image.provider}-{image.vm_type}-image-{verb}-job.yaml"
    for_all = user_manifests.operators_key(verb)
    if for_provider not in snapshot.user_manifests and for_all in snapshot.user_manifests:
        return for_all
    return for_provider


def find_manifest(snapshot: Snapshot, verb: Verb, image: Image) -> Json:
    key = manifest_key(snapshot, verb, image)
    if key in snapshot.user_manifests:
        return user_manifests.parse(key, snapshot.user_manifests[key])

    where = f"the ConfigMap {USER_JOBS}, in Glowplug's namespace"
    if image.provider not in CLI_IMAGES:
        raise BadManifest(
            f"there is no {verb} Job for {image.provider}",
            reason="NoJob",
            fix=f"Add {key} to {where}.",
        )
    if verb == "create" and not snapshot.settings.source_image:
        raise BadManifest(
            "the default Job has no image to copy",
            reason="NoSourceImage",
            fix=f"Set vmImages.sourceImage, or add {key} to {where}.",
        )
    if verb == "create" and Source.of(snapshot.settings):
        raise BadManifest(
            "the default Job copies only an image that is in the cloud, and sourceImage is in a registry",
            reason="NoJob",
            fix=f"Add the operator's {user_manifests.operators_key(verb)} to {where}.",
        )
    return _default_manifest(snapshot, verb, image.provider)


def script(provider: str, verb: Verb) -> str:
    """The default Job's shell script: the provider's functions, and then a call to one of them."""
    functions = _read_default(f"{provider}.sh")
    return f"{functions}\n{verb}\n"


def _default_manifest(snapshot: Snapshot, verb: Verb, provider: str) -> Json:
    job: Json = yaml.safe_load(_read_default("job.yaml"))
    pod = job["spec"]["template"]["spec"]
    if snapshot.run_as_user is not None:
        pod["securityContext"]["runAsUser"] = snapshot.run_as_user

    template = pod["containers"][0]
    template["image"] = str(snapshot.settings.cli_image or CLI_IMAGES[provider])
    _mount_token(snapshot, provider, pod, template)
    worker = {
        **template,
        "name": verb,
        "command": ["/bin/sh", "-c", script(provider, verb)],
    }
    if verb == "delete":
        job["metadata"]["name"] = f"{provider}-image-deletion"
        pod["containers"] = [worker]
        return job

    result = {
        **template,
        "name": RESULT_CONTAINER,
        "command": ["cat", "/work/image-id"],
        "envFrom": [],
    }
    job["metadata"]["name"] = f"{provider}-image-creation"
    # The build is an init container, so the result container never has to wait for the id.
    pod["initContainers"] = [worker]
    pod["containers"] = [result]
    return job


def _mount_token(snapshot: Snapshot, provider: str, pod: Json, container: Json) -> None:
    """For a keyless login. The audience is the one that OpenShift's cloud identities trust."""
    path = PurePosixPath(snapshot.peer.value(BUILT_IN[provider].token_file))
    has_stored_login = all(map(snapshot.peer.has, BUILT_IN[provider].stored_login))
    if has_stored_login or not path.name:
        return
    token = {"serviceAccountToken": {"path": path.name, "audience": "openshift"}}
    pod["volumes"].append({"name": "token", "projected": {"sources": [token]}})
    container["volumeMounts"].append({"name": "token", "mountPath": str(path.parent), "readOnly": True})


def _read_default(name: str) -> str:
    path = files(__package__) / "defaults" / name
    return path.read_text(encoding="utf-8")
