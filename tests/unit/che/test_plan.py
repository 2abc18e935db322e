import pytest
from msgspec.structs import replace
from pydantic import ValidationError

from glowplug.capabilities.che import kinds
from glowplug.capabilities.che.che_cluster import CheCluster
from glowplug.capabilities.che.che_operator import CheOperator
from glowplug.capabilities.che.images import resolve
from glowplug.capabilities.che.kinds import FINALIZER, LABELS, PACKAGE
from glowplug.capabilities.che.managed_cluster import ManagedCluster
from glowplug.capabilities.che.native.demands import demands_of
from glowplug.capabilities.che.native.secret_copies import PullSecret
from glowplug.capabilities.che.olm.namespace import OlmNamespace
from glowplug.capabilities.che.olm.puller import PULLER_DEFAULTS
from glowplug.capabilities.che.plan import plan
from glowplug.capabilities.che.reconciler import RECONCILER
from glowplug.capabilities.che.records import INSTALLATIONS, ORIGINALS, Installation, Original
from glowplug.capabilities.che.settings import CheSettings
from glowplug.capabilities.che.snapshot import Snapshot
from glowplug.cluster.errors import ApiError, ClusterUnavailable, Forbidden
from glowplug.cluster.kinds import ObjectRef
from glowplug.cluster.units import show_time
from glowplug.reconcile.ownership import labels

NOW = 1_800_000_000.0
IMAGES = "a=quay.io/team/a:1;"
OFFER = {
    "status": {"catalogSource": "community", "catalogSourceNamespace": "olm", "defaultChannel": "stable"}
}
NEW = CheCluster(ObjectRef(kinds.CHE_CLUSTER, "che", "dev", "uid"), "1", True, {"images": IMAGES})
MARKED = replace(NEW, finalizers=(FINALIZER,), finalizer_managers=frozenset({"glowplug"}))
RUNNING = CheOperator("che", True, {})
NATIVE = CheSettings.model_validate({"mode": "native", "pullSecrets": ["che/login"]})


def made(name, ours=True, age=0, deleted=None, **fields):
    metadata = {"name": name, "namespace": "che", "resourceVersion": "1", "generation": 1}
    metadata |= {"labels": labels("che") | LABELS if ours else {}, "creationTimestamp": show_time(NOW - age)}
    metadata |= {} if deleted is None else {"deletionTimestamp": show_time(NOW - deleted)}
    return {"metadata": metadata, **fields}


def subscription(package=PACKAGE, **more):
    return made(package, spec={"name": package}, **{"status": {"installedCSV": "v1"}, **more})


def puller(**more):
    return made("dev-image-puller", spec={**PULLER_DEFAULTS, "images": IMAGES}, **more)


def stored(record_type, value):
    empty = record_type.empty("glowplug", "record")
    return replace(empty, version="1", value=value) if value else empty


def olm(che=NEW, wanted=True, operator=None, record=None, **found):
    managed = [ManagedCluster(che, resolve(che.written_images, {}), operator)] if wanted else []
    namespace = OlmNamespace(
        "che", stored(INSTALLATIONS, record), [che], managed, **{"package": OFFER, **found}
    )
    return Snapshot(CheSettings(), NOW, managed=managed, olm_namespaces=[namespace])


def complete(**changes):
    record = Installation("che", ("uid",), ("v1",))
    found = {"operator_groups": [made(PACKAGE)], "subscriptions": [subscription()], "pullers": [puller()]}
    return olm(**{"che": MARKED, "record": record, **found, **changes})


def native(original=None, copy=None, recorded=True, error=None, **spec):
    che = replace(NEW, puller_spec={"imagePullSecrets": " login; ", **spec})
    record = stored(ORIGINALS, recorded and Original("che/login"))
    secret = PullSecret("che/login", record, original, copy, error)
    return Snapshot(NATIVE, NOW, managed=[ManagedCluster(che, resolve(IMAGES, {}))], pull_secrets=[secret])


def login(text="e30=", **more):
    return made("login", type="kubernetes.io/dockerconfigjson", data={".dockerconfigjson": text}, **more)


def actions(snapshot):
    return [" ".join(str(action).split()[:2]) for step in plan(snapshot).steps for action in step.actions]


def outcomes(snapshot):
    return [(outcome.state, outcome.reason, outcome.after) for outcome in plan(snapshot).outcomes]


def test_the_record_comes_before_all_that_it_stands_for():
    assert actions(olm()) == [
        "save ConfigMap",
        "patch CheCluster",
        "create OperatorGroup",
        "create Subscription",
        "create KubernetesImagePuller",
    ]
    assert actions(complete()) == outcomes(complete()) == []


