import copy
import csv
import gzip
import json
from functools import reduce
from urllib.parse import quote_plus

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from glowplug.cli.explain import command as explain
from glowplug.events import requeue
from glowplug.events.decoding import MAX_BYTES, MAX_DEPTH, MAX_OBJECTS, MAX_VALUES, TooLarge
from glowplug.events.parser import MAX_LAYERS, MAX_PARTS, parse_event
from glowplug.events.sender import all_senders
from glowplug.events.triggers import Change, Push, Requeue, Tick
from tests.support import payloads as p
from tests.support.payloads import DIGEST
from tests.support.samples import sample

WEB = f"push registry.test/shop/web:v1@{DIGEST}"
ECR = f"push 111122223333.dkr.ecr.eu-west-1.amazonaws.com/shop/web:v1@{DIGEST}"
NODE = "audit create nodes - web-1"


def harbor(tag, url, kind="PUSH_ARTIFACT"):
    return {"type": kind, "event_data": {"resources": [{"tag": tag, "digest": DIGEST, "resource_url": url}]}}


def github(tag, key="package", kind="CONTAINER"):
    metadata = {"tag": {"name": tag, "digest": DIGEST}}
    version = {"package_url": f"ghcr.io/Shop/Web:{tag}", "container_metadata": metadata}
    return {"action": "published", key: {"package_type": kind, "package_version": version}}


def jfrog(event_type="pushed", **more):
    data = {"repo_key": "local", "image_name": "web", "tag": "v1", "sha256": DIGEST[7:]}
    return {"domain": "docker", "event_type": event_type, "data": data, **more}


def gitea(version="v1", action="created", kind="container"):
    package = {"type": kind, "owner": {"login": "Shop"}, "name": "web", "version": version}
    package["html_url"] = f"https://git.test:3000/Shop/-/packages/container/web/{version}"
    return {"action": action, "package": package, "sender": {"login": "ci"}}


def nexus(action="CREATED", kind="docker", key="component"):
    item = {"format": kind, "name": "shop/web", "version": "v1"}
    return {
        "action": action,
        "repositoryName": "hosted",
        "timestamp": "2026-01-02T03:04:05.678+0000",
        key: item,
    }


def aks(event, category="kube-audit-admin"):
    return {"records": [{"category": category, "properties": {"log": json.dumps(event)}}]}


