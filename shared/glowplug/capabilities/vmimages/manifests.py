"""Finds a Job's manifest, the user's or the default, and checks it."""

import json
from importlib.resources import files
from typing import Any

import yaml

from glowplug.capabilities.vmimages.records import Image, Verb
from glowplug.capabilities.vmimages.snapshot import RESULT, USER_JOBS, Snapshot
from glowplug.cluster.kinds import Json
from glowplug.errors import GlowplugError

CLI_IMAGES = {
    "aws": "public.ecr.aws/aws-cli/aws-cli:2.36.47",
    "azure": "mcr.microsoft.com/azure-cli:2.91.0",
}


class BadManifest(GlowplugError):
    reason = "InvalidJob"
    fix = f"Correct it in the ConfigMap {USER_JOBS}, in Glowplug's namespace."


def key_of(verb: Verb, image: Image) -> str:
    return f"{image.provider}-{image.vm_type}-image-{verb}-job.yaml"


def manifest(snapshot: Snapshot, verb: Verb, image: Image) -> Json:
    key = key_of(verb, image)
    if key in snapshot.manifests:
        return parse(key, snapshot.manifests[key], verb)
    add = f"{key} to the ConfigMap {USER_JOBS}, in Glowplug's namespace."
    if image.provider not in CLI_IMAGES:
        raise BadManifest(f"there is no {verb} Job for {image.provider}", reason="NoJob", fix=f"Add {add}")
    if verb == "create" and not snapshot.settings.source_image:
        fix = f"Set vmImages.sourceImage, or add {add}"
        raise BadManifest("the default Job has no image to copy", reason="NoSourceImage", fix=fix)
    cli = str(snapshot.settings.cli_image or CLI_IMAGES[image.provider])
    return _default(verb, image.provider, cli, snapshot.user)


def script(provider: str, verb: Verb) -> str:
    return _packaged(f"{provider}.sh") + f"\n{verb}\n"


def parse(key: str, text: str, verb: Verb) -> Json:
    """Reads it as kubectl would, and names every rule that it breaks."""
    try:
        documents = [document for document in yaml.safe_load_all(text) if document is not None]
        # YAML knows dates, and JSON does not.
        body: Json = json.loads(json.dumps(documents[0] if len(documents) == 1 else None, default=str))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadManifest(f"{key}, line {line}: this is not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, TypeError, RecursionError):
        raise BadManifest(f"{key}: this is not valid YAML") from None
    if (_at(body, "apiVersion"), _at(body, "kind")) != ("batch/v1", "Job"):
        raise BadManifest(f"{key}: expected one manifest, of a batch/v1 Job")
    if faults := _faults(body, verb):
        raise BadManifest(f"{key}: {'; '.join(faults)}")
    return body


def containers(job: Json) -> list[Json]:
    spec = job["spec"]["template"]["spec"]
    return [*(spec.get("initContainers") or ()), *spec["containers"]]


def _faults(body: Json, verb: Verb) -> list[str]:
    spec, pod = _at(body, "spec"), _at(body, "spec", "template", "spec")
    main, init = _at(pod, "containers"), _at(pod, "initContainers") or []
    listed = bool(main) and _mappings(main) and _mappings(init)
    metadata = (_at(body, "metadata"), _at(spec, "template", "metadata") or {})
    marks = [_at(each, field) or {} for each in metadata for field in ("labels", "annotations")]
    rules = {
        "metadata.name is required": isinstance(_at(body, "metadata", "name"), str),
        "metadata, labels and annotations must be keys and values": _mappings([*metadata, *marks]),
        "spec.parallelism must be 1": _at(spec, "parallelism") == 1,
        "spec.completions must be 1, or unset": _at(spec, "completions") in (1, None),
        "spec.backoffLimit must be 1": _at(spec, "backoffLimit") == 1,
        "the pod's restartPolicy must be Never": _at(pod, "restartPolicy") == "Never",
        "the pod must have a list of containers": listed,
        "a container's env must be a list of names and values": not listed
        or all(_mappings(each.get("env") or []) for each in (*main, *init)),
        f"the pod must have a container named {RESULT}": verb == "delete"
        or not listed
        or any(each.get("name") == RESULT for each in main),
    }
    return [rule for rule, kept in rules.items() if not kept]


def _default(verb: Verb, provider: str, cli: str, user: int | None) -> Json:
    body: Json = yaml.safe_load(_packaged("job.yaml"))
    body["metadata"]["name"] = f"{provider}-image-{'creation' if verb == 'create' else 'deletion'}"
    pod = body["spec"]["template"]["spec"]
    if user is not None:
        pod["securityContext"]["runAsUser"] = user
    base = pod["containers"][0] | {"image": cli}
    work = base | {"name": verb, "command": ["/bin/sh", "-c", script(provider, verb)]}
    if verb == "delete":
        pod["containers"] = [work]
    else:  # `result` starts only once the build has succeeded, so it never waits.
        result = base | {"name": RESULT, "command": ["cat", "/work/image-id"], "envFrom": []}
        pod.update(initContainers=[work], containers=[result])
    return body


def _packaged(name: str) -> str:
    return (files("glowplug.capabilities.vmimages") / "defaults" / name).read_text(encoding="utf-8")


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _mappings(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