@pytest.mark.parametrize(
    ("lost", "expected"),
    [
        ({"che": NEW}, "patch CheCluster"),
        ({"operator_groups": []}, "create OperatorGroup"),
        ({"subscriptions": []}, "create Subscription"),
        ({"pullers": []}, "create KubernetesImagePuller"),
        ({"record": None}, "save ConfigMap"),
    ],
)
def test_an_install_resumes_with_whatever_is_missing(lost, expected):
    assert actions(complete(**lost)) == [expected]


@pytest.mark.parametrize(("written", "passed_on"), [(f"___=app:5;{IMAGES}", IMAGES), ("___=app:5;", None)])
def test_a_malformed_entry_stays_in_the_che_cluster_and_out_of_the_puller(written, passed_on):
    snapshot = complete(che=replace(MARKED, puller_spec={"images": written}), pullers=[])
    (step,) = plan(snapshot).steps
    (create_puller,) = step.actions
    assert create_puller.body["spec"].get("images") == passed_on
    assert outcomes(snapshot) == [("failed", "MalformedImages", None)]


def test_a_subscription_under_another_name_counts():
    theirs = made("puller", ours=False, spec={"name": PACKAGE})
    assert "create Subscription" not in actions(olm(subscriptions=[theirs], package=None))


def test_a_pause_holds_installs_but_not_removals():
    paused = replace(olm(), paused=True)
    assert (actions(paused), outcomes(paused)) == ([], [("waiting", "Paused", None)])
    assert actions(replace(complete(wanted=False), paused=True)) == ["delete KubernetesImagePuller"]


@pytest.mark.parametrize(
    ("found", "reason"),
    [
        ({"subscriptions": None, "operator_groups": None}, "NoOLM"),
        ({"package": None}, "NoOLM"),
        ({"package": {}}, "NoPackage"),
        ({"package": {"status": {"catalogSource": "community"}}}, "NoPackage"),
        ({"package": ClusterUnavailable("the package server is down")}, "ClusterUnavailable"),
        ({"pullers": [puller(ours=False)]}, "ForeignObject"),
        ({"operator": RUNNING}, "ManagedByChe"),
        (
            {"operator": RUNNING, "pullers": None, "che": replace(NEW, finalizers=(FINALIZER,))},
            "ManagedByChe",
        ),
    ],
)
def test_nothing_is_written_when_something_is_in_the_way(found, reason):
    snapshot = olm(**found)
    assert (actions(snapshot), [outcome[1] for outcome in outcomes(snapshot)]) == ([], [reason])


def test_the_wait_for_olm_ends_with_its_own_words():
    assert outcomes(complete(pullers=None)) == [("waiting", "Installing", 2)]
    status = {"conditions": [{"type": "ResolutionFailed", "status": "True", "message": "no such channel"}]}
    (late,) = plan(complete(pullers=None, subscriptions=[subscription(age=400, status=status)])).outcomes
    assert (late.state, late.after, "no such channel" in late.message) == ("failed", None, True)


def test_a_time_in_the_future_is_not_waited_for():
    assert outcomes(complete(pullers=None, subscriptions=[subscription(age=-3600)]))[0][1] == "NotInstalled"
    left = {"pullers": [puller(deleted=-3600)], "subscriptions": [], "operator_groups": [made(PACKAGE)]}
    assert actions(complete(wanted=False, **left)) == ["delete OperatorGroup"]


def test_an_empty_list_without_defaults_waits_for_a_person():
    assert outcomes(olm(replace(NEW, puller_spec={}))) == [("waiting", "NoImages", None)]


GONE = {"wanted": False, "pullers": None, "subscriptions": [], "operator_groups": []}


@pytest.mark.parametrize(
    ("left", "expected"),
    [
        ({"pullers": [puller(deleted=5)], "operator_groups": [made(PACKAGE)]}, []),
        ({"pullers": [puller(deleted=500)], "operator_groups": [made(PACKAGE)]}, ["delete OperatorGroup"]),
        ({"service_versions": [made("v1", ours=False)]}, ["delete ClusterServiceVersion"]),
        (
            {"subscriptions": [subscription(status={"currentCSV": "v2"})]},
            ["save ConfigMap", "delete Subscription"],
        ),
        (
            {"operator_groups": [made(PACKAGE)], "subscriptions": [subscription("other", ours=False)]},
            ["patch CheCluster"],
        ),
        ({"che": replace(MARKED, finalizer_managers=frozenset())}, ["patch CheCluster"]),
        ({"che": replace(MARKED, finalizer_managers=frozenset({"manager"}))}, ["delete ConfigMap"]),
        (
            {"che": replace(MARKED, finalizer_managers=frozenset()), "record": Installation("che")},
            ["delete ConfigMap"],
        ),
        ({"che": NEW, "record": None}, []),
    ],
)
def test_a_removal_goes_on_from_what_is_left(left, expected):
    assert actions(complete(**{**GONE, **left})) == expected


