"""The kubelet's `Pulled` Events. It writes one for each container that it is about to start."""

import re
from sys import intern

from msgspec import Struct

from glowplug.cluster.kinds import EVENT, POD, Json
from glowplug.cluster.query import Query
from glowplug.cluster.units import parse_time

QUERY = Query(EVENT, fields="reason=Pulled")

USUAL_LIFETIME_SECONDS = 3600
"""By default, the API server deletes an Event this long after its last write."""

_COMBINED = "(combined from similar events): "

_IMAGE = r'"\s*(?P<image>[^"\s]{1,512})\s*"'
_DURATION = r"[0-9.hmsµμun]{2,40}"
_PRESENT = re.compile(rf"Container image {_IMAGE} already present on machine")
# Kubernetes 1.26 added the wait, and 1.30 the size.
_PULLED = re.compile(
    rf"Successfully pulled image {_IMAGE} in (?P<seconds>{_DURATION})"
    rf"(?: \((?P<waited>{_DURATION}) including waiting\))?"
    r"(?:\. Image size: (?P<size>[0-9]{1,13}) bytes)?"
)
_DURATION_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?)([hmµμun]?s|[hm])")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3}

# Anyone who may create Events can write any number, and one such Event must not swamp the totals.
_LONGEST_SECONDS = 86400
_MOST_REPEATS = 100_000


class PulledEvent(Struct):
    """It is not frozen, because that makes a hundred thousand of them much slower to build."""

    key: str
    """An expired Event that repeats is made anew. This then stays the same, unlike its UID."""

    node: str
    namespace: str
    pod_name: str
    pod_uid: str
    container: str

    image: str
    """As the pod spells it."""

    at: float
    """When it last happened, in whole seconds."""

    first_at: float
    count: int = 1

    is_combined: bool = False
    """Whether it stands for several different messages, of which only the last is known."""

    asked_registry: bool = False
    """If not, the node had the image, and the fields below are 0."""

    seconds: float = 0.0
    """How long the runtime took."""

    waited: float = 0.0
    """That, and the time in the kubelet's queue."""

    size: int = 0
    """The whole image's, however much of it was downloaded. It is 0 if the kubelet does not say."""


def parse(body: Json) -> PulledEvent | None:
    """None if it is not about a pod, or its message is not a kubelet's."""
    about = body.get("involvedObject") or {}
    message = body.get("message") or ""
    text = message.removeprefix(_COMBINED)
    pulled = _PULLED.match(text)
    match = pulled or _PRESENT.match(text)
    if match is None or about.get("kind") != POD.name:
        return None

    metadata = body["metadata"]
    series = body.get("series") or {}
    first = body.get("firstTimestamp") or body.get("eventTime") or metadata["creationTimestamp"]
    last = series.get("lastObservedTime") or body.get("lastTimestamp") or first
    count = series.get("count") or body.get("count") or 1
    at = parse_time(last)
    pod_uid = about.get("uid") or ""
    event = PulledEvent(
        key=metadata["name"] + pod_uid,
        node=intern((body.get("source") or {}).get("host") or body.get("reportingInstance") or ""),
        namespace=intern(metadata["namespace"]),
        pod_name=about.get("name") or "",
        pod_uid=pod_uid,
        container=intern(_container_name(about.get("fieldPath") or "")),
        image=intern(match["image"]),
        at=at,
        first_at=at if first == last else parse_time(first),
        count=min(max(count, 1), _MOST_REPEATS),
        is_combined=text != message,
    )
    if pulled:
        event.asked_registry = True
        event.seconds = _go_duration(pulled["seconds"])
        event.waited = _go_duration(pulled["waited"] or pulled["seconds"])
        event.size = int(pulled["size"] or 0)
    return event


def _container_name(field_path: str) -> str:
    """Reads "spec.containers{web}"."""
    return field_path.partition("{")[2].removesuffix("}")


def _go_duration(text: str) -> float:
    """Reads "977ms" or "1m2.3s". Anything below a millisecond counts as nothing."""
    seconds = 0.0
    for number, unit in _DURATION_PART.findall(text):
        seconds += float(number) * _SECONDS_IN.get(unit, 0)
    return min(seconds, _LONGEST_SECONDS)
