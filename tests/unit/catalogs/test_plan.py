import pytest
from msgspec.structs import replace

from glowplug.capabilities.catalogs import job
from glowplug.capabilities.catalogs.actions import Clear, Unpack
from glowplug.capabilities.catalogs.layout import Counts
from glowplug.capabilities.catalogs.objects.catalog import Catalog
from glowplug.capabilities.catalogs.objects.cluster_catalog import ClusterCatalog
from glowplug.capabilities.catalogs.plan import plan
from glowplug.capabilities.catalogs.reconciler import RECONCILER
from glowplug.capabilities.catalogs.records import CATALOG, TRASH
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.snapshot import ObservedCatalog, ObservedJob, Snapshot
from glowplug.capabilities.catalogs.state import Claim, Content, Retired, Source, State
from glowplug.clouds.stores import StoreRefused
from glowplug.cluster.errors import ApiError
from glowplug.cluster.kinds import POD, ObjectRef
from glowplug.config.common import Common
from glowplug.config.document import ConfigError
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Push
from glowplug.manager.configuration import parse
from glowplug.reconcile.actions import Create, Delete, Patch
from glowplug.reconcile.context import Mode
from glowplug.reconcile.jobs import Container, Job, Pod
from glowplug.reconcile.records import Save
from glowplug.registry.errors import NotFound, Unreachable
from glowplug.registry.reference import ImageRef

NOW = 100_000.0
OLD, NEW = (f"r.example/c@sha256:{digit * 64}" for digit in "12")
SOURCE = Source("r.example/c:latest", "file:///s")
CONTENT = Content("file:///s/v1/old", OLD, "", Counts(), (2, 2), at=1)
SERVING = State("c", SOURCE, OLD, CONTENT)
BY_JOB = replace(SERVING, source=replace(SOURCE, by_job=True), checked=NOW - 10)
DUE = replace(BY_JOB, checked=0.0)
CATALOG_OBJECT = Catalog(ObjectRef(Catalog.KIND, "", "c", "uid"), "1", 1, spec={}, status={})


def cluster_catalog(**image):
    target = ObjectRef(ClusterCatalog.KIND, "", "c", "uid")
    return ClusterCatalog(target, "1", 1, spec={"source": {"image": image}}, status={})


def observed(state, **fields):
    record = replace(CATALOG.empty("ns", f"glowplug-catalog-{state.name}"), version="1", value=state)
    return ObservedCatalog(**{"name": state.name, "source": state.source, "record": record, **fields})


def planned(*catalogs, **fields):
    return plan(
        Snapshot(NOW, "ns", CatalogSettings(), Common(), TRASH.empty("ns", "trash"), catalogs, **fields)
    )


def actions(result):
    return [action for step in result.steps for action in step.actions]


def kinds(result):
    return list(map(type, actions(result)))


def running(state, /, phase="Running", made=NOW, **container):
    body = job.manifest(state, None, "ns", Common(), None, (), made)
    made_job = Job.parse({"metadata": {**body["metadata"], "creationTimestamp": None}})
    containers = (Container(job.CONTAINER, "", **{"state": "running", "image_id": OLD, **container}),)
    return ObservedJob(
        made_job, Pod(ObjectRef(POD, "ns", "p"), "", NOW, phase, containers=containers), log="its log"
    )


def failing(state, times, final=False):
    for _ in range(times):
        state = state.with_failure(GlowplugError("it broke"), NOW - 15, final)
    return state


WANTING = SERVING.with_wanted(NEW, NOW)
CLAIMED = replace(WANTING, claim=Claim("file:///s/v1/new", NOW + 5))


