"""Tells cold starts from warm ones.

Under `imagePullPolicy: Always`, the kubelet says "Successfully pulled" even if it downloaded nothing. Only
the time that it took, and the node's earlier Events, show the difference.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from glowplug.reconcile.starts.events import PulledEvent
from glowplug.reconcile.starts.pods import Pod, is_our_pod
from glowplug.registry.reference import full_name

# How long the kubelet may take to ask the registry about an image that it has. The more reason there is to
# think that it did only that, the more time it is allowed.
_CHECK_SECONDS = 0.25
_CHECK_SECONDS_IF_ALWAYS = 1.0
_CHECK_SECONDS_IF_SEEN = 3.0
_LONGEST_CHECK_SECONDS = 10.0

# No runtime downloads and unpacks faster than this.
_FASTEST_BYTES_PER_SECOND = 400e6


class Start(Struct):
    """The container starts of one Event. At most one is cold, since the node has the image after that."""

    event: PulledEvent

    pod: Pod | None
    """None if it is gone."""

    is_ours: bool

    count: int = 1
    """How many starts it stands for. More than one means that the container has restarted."""

    is_cold: bool = False

    is_estimate: bool = False
    """Whether it is called cold or warm only because of the time that it took."""

    follows_earlier_event: bool = False
    """A restart gets an Event of its own if its message differs from the first start's."""

    downloaded: int = 0
    """The image's size, unless another pod's pull of it was under way already."""

    @property
    def waited(self) -> float:
        return self.event.waited if self.is_cold else 0.0

    @property
    def restarts(self) -> int:
        if self.follows_earlier_event:
            return self.count
        return min(self.count, self.event.count - 1)


class _OnNode(Struct):
    """What earlier Events have shown of one image on one node."""

    size: int = 0
    download: PulledEvent | None = None


def classify(events: Iterable[PulledEvent], pods: Mapping[str, Pod], own_namespace: str) -> list[Start]:
    """Oldest first. `pods` is by UID."""
    # Within one second, a download comes before the starts that it made fast.
    in_order = sorted(events, key=lambda event: (event.at, -event.seconds))
    seen: dict[tuple[str, str], _OnNode] = defaultdict(_OnNode)
    first_events: dict[tuple[str, str], str] = {}
    starts = []
    for event in in_order:
        pod = pods.get(event.pod_uid)
        start = Start(event, pod, is_our_pod(event, pod, own_namespace), event.count)
        if event.pod_uid and event.container and not event.is_combined:
            first_event = first_events.setdefault((event.pod_uid, event.container), event.key)
            start.follows_earlier_event = first_event != event.key
        key = (event.node, full_name(event.image))
        earlier = seen.get(key)
        on_node = seen[key]
        if event.asked_registry:
            _judge(start, earlier)
            on_node.size = event.size
        if start.is_cold and not _joined_download(event, earlier):
            start.downloaded = event.size
            on_node.download = event
        starts.append(start)
    return starts


def _judge(start: Start, earlier: _OnNode | None) -> None:
    event = start.event
    pulls_only_if_absent = start.pod is not None and not _is_always_pulled(start)
    tag_has_moved = earlier is not None and earlier.size and event.size not in (0, earlier.size)
    if pulls_only_if_absent or tag_has_moved:
        start.is_cold = True
        return

    least_download = _least_download_seconds(start, earlier)
    waited_for_download = _joined_download(event, earlier) and event.waited - event.seconds > _CHECK_SECONDS
    start.is_cold = event.seconds >= least_download or waited_for_download
    start.is_estimate = event.seconds < _LONGEST_CHECK_SECONDS


def _is_always_pulled(start: Start) -> bool:
    if start.pod:
        return start.event.image in start.pod.always_pulled
    # Without the pod, all that is known is that `Always` is the default for `latest`.
    return start.is_ours or full_name(start.event.image).endswith(":latest")


def _joined_download(event: PulledEvent, earlier: _OnNode | None) -> bool:
    """Whether it began to wait before an earlier download of its image had ended."""
    if earlier is None or earlier.download is None or event.size != earlier.download.size:
        return False
    return event.at - event.waited < earlier.download.at


def _least_download_seconds(start: Start, earlier: _OnNode | None) -> float:
    """If the runtime took less time than this, it only asked the registry."""
    event = start.event
    seconds = _CHECK_SECONDS_IF_ALWAYS if _is_always_pulled(start) else _CHECK_SECONDS
    seconds = min(seconds + event.size / _FASTEST_BYTES_PER_SECOND, _CHECK_SECONDS_IF_SEEN)
    if earlier is None:
        return seconds
    if earlier.download is None:
        return _CHECK_SECONDS_IF_SEEN
    # If the image has been removed since, it takes about as long as it did then.
    return max(seconds, min(earlier.download.seconds / 2, _LONGEST_CHECK_SECONDS))
