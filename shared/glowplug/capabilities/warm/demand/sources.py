"""`from:` reads the images of objects in the cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from glowplug.capabilities.warm.records import Problem
from glowplug.capabilities.warm.settings import RuleSettings
from glowplug.cluster.errors import NotFound
from glowplug.cluster.kinds import CRON_JOB, DEPLOYMENT, STATEFUL_SET, Json, Kind, ObjectRef
from glowplug.cluster.query import Query
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.registry.reference import BadReference, ImageRef

APP_CONFIG = Kind("gcp.solutions", "v1", "BrokerAppConfig", "brokerappconfigs")
USER_CONFIG = Kind("gcp.solutions", "v1", "BrokerAppUserConfig", "brokerappuserconfigs")
KINDS = (DEPLOYMENT, STATEFUL_SET, CRON_JOB, APP_CONFIG, USER_CONFIG)

_MOST_IMAGES = 500  # Of one kind, since users write some of these objects.


@dataclass(frozen=True)
class Source:
    rule: RuleSettings
    query: Query
    images_of: Callable[[Json], Iterator[str]]

    @property
    def key(self) -> str:
        return f"{self.rule.name}/{self.query.kind.name}"


def sources_of(rule: RuleSettings) -> list[Source]:
    namespace = rule.namespace or ""
    if rule.source == "selkies":
        return [Source(rule, Query(APP_CONFIG, namespace), _app), Source(rule, Query(USER_CONFIG), _user)]
    kinds = (DEPLOYMENT, STATEFUL_SET, CRON_JOB) if rule.source else ()
    return [Source(rule, Query(kind, namespace, labels=rule.selector.text), _workload) for kind in kinds]


def read(ctx: Context, source: Source) -> tuple[tuple[str, ...] | None, Problem | None]:
    """The images, or None if they cannot be read; and what was wrong, if anything."""
    kind = source.query.kind

    def parse(body: Json) -> list[tuple[str, str]]:
        return [(str(ObjectRef.to(kind, body)), image) for image in source.images_of(body)]

    try:
        objects, _ = ctx.cluster.scan(source.query, parse)
    except NotFound:
        return (), Problem("SourceMissing", f"the cluster has no {kind.name} API", "Install its CRD.")
    except GlowplugError as error:
        return None, Problem.of(error)
    images: set[str] = set()
    passed_over = []
    for owner, text in sorted(pair for found in objects for pair in found):
        try:
            images.add(_allowed(source.rule, ImageRef.parse(text)))
        except BadReference as error:
            passed_over.append(f"{owner}: {error}")
    if len(images) > _MOST_IMAGES:
        passed_over.insert(0, f"only {_MOST_IMAGES} of {len(images)} images are taken")
    more = f"; and {len(passed_over) - 3} more" if len(passed_over) > 3 else ""
    fault = Problem("ImageLeftOut", "; ".join(passed_over[:3]) + more, "Correct the object, or `registries`.")
    return tuple(sorted(images)[:_MOST_IMAGES]), fault if passed_over else None


def _allowed(rule: RuleSettings, ref: ImageRef) -> str:
    if rule.registries and not any(f"{ref.name}/".startswith(f"{prefix}/") for prefix in rule.registries):
        raise BadReference(f"{ref} is not in the rule's registries")
    return str(ref)


def _workload(body: Json) -> Iterator[str]:
    spec = body["spec"].get("jobTemplate", body)["spec"]["template"]["spec"]
    containers = (*(spec.get("initContainers") or ()), *spec["containers"])
    return (container["image"] for container in containers if container.get("image"))


def _app(body: Json) -> Iterator[str]:
    spec = _mapping(body.get("spec"))
    yield from _reference(spec.get("defaultRepo"), spec.get("defaultTag"))
    for entry in map(_mapping, _mapping(spec.get("images")).values()):
        yield from _reference(entry.get("newRepo"), entry.get("newTag"), entry.get("digest"))


def _user(body: Json) -> Iterator[str]:
    spec = _mapping(body.get("spec"))
    yield from _reference(spec.get("imageRepo"), spec.get("imageTag"))


def _reference(repository: object, tag: object, digest: object = None) -> Iterator[str]:
    if repository:
        yield f"{repository}{f':{tag}' if tag else ''}{f'@{digest}' if digest else ''}"


def _mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}
