"""Which of the images that a node lacks go into its next Job, so that a bad one holds up no other."""

from glowplug.capabilities.warm.nodes.classes import DesiredImage
from glowplug.capabilities.warm.nodes.state import LOSS_SECONDS, NodeState
from glowplug.capabilities.warm.pulls.results import REFUSED, SUSPECT, TIMED_OUT, WRONG_CONTENT
from glowplug.capabilities.warm.records import NodeRecord
from glowplug.reconcile.backoff import Backoff, Failure

MOST_LOSSES = 3

_BACKOFF = Backoff(first=10, longest=900)
_DAILY = Backoff(first=86400, longest=86400)
_WRONG_TRIES = 8  # About half an hour, for a mirror to catch up.
_CULPRITS = 3  # When so many images have failed alone, the cause is not in the images.


def is_left(record: NodeRecord, wish: DesiredImage, now: float) -> bool:
    """Whether it keeps being collected or filling the disk, so that another pull would only feed a loop."""
    loss = record.losses.get(wish.token)
    return loss is not None and loss.count >= MOST_LOSSES and now - loss.at < LOSS_SECONDS


def remaining(record: NodeRecord, failure: Failure, now: float) -> float | None:
    """Seconds until it may be tried again."""
    if failure.reason not in (SUSPECT, REFUSED, TIMED_OUT):
        is_hopeless = failure.reason == WRONG_CONTENT and failure.count >= _WRONG_TRIES
        return (_DAILY if is_hopeless else _BACKOFF).remaining(failure, now)
    culprits = [each for each in record.failures.values() if each.reason in (REFUSED, TIMED_OUT)]
    if len(culprits) >= _CULPRITS:
        # They then share one backoff, or a policy that refuses every pod would get a Job for every image.
        count = max(len(culprits), *(each.count for each in culprits))
        return _BACKOFF.remaining(Failure("", "", max(each.at for each in culprits), count), now)
    return 0.0 if failure.reason == SUSPECT else _BACKOFF.remaining(failure, now)


def outstanding(standing: NodeState, now: float) -> list[DesiredImage]:
    """What the node lacks or is due to pull again, but for what is left."""
    record, wishes = standing.record, standing.lacking
    if record.doubted:
        wishes = [wish for wish in standing.share.wishes if wish in wishes or wish.token in record.doubted]
    return [wish for wish in wishes if not is_left(record, wish, now)] if record.losses else wishes


def next_batch(record: NodeRecord, wishes: list[DesiredImage], now: float) -> list[DesiredImage]:
    """The most promising of `wishes`: the kubelet pulls one image at a time, and a silent one blocks all."""
    failures = record.failures
    if fresh := [wish for wish in wishes if wish.token not in failures]:
        return [wish for wish in fresh if not wish.unchecked] or fresh
    due = [wish for wish in wishes if remaining(record, failures[wish.token], now) == 0]
    if suspects := [wish for wish in due if failures[wish.token].reason == SUSPECT]:
        least = min(failures[wish.token].count for wish in suspects)
        group = [wish for wish in suspects if failures[wish.token].count == least]
        return group[: (len(group) + 1) // 2]
    plain = [wish for wish in due if failures[wish.token].reason not in (REFUSED, TIMED_OUT)]
    return plain or sorted(due, key=lambda wish: failures[wish.token].at)[:1]