ZOT = {"name": "shop/web", "reference": "v1", "digest": DIGEST}
GAR = "europe-docker.pkg.dev/p/r/web"
PUSHED = "Microsoft.ContainerRegistry.ImagePushed"
CASES = {
    "distribution": (p.distribution(), [WEB]),
    "a port": (p.distribution("localhost:5000"), [f"push localhost:5000/shop/web:v1@{DIGEST}"]),
    "no tag": (p.distribution(tag=""), [f"push registry.test/shop/web@{DIGEST}"]),
    "a layer": (p.distribution(tag="", mediaType="application/octet-stream"), []),
    "a pull": (p.distribution(action="pull"), []),
    "a signature": (p.distribution(tag=f"sha256-{DIGEST[7:]}.sig"), []),
    "the referrers tag": (p.distribution(tag=f"sha256-{DIGEST[7:]}"), []),
    "harbor": (harbor("v1", "registry.test/shop/web:v1"), [WEB]),
    "harbor, no tag": (harbor(DIGEST, f"h.test/a/b@{DIGEST}"), [f"push h.test/a/b@{DIGEST}"]),
    "harbor, a scan": (harbor("v1", "h.test/a/b:v1", "SCANNING_COMPLETED"), []),
    "harbor, a CloudEvent": (
        p.cloud_event(harbor("v1", "registry.test/shop/web:v1")["event_data"], "harbor.artifact.pushed"),
        [WEB],
    ),
    "docker hub": (
        {"push_data": {"tag": "v1"}, "repository": {"repo_name": "redis"}},
        ["push docker.io/library/redis:v1"],
    ),
    "github": (github("v1"), [f"push ghcr.io/shop/web:v1@{DIGEST}"]),
    "github, no tag": (github("", "registry_package"), [f"push ghcr.io/shop/web@{DIGEST}"]),
    "github, npm": (github("v1", kind="npm"), []),
    "quay": (
        {"docker_url": "quay.io/a/b", "updated_tags": ["1", "2"]},
        ["push quay.io/a/b:1", "push quay.io/a/b:2"],
    ),
    "acr": (p.distribution_event(), [WEB]),
    "event grid": ([{"eventType": PUSHED, "data": p.distribution_event()}], [WEB]),
    "event grid, a CloudEvent": (p.cloud_event(p.distribution_event(), PUSHED), [WEB]),
    "artifact registry": ({"action": "INSERT", "tag": f"{GAR}:v1"}, [f"push {GAR}:v1"]),
    "artifact registry, a delete": ({"action": "DELETE", "tag": f"{GAR}:v1"}, []),
    "ecr": (p.ecr(), [ECR]),
    "ecr, a failure": (p.ecr(result="FAILURE"), []),
    "ecr, the cache": (p.ecr("ECR Pull Through Cache Action", sync_status="SUCCESS"), [ECR]),
    "ecr, replication": (p.ecr("ECR Replication Action", action_type="REPLICATE"), [ECR]),
    "ecr, china": (
        p.ecr(region="cn-north-1"),
        [ECR.replace("eu-west-1", "cn-north-1").replace(".com", ".com.cn")],
    ),
    "jfrog": (jfrog(jpd_origin="https://j.test/"), [f"push j.test/local/web:v1@{DIGEST}"]),
    "jfrog, no origin": (jfrog(), [f"push local/web:v1@{DIGEST}"]),
    "jfrog, a delete": (jfrog("deleted"), []),
    "jfrog, a promotion": (jfrog("promoted"), ["tick"]),
    "gitea": (gitea(), ["push git.test:3000/shop/web:v1"]),
    "gitea, no tag": (gitea(DIGEST), [f"push git.test:3000/shop/web@{DIGEST}"]),
    "gitea, a delete": (gitea(action="deleted"), []),
    "gitea, npm": (gitea(kind="npm"), []),
    "nexus": (nexus(), ["push shop/web:v1"]),
    "nexus, a tag that moved": (nexus("UPDATED"), ["push shop/web:v1"]),
    "nexus, a delete": (nexus("DELETED"), []),
    "nexus, maven": (nexus(kind="maven2"), []),
    "nexus, an asset": (nexus(key="asset"), []),
    "zot": (p.cloud_event(ZOT, "org.example.image.updated"), [f"push shop/web:v1@{DIGEST}"]),
    "zot, a delete": (p.cloud_event(ZOT, "zotregistry.image.deleted"), []),
    "a scheduled rule": ({"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}}, ["tick"]),
    "audit": (p.audit_batch(p.audit_event()), [NODE]),
    "audit, a namespace": (p.audit_event("patch", "namespaces", "a", "a"), ["audit patch namespaces - a"]),
    "audit, no name": (
        p.audit_event("deletecollection", "secrets", "", "a"),
        ["audit deletecollection secrets a -"],
    ),
    "audit, noise": (
        p.audit_batch(
            p.audit_event("get"),
            p.audit_event(code=409),
            p.audit_event(stage="RequestReceived"),
            p.audit_event(target={"subresource": "status"}),
            p.audit_event(requestURI="/api/v1/nodes?fieldManager=x&dryRun=All"),
            p.audit_event("delete", requestObject={"dryRun": ["All"]}),
            p.audit_event(objectRef=None),
        ),
        [],
    ),
    "gke": (p.gke_entry(), [NODE]),
    "gke, a refusal": (p.gke_entry(status={"code": 7}), []),
    "gke, a status": (p.gke_entry("io.k8s.core.v1.nodes.status.patch", "core/v1/nodes/a/status"), []),
    "gke, a custom kind": (
        p.gke_entry("org.example.v1.widgets.update", "example.org/v1/namespaces/a/widgets/b"),
        ["audit update widgets a b"],
    ),
    "eks": (p.cloudwatch(p.audit_event()), [NODE]),
    "eks, another stream": (p.cloudwatch("I0102 a line", stream="kube-scheduler-1"), []),
    "aks": (aks(p.audit_event()), [NODE]),
    "aks, another category": (aks("a line", "guard"), []),
}
ENVELOPES = [
    p.pubsub, p.pubsub_pull, p.eventarc, p.cloud_event, p.sqs, p.sns, p.sns_notification,
    p.function_url, p.api_gateway,
]  # fmt: skip


def triggers(event, attributes=None):
    parsed = parse_event(event if isinstance(event, bytes) else json.dumps(event).encode(), attributes)
    assert not parsed.errors
    return [str(trigger) for trigger in parsed.triggers]


@pytest.mark.parametrize(("event", "expected"), CASES.values(), ids=CASES)
def test_each_sender_is_read_bare_and_in_every_envelope(event, expected):
    assert triggers(event) == expected
    for wrap in ENVELOPES:
        assert triggers(wrap(event)) == expected, wrap


@pytest.mark.parametrize("name", [name for name, (_, expected) in CASES.items() if not expected])
def test_an_event_that_is_ignored_has_a_reason(name):
    event, _ = CASES[name]
    assert parse_event(event).ignored


@pytest.mark.parametrize("name", CASES)
def test_no_two_senders_claim_the_same_event(name):
    """Otherwise the order of their file names would decide which one reads it."""
    event, _ = CASES[name]
    body = event[0] if isinstance(event, list) else event
    claims = []
    for sender in all_senders():
        claims += [each.name for each in sender.formats if not each.is_fallback and each.matches(body)]
    assert len(claims) <= 1


@given(st.lists(st.sampled_from(ENVELOPES), max_size=4))
def test_envelopes_nest_in_any_order(envelopes):
    assert triggers(reduce(lambda event, wrap: wrap(event), envelopes, p.ecr())) == [ECR]


def test_a_binary_cloud_event_takes_its_type_from_the_headers():
    assert triggers(ZOT, {"ce-type": "zotregistry.image.deleted"}) == []
    assert triggers(p.pubsub(p.ecr()), {"ce-type": "google.cloud.pubsub.topic.v1.messagePublished"}) == [ECR]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: f"payload={quote_plus(text)}".encode(),
    ],
)
def test_a_body_is_read_however_it_was_encoded(save):
    assert triggers(save(json.dumps(p.distribution(), indent=1))) == [WEB]


