"""The images of a Selkies pod broker. Users write these objects, so no field is taken on trust."""

from glowplug.cluster.kinds import Json, Kind

APP_CONFIG = Kind("gcp.solutions", "v1", "BrokerAppConfig", "brokerappconfigs")
USER_CONFIG = Kind("gcp.solutions", "v1", "BrokerAppUserConfig", "brokerappuserconfigs")
KINDS = (APP_CONFIG, USER_CONFIG)


def images_of_app(config: Json) -> list[str]:
    spec = _mapping(config.get("spec"))
    images = []
    if spec.get("defaultRepo"):
        images.append(_reference(spec["defaultRepo"], spec.get("defaultTag")))
    for value in _mapping(spec.get("images")).values():
        entry = _mapping(value)
        if entry.get("newRepo"):
            images.append(_reference(entry["newRepo"], entry.get("newTag"), entry.get("digest")))
    return images


def images_of_user(config: Json) -> list[str]:
    spec = _mapping(config.get("spec"))
    if not spec.get("imageRepo"):
        return []
    return [_reference(spec["imageRepo"], spec.get("imageTag"))]


def _reference(repository: object, tag: object, digest: object = None) -> str:
    text = str(repository)
    if tag:
        text += f":{tag}"
    if digest:
        text += f"@{digest}"
    return text


def _mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}