def test_a_subscription_goes_only_while_it_names_no_version_that_was_not_seen():
    (step,) = plan(complete(**{**GONE, "subscriptions": [subscription(status={})]})).steps
    assert (step.actions[-1].target.kind, step.actions[-1].version) == (kinds.SUBSCRIPTION, "1")


def test_a_refused_removal_is_not_waited_for():
    snapshot = complete(wanted=False)
    refused = [(plan(snapshot).steps[0].actions[0], ApiError("a policy says no"))]
    assert outcomes(snapshot) == [("waiting", "Removing", 0)]
    assert outcomes(replace(snapshot, failed_actions=refused)) == [("failed", "Refused", None)]


@pytest.mark.parametrize(
    ("snapshot", "expected", "reasons"),
    [
        (native(login(), recorded=False), ["save ConfigMap"], ["Copying"]),
        (native(login()), ["apply Secret"], []),
        (native(login(), login(ours=False)), [], ["ForeignObject"]),
        (native(None, login()), ["delete ConfigMap"], ["NoPullSecret"]),
        (native(made("login", type="Opaque", data={"key": "a2V5"}), recorded=False), [], ["NoPullSecret"]),
        (native(error=Forbidden("no")), [], ["Forbidden"]),
        (replace(native(imagePullSecrets="other"), pull_secrets=()), [], ["SecretNotAllowed"]),
    ],
)
def test_only_an_allowed_registry_login_is_copied(snapshot, expected, reasons):
    assert (actions(snapshot), [outcome[1] for outcome in outcomes(snapshot)]) == (expected, reasons)


@pytest.mark.parametrize(
    ("names", "reason"),
    [("login", "SecretNotAllowed"), ("a,b", "NoPullSecret"), ("../b/secrets/c", "NoPullSecret")],
)
def test_without_a_list_no_secret_is_copied(names, reason):
    settings = CheSettings.model_validate({"mode": "native"})
    snapshot = replace(native(imagePullSecrets=names), settings=settings, pull_secrets=())
    assert [outcome[1] for outcome in outcomes(snapshot)] == [reason]


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, []), ({"pullSecrets": None}, []), ({"pullSecrets": ["che/login"]}, [("che", ("login",))])],
)
def test_the_grant_on_other_peoples_secrets_is_what_the_list_names(given, expected):
    permissions = RECONCILER.permissions(CheSettings.model_validate({"mode": "native", **given}), "glowplug")
    theirs = [r for r in permissions if r.resource == "secrets" and r.namespace != "glowplug"]
    assert [(r.namespace, r.names) for r in theirs] == expected
    assert all(r.verbs == ("get",) for r in theirs)


@pytest.mark.parametrize(
    ("snapshot", "is_named", "is_pending"),
    [
        (native(login(), recorded=False), True, True),
        (native(login("bmV3"), login()), True, True),
        (native(login(), login()), True, False),
        (native(login(), login("b3RoZXI=", ours=False)), False, False),
        (native(None, login()), False, False),
        (native(error=Forbidden("no")), True, False),
        (native(login(), imagePullSecrets=""), False, False),
    ],
    ids=["new", "rotated", "copied", "foreign copy", "original gone", "unreadable", "another cluster's"],
)
def test_warm_waits_only_for_a_copy_that_is_on_its_way(snapshot, is_named, is_pending):
    (demand,) = demands_of(snapshot.managed[0], snapshot.pull_secrets)
    assert bool(demand.credentials.pull_secrets) == is_named
    assert demand.credentials.are_pending == is_pending


def test_a_login_is_not_shown():
    snapshot = native(login("c2VjcmV0"))
    (step,) = plan(snapshot).steps
    assert "c2VjcmV0" not in f"{snapshot} {step} {step.actions[0].preview()} {RECONCILER.status(snapshot)}"


def test_a_selector_that_cannot_be_read_selects_no_node():
    snapshot = native(login(), nodeSelector="pool=che")
    assert demands_of(snapshot.managed[0], snapshot.pull_secrets) == []
    assert outcomes(snapshot) == [("failed", "InvalidPlacement", None)]


def test_native_mode_may_write_nothing_but_its_copies():
    writes = [
        r for r in RECONCILER.permissions(NATIVE, "glowplug") if set(r.verbs) - {"get", "list", "watch"}
    ]
    assert [(r.resource, r.namespace, len(r.names)) for r in writes] == [("secrets", "glowplug", 1)]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"cheClusters": ["eclipse-che"]}, "not namespace/name"),
        ({"imagePatterns": ["RELATED_IMAGE_("]}, "not a regular expression"),
        ({"defaultImages": {"two words": "a:1"}}, "cannot name an image"),
    ],
)
def test_bad_settings_are_explained(given, cause):
    with pytest.raises(ValidationError, match=cause):
        CheSettings.model_validate(given)