def test_an_audit_log_file_is_read_line_by_line():
    assert triggers(f"{json.dumps(p.audit_event())}\r\n\r\n".encode() * 2) == [NODE, NODE]


def test_own_writes_are_marked():
    for event in (p.audit_event(userAgent="glowplug/1.0"), p.gke_entry(agent="glowplug/1.0")):
        assert parse_event(event).triggers == [Change("create", "", "nodes", "", "web-1", own=True)]
    assert not parse_event(p.audit_event(userAgent="glowplug-cli/1.0")).triggers[0].own


@pytest.mark.parametrize(
    "batch",
    [
        {"events": [p.distribution_event(repository="../x"), p.distribution_event()]},
        {"events": [None, p.distribution_event()]},
        p.sqs("{", p.distribution()),
        p.pubsub_pull({"what": 1}, p.distribution()),
        p.cloudwatch(json.dumps(p.audit_event())[:200], p.audit_event()),
        p.audit_batch(p.audit_event(name="a\nb"), p.audit_event()),
        p.audit_batch(7, p.audit_event()),
    ],
)
def test_a_bad_record_spares_its_batch(batch):
    parsed = parse_event(batch)
    assert (len(parsed.errors), len(parsed.triggers)) == (1, 1)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (lambda: b" " * (MAX_BYTES + 1), "larger than 16 MiB"),
        (lambda: gzip.compress(b" " * (MAX_BYTES + 1), 1), "decompresses to more than 16 MiB"),
        (lambda: b"[" * (MAX_DEPTH + 2) + b"]" * (MAX_DEPTH + 2), "levels deep"),
        (lambda: b'{"a":' * 100_000, "levels deep"),
        (lambda: reduce(lambda e, _: p.cloud_event(e), range(MAX_LAYERS + 1), p.ecr()), "layers"),
        (lambda: {"events": [{}] * MAX_PARTS}, "records"),
        (lambda: b"[" + b"{}," * MAX_VALUES + b"{}]", "JSON values"),
        (lambda: gzip.compress(b"[" + b"0," * MAX_VALUES + b"0]", 1), "JSON values"),
        (lambda: b"[" + b'{"a":0},' * MAX_OBJECTS + b'{"a":0}]', "JSON objects"),
        (lambda: b"payload=" + b"%20" * (MAX_VALUES + 1), "escapes"),
        (lambda: b"{}\n" + b"1\n" * MAX_VALUES, "lines"),
        (lambda: p.sqs(p.sqs(p.sqs({"padding": "x" * (MAX_BYTES - 9999)}))), "layers add up"),
    ],
)
def test_a_body_past_a_limit_is_refused(body, cause):
    (error,) = parse_event(body()).errors
    assert isinstance(error, TooLarge) and cause in str(error)


