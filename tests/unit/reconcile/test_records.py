import pytest

from glowplug.capabilities.warm.records import (
    INDEX,
    SHARD,
    Index,
    NodeRecord,
    PlatformImage,
    ResolvedImage,
    Shard,
    shard_name,
)
from glowplug.cluster.kinds import CONFIG_MAP, ObjectRef
from glowplug.errors import GlowplugError
from glowplug.reconcile.backoff import Backoff, Failure
from glowplug.reconcile.damage import KeepCopy
from glowplug.reconcile.ownership import dns_label, fingerprint
from glowplug.reconcile.records import FORMAT

TARGET = ObjectRef(CONFIG_MAP, "glowplug", "record")


def stored(type, value):
    body = type.encode(TARGET, value)
    body["metadata"]["resourceVersion"] = "1"
    return body


def size(body):
    return sum(len(text) for key in ("data", "binaryData") for text in body.get(key, {}).values())


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda body: body["metadata"]["annotations"].update({FORMAT: "99"}), "NewerState"),
        (lambda body: body["data"].update({"state.json": "{"}), "UnreadableState"),
        (lambda body: body.pop("data"), "UnreadableState"),
        (lambda body: body["metadata"].update(labels={}, annotations={}), "ForeignObject"),
    ],
)
def test_a_record_that_is_newer_damaged_or_foreign_is_not_taken_for_empty(damage, reason):
    body = stored(INDEX, Index(taints=("a",)))
    damage(body)
    with pytest.raises(GlowplugError) as raised:
        INDEX.decode(body)
    assert raised.value.reason == reason


def test_no_record_nears_its_limit_at_5000_nodes_and_500_images():
    def digest(*parts):
        return f"sha256:{fingerprint(str(parts), 64)}"

    platforms = ("linux/amd64", "linux/arm64")
    targets = {
        f"registry.example.com/team/service-{n}:v1": ResolvedImage(
            digest(n), 1, 1.8e9, {p: PlatformImage(10**9, digest(n, p), digest(p, n)) for p in platforms}
        )
        for n in range(500)
    }
    tokens = sorted(target.image_key(ref) for ref, target in targets.items())
    names = [name for n in range(5000) if shard_name(name := f"node-{n}") == shard_name("node-0")]
    # Every node has another half of the images, and has failed to pull the rest.
    halves = {name: {t for t in tokens if fingerprint(name + t) < "8"} for name in names}
    failure = Failure("ErrImagePull", "", 1.8e9, 3)
    nodes = {
        name: NodeRecord(
            digest(name), " ".join(sorted(has)), failures={t: failure for t in tokens if t not in has}
        )
        for name, has in halves.items()
    }
    for type, value in ((INDEX, Index(targets)), (SHARD, Shard(nodes))):
        body = stored(type, value)
        assert size(body) < 1 << 19
        assert type.decode(body).value == value


def test_backoff_doubles_to_its_limit_and_ends_with_its_tries():
    backoff = Backoff(10, 60, tries=6)
    waits = [backoff.remaining(Failure("", "", 100, count), 100) for count in range(1, 7)]
    assert waits == [10, 20, 40, 60, 60, None]


def test_a_failure_that_is_dated_in_the_future_is_retried_at_once():
    assert Backoff(10, 60).remaining(Failure("", "", at=3700), now=100) == 0


@pytest.mark.parametrize(
    "damage",
    [
        {"data": {"state.json": "{oops"}},
        {"data": {"state.json": '{"taints": 7}'}},
        {"data": None},
        {"binaryData": {"state.json.gz": "AAAA"}},
    ],
)
def test_no_write_replaces_a_damaged_record_without_keeping_a_copy(damage):
    record = INDEX.decode_or_empty(stored(INDEX, Index(taints=("a",))) | damage)
    assert record.is_damaged and record.value == Index()
    for actions in (record.save(Index()), record.save(Index(taints=("b",))), record.delete()):
        assert len(actions) == 2 and isinstance(actions[0], KeepCopy)


def test_names_that_are_cut_or_cleaned_stay_distinct():
    labels = {dns_label(text) for text in ("a.b", "a_b", "a-b", "x" * 200, "x" * 201)}
    assert len(labels) == 5 and all(len(label) <= 63 for label in labels)
