"""Real Jobs on real nodes, under the RBAC that `init` prints."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from glowplug.events.triggers import Change
from glowplug.manager.dispatcher import Dispatcher
from tests.support.vmimages import (
    AWS_CONFIG,
    AWS_SECRET,
    BACKUP,
    BUILD,
    RECORD,
    crd,
    create_job,
    custom_object,
    delete_job,
    job,
)
from tests.support.waiting import eventually
from tests.support.warm import App

pytestmark = pytest.mark.real_nodes


def by_reason(outcomes):
    return {outcome.reason: outcome for outcome in outcomes}


def section(glowplug):
    return glowplug.status()["capabilities"]["vmImages"]


@pytest.fixture
def openshift(sandbox):
    """The APIs of an OpenShift cluster on AWS, with FIPS."""
    admin, crds = sandbox.admin, [crd(kind) for kind in ("KataConfig", "Infrastructure", "MachineConfig")]
    for each in crds:
        admin.install_crd(each)
    admin.apply(custom_object("Infrastructure", "cluster"))
    admin.patch("Infrastructure", "cluster", {"status": {"platformStatus": {"type": "AWS"}}}, None, "status")
    admin.apply(custom_object("MachineConfig", "99-worker-fips", fips=True))
    yield
    for each in crds:
        admin.delete("CustomResourceDefinition", each["metadata"]["name"])


def test_a_kata_config_brings_an_image_and_takes_it_away(glowplug, peer, openshift):
    build = f'test "$BOOT_FIPS" = true && {BUILD}'
    delete = delete_job(peer.image, 'case "$PODVM_AMI_ID" in ami-aws-image-creation-*) ;; *) exit 1 ;; esac')
    peer.install(create_job(peer.image, build), delete, state=None, provider=None, fips=None)
    glowplug.tick()
    assert not peer.jobs() and section(glowplug)["items"][0]["detail"] == "not wanted"

    peer.admin.create(custom_object("KataConfig", "example", enablePeerPods=True))
    outcomes = glowplug.handle(
        Change("create", "kataconfiguration.openshift.io", "kataconfigs", "", "example")
    )
    assert "BuildStarted" in by_reason(outcomes)
    glowplug.sync()
    image_id = peer.image_id
    assert image_id.startswith("ami-aws-image-creation-")
    assert peer.values == {**AWS_CONFIG, "BOOT_FIPS": "true", "PODVM_AMI_ID": image_id}
    assert section(glowplug)["ready"] and section(glowplug)["items"][0]["detail"] == image_id
    with glowplug.writes() as written:
        glowplug.tick()
    assert written == []

    # Only the record and its backup say that the image is Glowplug's to delete.
    peer.admin.patch("ConfigMap", RECORD, {"data": {"state.json": "{oops"}}, glowplug.namespace)
    peer.admin.delete("KataConfig", "example")
    assert by_reason(glowplug.sync())["ImageDeleted"].message == image_id
    assert peer.image_id == "" and not peer.jobs()
    eventually(lambda: not peer.pods())


def test_racing_invocations_start_one_build_and_a_late_job_never_runs(glowplug, peer):
    peer.install()
    with glowplug.requests() as requests, ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: glowplug.tick(), range(6)))
        glowplug.sync()
    patches = [r for r in requests if r["verb"] == "patch" and r["objectRef"]["resource"] == "jobs"]
    assert [r["responseStatus"]["code"] for r in patches].count(200) == 1
    image_id = peer.image_id

    late = create_job(peer.image)
    labels = {"app.kubernetes.io/managed-by": "glowplug", "glowplug.dev/capability": "vmImages"}
    annotations = {"glowplug.dev/run": "1", "glowplug.dev/held": "true"}
    late["metadata"] |= {"namespace": peer.namespace, "labels": labels, "annotations": annotations}
    late["spec"]["suspend"] = True
    peer.admin.create(late)
    glowplug.sync()
    assert not peer.jobs() and peer.image_id == image_id != ""


def test_a_failed_build_is_stopped_with_its_log_kept_and_backs_off(glowplug, peer):
    build = 'echo no quota; echo "denied for $AWS_SECRET_ACCESS_KEY" > /dev/termination-log; exit 7'
    peer.install(create_job(peer.image, build))
    failure = by_reason(glowplug.sync())["BuildFailed"]
    assert "try 1 of 3" in failure.message and "exited with 7: denied for ***" in failure.message
    assert failure.message in [outcome["message"] for outcome in section(glowplug)["outcomes"]]
    assert AWS_SECRET["AWS_SECRET_ACCESS_KEY"] not in str(peer.record)

    assert not peer.jobs()
    eventually(lambda: [pod["status"]["phase"] for pod in peer.pods()] == ["Failed"])
    assert peer.log(peer.pods()[0], "create") == "no quota\n"
    with glowplug.writes() as written:
        glowplug.tick()
    assert written == []


def test_the_id_is_read_from_the_pod_that_succeeded_even_during_teardown(glowplug, peer):
    # The first pod prints an id and fails. The Job controller makes the second ten seconds later.
    result = 'echo "ami-$HOSTNAME"; test "$SECOND" = yes'
    peer.install(create_job(peer.image, "true", result))
    glowplug.tick()
    first = eventually(lambda: [pod for pod in peer.pods() if pod["status"]["phase"] == "Failed"])[0]
    peer.set(SECOND="yes")

    glowplug.configure({})
    outcomes = by_reason(glowplug.sync())
    assert peer.image_id not in ("", f"ami-{first['metadata']['name']}")
    assert outcomes["Removed"].message == f"left in the cloud: {peer.image_id}"
    assert peer.record is None and not peer.jobs()
    assert not peer.admin.get("ConfigMap", BACKUP, glowplug.namespace)


@pytest.mark.exclusive  # Or they might be scheduled on another test's simulated nodes.
def test_the_default_jobs_run_under_restricted_pod_security(glowplug, peer, sandbox):
    # The scripts meet the real CLI in test_aws_scripts.py. This one knows only what the Job must pass on.
    aws = """#!/bin/sh
    [ "$AWS_SECRET_ACCESS_KEY $AWS_REGION" = "hunter2-very-secret us-east-1" ] || exit 9
    case "$*" in
      *copy-image*"--source-image-id ami-source --source-region us-east-2"*) echo ami-copy ;;
      *Values=ami-copy*.State) echo available ;;
    esac
    """
    repository = f"aws-cli-{uuid.uuid4().hex[:6]}"
    sandbox.registry.push(repository, "1", {"bin/aws": aws}, busybox=True)
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    peer.admin.patch("Namespace", peer.namespace, {"metadata": {"labels": labels}})
    peer.set(AWS_SECRET_ACCESS_KEY="")  # A blank here must not hide the Secret's value.
    cli = f"{sandbox.registry.host}/{repository}:1"
    settings = {"cliImage": cli, "sourceImage": "ami-source", "sourceRegion": "us-east-2"}
    glowplug.install(peer.config(**settings))
    outcomes = glowplug.sync()
    assert peer.image_id == "ami-copy", outcomes

    glowplug.configure(peer.config(state="absent", **settings))
    glowplug.sync()
    assert peer.image_id == ""


def test_a_push_starts_a_job_that_writes_the_id_by_itself(glowplug, sandbox, peer):
    """The operator's Job patches the ConfigMap with kubectl, which the test does in its place."""
    source = App(sandbox.registry)
    source.push("stable")
    glowplug.install(peer.config(sourceImage=source.ref("stable")))
    create = job("osc-podvm-image-creation", peer.image, create='test "$UPDATE_PEERPODS_CM" = yes && sleep 1')
    delete = job("osc-podvm-image-deletion", peer.image, delete='test -n "$AMI_ID"')
    peer.use_jobs({"osc-podvm-create-job.yaml": create, "osc-podvm-delete-job.yaml": delete})

    for image_id in ("ami-1", "ami-2"):
        digest = source.push("stable", {"disk": image_id})
        assert "BuildStarted" in by_reason(
            Dispatcher(glowplug.connection, None, 30).handle("push", [source.event("stable")])
        )
        peer.set(PODVM_AMI_ID=image_id)
        glowplug.sync()
        assert section(glowplug)["items"][0]["facts"]["built"][-1] == image_id
        assert peer.record["images"][-1]["source_digest"] == digest

    glowplug.configure(peer.config(state="absent"))
    glowplug.sync()
    assert not peer.image_id and "images" not in peer.record
