"""The planner, on worlds made by hand."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glowplug.capabilities.pullsecrets import records, secret
from glowplug.capabilities.pullsecrets.accounts import Account
from glowplug.capabilities.pullsecrets.actions import Deliver, Each
from glowplug.capabilities.pullsecrets.demand import Namespace, demand
from glowplug.capabilities.pullsecrets.plan import plan
from glowplug.capabilities.pullsecrets.secret import Held
from glowplug.capabilities.pullsecrets.settings import PullSecretSettings, RegistryRule
from glowplug.capabilities.pullsecrets.snapshot import Host, Snapshot
from glowplug.capabilities.pullsecrets.tokens import Source
from glowplug.clouds.aws.ecr import EcrToken
from glowplug.clouds.aws.sdk import Credentials
from glowplug.cluster.errors import ClusterUnavailable
from tests.support.pullsecrets import HOUR

HOST, HOME, NOW = "123456789012.dkr.ecr.eu-west-1.amazonaws.com", "glowplug", 1_800_000_000
SOURCE = Source(RegistryRule(host=HOST), Credentials("KEY", "secret"))
ASKING = {HOST: "true"}


def body(age=0, owner=HOME, source=SOURCE, notes=None, written_in="a", **fields):
    token = EcrToken("AWS", "password", NOW + (12 - age) * HOUR)
    made = secret.placed(secret.content(HOST, token, owner, source.mark, NOW - age * HOUR), written_in)
    made["metadata"]["annotations"] |= notes or {}
    return {"type": secret.TYPE, **made, **fields}


def held(namespace, found):
    """What was written in "a" stands for the same written in `namespace`."""
    metadata = json.loads(json.dumps(found["metadata"]).replace('"a"', f'"{namespace}"'))
    place = {"namespace": namespace, "name": HOST, "resourceVersion": "7"}
    return Held.parse(found | {"metadata": metadata | place})


def snapshot(labels, secrets=None, source=SOURCE, settings=None, **more):
    parsed = PullSecretSettings.model_validate(settings or {})
    wanted = demand(parsed, [Namespace(*item) for item in labels.items()], HOME)
    if not isinstance(secrets, Exception):
        secrets = {name: held(name, found) for name, found in (secrets or {}).items() if found}
    host = Host(HOST, records.HOST.empty(HOME, "host"), secrets, source)
    return Snapshot(NOW, HOME, parsed, wanted, [host], records.ACCOUNTS.empty(HOME, "accounts"), **more)


def changes(planned):
    actions = [action for step in planned.steps for action in step.actions]
    writes = {w.namespace: w.why for a in actions if isinstance(a, Deliver) for w in a.writes}
    return writes | {name: "other" for a in actions if isinstance(a, Each) for name in a.actions}


FOREIGN = body(metadata={})
SECRETS = [
    # What is there; what is done without and with `adopt`; what is reported without it.
    (None, "create", "create", None),
    (body(age=5.9), None, None, None),
    (body(age=6), "renew", "renew", None),
    (body(age=30), "renew", "renew", None),
    (body(source=Source(SOURCE.rule, Credentials("OLD", "secret"))), "renew", "renew", None),
    (body(data={}), "repair", "repair", None),
    (body(type="Opaque"), "repair", "repair", None),
    (body(notes={"glowplug.dev/expires": "never"}), "repair", "repair", None),
    (body(notes={"glowplug.dev/format": "x"}), "repair", "repair", None),
    (body(age=7, notes={"glowplug.dev/format": "2"}), None, None, "NewerState"),
    (body(age=7, owner="another-glowplug"), None, "adopt", "ForeignObject"),
    (body(notes={"glowplug.dev/written-in": "altered"}), "repair", "repair", None),
    (body(age=7, written_in="elsewhere"), None, "adopt", "ForeignObject"),
    (FOREIGN, None, "adopt", "ForeignObject"),
    (FOREIGN | {"type": "Opaque"}, None, None, "CannotAdopt"),
    (FOREIGN | {"immutable": True}, None, None, "CannotAdopt"),
]


@pytest.mark.parametrize(("found", "plain", "adopting", "reason"), SECRETS)
def test_what_becomes_of_a_secret(found, plain, adopting, reason):
    planned = plan(snapshot({"a": ASKING}, {"a": found}))
    assert changes(planned).get("a") == plain
    assert [outcome.reason for outcome in planned.outcomes] == ([reason] if reason else [])
    assert changes(plan(snapshot({"a": ASKING}, {"a": found}, settings={"adopt": True}))).get("a") == adopting


@given(st.lists(st.tuples(st.booleans(), st.sampled_from(SECRETS)), max_size=6), st.booleans())
def test_only_ours_are_deleted_and_a_plan_once_applied_leaves_nothing_to_do(cases, adopt):
    labels = {f"n{n}": ASKING if asks else {} for n, (asks, _) in enumerate(cases)}
    secrets = {f"n{n}": case[0] for n, (_, case) in enumerate(cases)}
    for name, why in changes(plan(snapshot(labels, secrets, settings={"adopt": adopt}))).items():
        assert bool(labels[name]) == (why != "other")
        assert why != "other" or held(name, secrets[name]).owner == HOME
        secrets[name] = None if why == "other" else body()
    assert changes(plan(snapshot(labels, secrets, settings={"adopt": adopt}))) == {}


@pytest.mark.parametrize("kept", [["labels", "annotations"], ["labels"], ["annotations"]], ids="+".join)
@pytest.mark.parametrize(("written_in", "expected"), [("a", {"a": "other"}), ("elsewhere", {})])
def test_a_copy_from_another_namespace_is_not_ours_to_delete(kept, written_in, expected):
    found = body(written_in=written_in)
    found["metadata"] = {key: found["metadata"][key] for key in kept}
    assert changes(plan(snapshot({"a": {}}, {"a": found}))) == expected


def test_the_stored_format():
    """Installed clusters hold Secrets like this one, so it has to go on counting as intact."""
    config = {"auths": {f"https://{HOST}": {"auth": base64.b64encode(b"AWS:password").decode()}}}
    assert json.loads(base64.b64decode(body()["data"][".dockerconfigjson"])) == config
    assert body()["metadata"]["annotations"] == {
        "glowplug.dev/format": "1",
        "glowplug.dev/instance": "glowplug",
        "glowplug.dev/issued": "2027-01-15T08:00:00Z",
        "glowplug.dev/expires": "2027-01-15T20:00:00Z",
        "glowplug.dev/source": "f203904150",
        "glowplug.dev/checksum": "ecb2b46f67351e5abb5ccdb0e16d1bbd",
        "glowplug.dev/written-in": "a",
    }
    assert body()["metadata"]["labels"] == {
        "app.kubernetes.io/managed-by": "glowplug",
        "glowplug.dev/capability": "pullSecrets",
        "glowplug.dev/written-in": "a",
    }


@pytest.mark.parametrize(
    ("settings", "served"),
    [
        ({}, {"asks", "team-asks"}),
        ({"registries": []}, set()),
        ({"registries": [], "anyLabel": True}, {"asks", "team-asks"}),
        ({"registries": [{"host": HOST}]}, {HOME, "asks", "team-asks"}),
        ({"registries": [{"host": HOST, "namespaces": []}], "anyLabel": True}, {HOME}),
        ({"registries": [{"host": HOST, "namespaceSelector": "team"}]}, {HOME, "team", "team-asks"}),
        (
            {"registries": [{"host": HOST, "namespaceSelector": "team", "requireLabel": True}]},
            {HOME, "team-asks"},
        ),
        (
            {"registries": [{"host": HOST, "namespaceSelector": ""}]},
            {HOME, "asks", "plain", "team", "team-asks"},
        ),
        ({"registries": [{"host": HOST, "namespaces": ["plain", "absent"]}]}, {HOME, "plain"}),
    ],
)
def test_who_is_served(settings, served):
    labels = {HOME: {}, "asks": ASKING, "plain": {HOST: "yes"}, "team": {"team": "a"}}
    assert (
        set(changes(plan(snapshot(labels | {"team-asks": {"team": "a", **ASKING}}, settings=settings))))
        == served
    )


def test_what_could_not_be_read_is_not_taken_for_absent():
    error = ClusterUnavailable("no answer")
    account = Account.parse({"metadata": {"namespace": "a", "name": "default", "resourceVersion": "1"}})
    settings = {"serviceAccounts": ["default"]}
    assert changes(plan(snapshot({"a": ASKING}, error, settings=settings, accounts=[account]))) == {}
    assert changes(plan(snapshot({"a": ASKING}, {"a": body(age=7)}, source=error))) == {}
    assert changes(plan(snapshot({}, {"unseen": body()}))) == {}


def test_a_waiting_webhook_leaves_aws_to_the_tick():
    planned = plan(snapshot({"a": ASKING}, brief=True))
    assert (planned.steps, [outcome.after for outcome in planned.outcomes]) == ([], [0])


@pytest.mark.parametrize(("age", "reasons"), [(7, []), (8, ["ExpiresSoon"]), (12, ["Expired"])])
def test_status_warns_of_a_secret_that_is_overdue(age, reasons):
    planned = plan(snapshot({"a": ASKING}, {"a": body(age)}, looking=True))
    assert [outcome.reason for outcome in planned.outcomes] == reasons


def test_thousands_of_namespaces_make_a_few_short_lines():
    labels = {f"n{n:04}": ASKING if n % 3 else {} for n in range(3000)}
    planned = plan(
        snapshot(labels, {name: FOREIGN if n % 2 else body(age=7) for n, name in enumerate(labels)})
    )
    lines = [*(step.message for step in planned.steps), *map(str, planned.outcomes)]
    assert len(changes(planned)) == 1500
    assert len(lines) == 3
    assert max(map(len, lines)) < 300


@pytest.mark.parametrize(
    ("note", "entries"),
    [
        ('{"format": 1, "writtenIn": "shop", "added": ["old"]}', ["theirs", "new"]),
        ('{"format": 1, "writtenIn": "elsewhere", "added": ["old"]}', ["old", "theirs", "new"]),
        ('{"format": 2, "added": ["old"]}', None),
        *((garbage, ["old", "theirs", "new"]) for garbage in ("", "[]", '{"format": "1"}', "[" * 5000)),
    ],
    ids=range(7),
)
def test_an_account_loses_only_what_its_note_names(note, entries):
    metadata = {
        "namespace": "shop",
        "name": "a",
        "resourceVersion": "1",
        "annotations": {"glowplug.glowplug.dev/pull-secrets": note},
    }
    account = Account.parse({"metadata": metadata, "imagePullSecrets": [{"name": "old"}, {"name": "theirs"}]})
    patch = account.patch(HOME, {"new"}, set())
    assert (patch and [entry["name"] for entry in patch["imagePullSecrets"]]) == entries
