"""What the real API server refuses, and what Glowplug makes of that."""

from glowplug.capabilities.vmimages.reconciler import RECONCILER
from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.deadline import Deadline
from tests.support.vmimages import CREATE, DELETE, create_job, delete_job
from tests.support.waiting import eventually


def failures(outcomes):
    return {outcome.reason: outcome.message for outcome in outcomes if outcome.state == "failed"}


def never_starting(peer):
    job = create_job(peer.image)
    job["spec"]["template"]["spec"]["schedulerName"] = "nobody"
    return job


def test_a_forbidden_read_of_kata_configs_is_not_taken_for_none(glowplug, peer):
    peer.install(never_starting(peer))
    glowplug.tick()
    glowplug.configure(peer.config(state="auto"))  # Without the RBAC that this needs.
    assert "kataconfigs" in failures(glowplug.tick())["Forbidden"]
    assert len(peer.jobs()) == 1


def test_the_operators_own_job_is_left_alone(glowplug, peer):
    theirs = never_starting(peer)
    theirs["metadata"]["namespace"] = peer.namespace
    uid = peer.admin.create(theirs)["metadata"]["uid"]
    peer.install()
    assert "aws-image-creation" in failures(glowplug.sync())["ForeignObject"]
    assert [job["metadata"]["uid"] for job in peer.jobs()] == [uid]


def test_a_job_that_the_api_server_rejects_costs_no_try(glowplug, peer):
    invalid = never_starting(peer)
    invalid["spec"]["template"]["spec"]["volumes"] = []
    peer.install(invalid)
    assert "volumeMounts" in failures(glowplug.sync())["Refused"]
    with glowplug.connection.open(Deadline(30)) as ctx:
        checks = list(RECONCILER.checks(ctx, VmImageSettings.model_validate(peer.config()["vmImages"])))
    assert [(check.subject, check.state) for check in checks] == [(CREATE, "failed"), (DELETE, "done")]

    peer.use_jobs({CREATE: never_starting(peer), DELETE: delete_job(peer.image)})
    assert not failures(glowplug.tick())
    assert [job["spec"]["suspend"] for job in peer.jobs()] == [False]


def test_a_pod_that_admission_refuses_fails_its_job_in_the_end(glowplug, peer):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    peer.admin.patch("Namespace", peer.namespace, {"metadata": {"labels": labels}})
    peer.install()
    eventually(lambda: "PodRefused" in [outcome.reason for outcome in glowplug.tick()])
    glowplug.advance(601)
    assert "violates PodSecurity" in failures(glowplug.sync())["PodRefused"]
    assert not peer.jobs()


def test_a_pod_that_fits_no_node_says_so(glowplug, peer):
    job = create_job(peer.image)
    job["spec"]["template"]["spec"]["nodeSelector"] = {"no-such": "label"}
    peer.install(job)
    stuck = eventually(lambda: [each for each in glowplug.tick() if each.reason == "Unschedulable"])
    assert stuck[0].state == "waiting" and "nodes are available" in stuck[0].message


def test_teardown_ends_though_the_namespace_has_gone_with_our_role(glowplug, peer):
    peer.install(never_starting(peer))
    glowplug.tick()
    peer.admin.delete("Namespace", peer.namespace)
    eventually(lambda: not peer.admin.get("Namespace", peer.namespace))
    glowplug.configure({})
    eventually(lambda: not failures(glowplug.sync()))
    assert peer.record is None