def test_a_requeue_survives_the_queue():
    some = (Push("h.test", "a", "1", DIGEST, 5.0, 6.0), Tick(), Change("patch", "", "nodes", "", "a"))
    work = Requeue("warm", some, 12.5, "holder")
    message = requeue.encode(work).decode()
    assert parse_event(p.sqs(message)).triggers == parse_event(p.eventarc(message)).triggers == [work]


def test_a_requeue_too_large_for_a_message_becomes_a_tick():
    many = tuple(Change("patch", "", "nodes", "", f"node-{n}") for n in range(3000))
    assert parse_event(requeue.encode(Requeue("warm", many))).triggers == [Requeue("warm", (Tick(),))]


@given(st.binary(max_size=64), st.sampled_from([b"", b"\x1f\x8b", b"payload=", b"{", b"\xff\xfe"]))
def test_no_bytes_crash_a_parser(tail, head):
    parsed = parse_event(head + tail)
    assert parsed.errors and not parsed.triggers


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


SEEDS = [event for event, _ in CASES.values()] + [wrap(p.ecr()) for wrap in ENVELOPES]
SEEDS.append(json.loads(requeue.encode(Requeue("warm", (Push("h.test", "a", "1"),)))))
PLACES = [(seed, path) for seed in SEEDS for path in places(seed)]
ODD = [None, True, -1, 1e400, 10**400, "", "HUSH\n\ud800 ://[", [], [[]], {}, {"a": None}]


def replaced(seed, path, value):
    event = copy.deepcopy(seed)
    reduce(lambda at, key: at[key], path[:-1], event)[path[-1]] = value
    return event


def test_no_field_of_any_type_crashes_a_parser_or_is_quoted():
    for seed, path in PLACES:
        event = copy.deepcopy(seed)
        for value in ODD:
            reduce(lambda at, key: at[key], path[:-1], event)[path[-1]] = value
            assert "HUSH" not in str(parse_event(event).errors)


@settings(max_examples=150)
@given(
    st.integers(0, len(PLACES) - 1),
    st.recursive(
        st.none() | st.floats() | st.text(), lambda inner: st.lists(inner, max_size=2), max_leaves=3
    ),
)
def test_whatever_is_read_from_a_damaged_event_is_one_printable_line(place, value):
    parsed = parse_event(json.dumps(replaced(*PLACES[place], value)))
    assert all(str(trigger).isprintable() for trigger in parsed.triggers if not isinstance(trigger, Requeue))


def test_explain_gives_the_answer_for_every_sample():
    index = sample("events/INDEX.tsv")
    rows = list(csv.DictReader(index.read_text().splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        result = CliRunner().invoke(explain, [str(index.parent / row["file"])])
        assert (result.exit_code, result.stdout) == (0, row["expect"].replace(" | ", "\npush ") + "\n"), row


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (p.ecr(), 0, ECR),
        (p.ecr(result="FAILURE"), 0, "ignore"),
        ({"zen": "Keep it simple."}, 0, "handshake"),
        (p.pubsub("anything"), 0, "tick"),
        (p.sqs("{", p.ecr()), 0, "Skipped a record: AWS records: SQS record: not JSON"),
        ({"hello": 1}, 1, "no format that Glowplug knows"),
        ([], 1, "no format that Glowplug knows"),
        ('{"events":\n [,]}', 1, "line 2"),
        ("", 1, "empty"),
    ],
)
def test_explain(body, status, said):
    result = CliRunner().invoke(explain, ["-"], input=p.text(body))
    assert result.exit_code == status and said in result.output