@pytest.mark.parametrize(
    ("catalog", "expected"),
    [
        (observed(SERVING), []),
        (observed(SERVING, resolved_image=OLD), []),
        (observed(SERVING, resolved_image=NEW), [Unpack]),
        (observed(SERVING, resolved_image=OLD, is_content_lost=True), [Unpack]),
        (observed(SERVING, source_error=Unreachable("down")), []),
        (observed(SERVING, source_error=NotFound("gone")), [Save]),
        (observed(SERVING, resolved_image=OLD, source=replace(SOURCE, ref="r.example/c:v1")), [Save]),
        (observed(SERVING, resolved_image=OLD, source=replace(SOURCE, directory="/other")), [Unpack]),
        (observed(SERVING, resolved_image=OLD, source=replace(SOURCE, store="file:///s2")), [Unpack]),
        (observed(SERVING, resolved_image=OLD, is_content_incomplete=True), [Unpack]),
        (observed(SERVING, resolved_image=NEW, store_error=StoreRefused("no")), [Unpack]),
        (observed(CLAIMED, resolved_image=NEW), []),
        (observed(replace(CLAIMED, claim=Claim("f", NOW + 60))), []),
        (observed(replace(CLAIMED, claim=Claim("f", NOW + 3600))), [Unpack]),
        (observed(replace(BY_JOB, checked=NOW + 3600)), [Create]),
        (observed(replace(BY_JOB, pushed=NOW + 3600), push=Push("", "", received=NOW)), [Save, Create]),
        (observed(replace(BY_JOB, pushed=NOW + 3600), push=Push("", "", received=NOW + 3600)), []),
        (observed(CLAIMED, resolved_image=OLD), [Save]),
        (observed(replace(CLAIMED, claim=Claim("f", NOW))), [Unpack]),
        (observed(failing(WANTING, 1)), [Unpack]),
        (observed(failing(WANTING, 2)), []),
        (observed(failing(WANTING, 1, final=True), resolved_image=NEW), []),
        (observed(replace(SERVING, retired=(Retired("a", NOW), Retired("b", NOW + 1)))), [Clear]),
        (observed(BY_JOB), []),
        (observed(replace(BY_JOB, checked=1.0), owner=cluster_catalog()), []),
        (observed(BY_JOB, owner=cluster_catalog(pollIntervalMinutes=1)), []),
        (observed(replace(BY_JOB, checked=NOW - 60), owner=cluster_catalog(pollIntervalMinutes=1)), [Create]),
        (observed(BY_JOB, job=running(DUE)), [Delete]),
        (observed(replace(BY_JOB, checked=NOW - 3600)), [Create]),
        (observed(replace(BY_JOB, checked=1.0, source=replace(BY_JOB.source, ref=OLD))), []),
        (observed(BY_JOB, is_content_lost=True), [Save, Create]),
        (observed(BY_JOB, push=Push("", "", received=NOW)), [Save, Create]),
        (observed(replace(BY_JOB, pushed=NOW), push=Push("", "", received=NOW)), []),
        (observed(DUE, job=running(DUE)), [Save, Delete]),
        (observed(DUE, job=running(DUE, image_id=NEW)), [Unpack]),
        (observed(DUE, job=running(DUE, image_id="")), []),
        (observed(DUE, job=running(DUE, "Succeeded")), [Delete, Create]),
        (observed(DUE, job=running(DUE), push=Push("", "", received=NOW)), [Save, Delete, Create]),
        (observed(DUE, job_refusal=ApiError("a policy says no")), [Save]),
    ],
)
def test_what_is_done(catalog, expected):
    assert kinds(planned(catalog)) == expected


def test_a_webhook_and_a_pause_start_nothing_slow():
    changed = observed(replace(SERVING, retired=(Retired("a", 0),)), resolved_image=NEW)
    quick = planned(changed, mode=Mode.QUICK)
    paused = planned(changed, observed(DUE), paused=True)
    assert (kinds(quick), [outcome.after for outcome in quick.outcomes]) == ([Save], [0])
    assert (kinds(paused), {outcome.after for outcome in paused.outcomes}) == ([Save], {None})


def test_incomplete_content_is_served_until_it_is_replaced():
    [unpack] = actions(planned(observed(SERVING, resolved_image=OLD, is_content_incomplete=True)))
    assert (unpack.state.content.url, unpack.state.retired) == (CONTENT.url, ())


def test_a_folder_that_is_kept_far_into_the_future_gets_the_usual_time():
    retired = (Retired("far", NOW + 86400), Retired("usual", NOW + 900))
    [save] = actions(planned(observed(replace(SERVING, retired=retired))))
    assert save.value.retired == (Retired("far", NOW + 900), Retired("usual", NOW + 900))
    assert kinds(planned(observed(save.value))) == []


def test_a_failure_dated_in_the_future_does_not_delay_the_retry():
    state = failing(WANTING, 5).with_failure(GlowplugError("it broke"), NOW + 3600)
    assert kinds(planned(observed(state))) == [Unpack]


def test_one_unpack_at_a_time_and_one_that_fails_goes_last():
    result = planned(observed(failing(replace(WANTING, name="a"), 1)), observed(replace(WANTING, name="b")))
    assert [action.state.name for action in actions(result)] == ["b"]
    assert [outcome.after for outcome in result.outcomes] == [0, 0]


def test_an_unpack_that_never_fits_its_time_says_so_and_backs_off():
    state = WANTING
    for _ in range(3):
        assert kinds(planned(observed(state))) == [Unpack]
        state = state.after_interruption(NOW, may_still_write=False)
    result = planned(observed(state))
    assert (kinds(result), state.phase) == ([], "Failing")
    assert "GLOWPLUG_TICK_SECONDS" in result.outcomes[0].fix


@pytest.mark.parametrize(
    ("job_", "phase", "message", "removed"),
    [
        (running(DUE, "Unknown"), "Failing", "its phase is Unknown\nits log", True),
        (
            running(DUE, "Failed", exit_code=137, reason="OOMKilled"),
            "Failing",
            "137 (OOMKilled)\nits log",
            True,
        ),
        (
            running(DUE, "Pending", state="waiting", reason="ErrImagePull", message="m"),
            "Pending",
            "Pull: m",
            False,
        ),
        (running(DUE, "Pending", made=NOW - 600, state="waiting"), "Pending", "slow to start", False),
        (running(DUE, "Pending", made=NOW + 3600, state="waiting"), "Pending", "slow to start", False),
    ],
)
def test_what_a_pod_says(job_, phase, message, removed):
    save, *rest = actions(planned(observed(DUE, job=job_)))
    assert (save.value.phase, save.value.content, bool(rest)) == (phase, CONTENT, removed)
    assert message in save.value.message


def test_a_running_pod_is_unpacking_and_other_conditions_stay():
    state, other = replace(DUE, content=None), {"type": "Other", "status": "True"}
    catalog = replace(CATALOG_OBJECT, status={"conditions": [other]})
    made = running(state)
    marks = job.manifest(state, catalog.target, "ns", Common(), None, (), NOW)["metadata"]["annotations"]
    made = replace(made, job=replace(made.job, annotations=marks))
    result = planned(observed(state, owner=catalog, job=made))
    assert kinds(result) == [Unpack, Patch]
    status = actions(result)[1].patch["status"]
    assert (status["phase"], status["conditions"][0]) == ("Unpacking", other)


def test_a_store_that_fails_has_catalogds_reason():
    [patch] = CATALOG_OBJECT.set_status(WANTING.with_failure(StoreRefused("no"), NOW), CatalogSettings(), NOW)
    assert patch.patch["status"]["conditions"][0]["reason"] == "FailedToStore"


@pytest.mark.parametrize(
    ("ref", "image_id", "resolved"),
    [
        (SOURCE.ref, f"docker-pullable://{OLD}", OLD),
        (SOURCE.ref, OLD.replace("/c@", "/another@"), OLD.replace("/c@", "/another@")),
        (NEW.replace("@", ":v1@"), OLD, NEW),
        (SOURCE.ref, "", ""),
    ],
)
def test_the_digest_comes_from_the_image_id(ref, image_id, resolved):
    assert job.running_image(ImageRef.parse(ref), Container("", "", image_id=image_id)) == resolved


def test_the_job_has_no_powers_even_as_root():
    state = replace(DUE, name="x" * 200, source=replace(DUE.source, as_root=True, pull_secret="login"))
    made = job.manifest(
        state, replace(CATALOG_OBJECT.target, name=state.name), "ns", Common(), 65534, (), NOW
    )
    pod = made["spec"]["template"]["spec"]
    assert max(map(len, [made["metadata"]["name"], *made["metadata"]["labels"].values()])) == 63
    assert (pod["automountServiceAccountToken"], pod["imagePullSecrets"]) == (False, [{"name": "login"}])
    assert (pod["securityContext"]["runAsUser"], pod["securityContext"]["seccompProfile"]["type"]) == (
        0,
        "RuntimeDefault",
    )
    for container in pod["initContainers"] + pod["containers"]:
        security = container["securityContext"]
        assert (security["allowPrivilegeEscalation"], security["capabilities"]) == (False, {"drop": ["ALL"]})


ENTRY = "store: 'file:///s', images: [{name: a, ref: a, pullSecret: login}]"


@pytest.mark.parametrize(
    ("text", "permissions"),
    [
        ("", "catalogs catalogs/status secrets"),
        (
            "store: 'file:///s', objects: false, clusterCatalogs: true",
            "clustercatalogs clustercatalogs/status",
        ),
        (f"{ENTRY}, objects: false", "secrets:login"),
        (f"{ENTRY}, objects: false, unpack: job", "jobs pods events limitranges pods/log pods/exec"),
    ],
)
def test_the_permissions_follow_the_settings(text, permissions):
    found = RECONCILER.permissions(parse(f"catalogs: {{{text}}}").settings["catalogs"], "ns")
    assert [":".join((permission.resource, *permission.names)) for permission in found] == permissions.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("images: [{name: a, ref: a}]", "catalogs.store: this key is required"),
        ("store: /tmp/x", "is not gs://bucket/prefix"),
        ("store: 'file:///s', images: [{name: a, ref: a}, {name: a, ref: b}]", "'a' is used twice"),
        ("directory: configs", "is not an absolute path"),
        ("unpack: pod", "must be 'registry' or 'job'"),
        ("clusterCatalogs: true", "catalogs.store: this key is required"),
        ("publicUrl: glowplug.svc", "must be a plain http"),
        ("publicUrl: 'https://user:secret@a.example'", "must be a plain http"),
        ("recheck: 5s", "at least 1m"),
    ],
)
def test_wrong_settings(text, message):
    with pytest.raises(ConfigError, match=message):
        parse(f"catalogs: {{{text}}}")
