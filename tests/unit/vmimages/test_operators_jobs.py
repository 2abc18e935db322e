"""The Jobs that the operator ships since 1.6, and a source that is in a registry."""

import json

import pytest

from glowplug.capabilities.vmimages.job import all_containers
from glowplug.capabilities.vmimages.reconciler import RECONCILER
from glowplug.cluster.kinds import CONFIG_MAP, JOB, SECRET
from glowplug.events.triggers import Push, Tick
from tests.support.registries import StubRegistry, connect
from tests.support.vmimages import AWS_SECRET, encoded
from tests.unit.vmimages.model import KEY, Model, environment, exited, manifest

CLOUDS = {
    "aws": ("PODVM_AMI_ID", "AMI_ID", "AWS_ROLE_ARN AWS_WEB_IDENTITY_TOKEN_FILE"),
    "azure": (
        "AZURE_IMAGE_ID",
        "IMAGE_ID",
        "AZURE_FEDERATED_TOKEN_FILE AZURE_TENANT_ID AZURE_CLIENT_ID AZURE_RESOURCE_GROUP "
        "AZURE_SUBSCRIPTION_ID AZURE_REGION",
    ),
    "gcp": ("PODVM_IMAGE_NAME", "IMAGE_NAME", "GCP_WIF_CREDENTIALS GCP_PROJECT_ID GCP_ZONE"),
    "libvirt": (
        "LIBVIRT_IMAGE_ID",
        "LIBVIRT_IMAGE_ID",
        "LIBVIRT_URI LIBVIRT_POOL LIBVIRT_VOL_NAME LIBVIRT_DIR_NAME",
    ),
    "ibmcloud": ("IBMCLOUD_PODVM_IMAGE_ID", "IBMCLOUD_PODVM_IMAGE_ID", "IBMCLOUD_IAM_PROFILE_ID"),
}


def use_operators_jobs(model):
    jobs = {f"osc-podvm-{verb}-job.yaml": json.dumps(manifest(verb, verb)) for verb in ("create", "delete")}
    model.api.edit(CONFIG_MAP, model.manifests, {"data": dict.fromkeys(model.manifests["data"]) | jobs})


def keyless(provider, **settings):
    model = Model(provider=provider, **settings)
    values = dict.fromkeys(AWS_SECRET) | dict.fromkeys(CLOUDS[provider][2].split(), "/var/run/cloud/token")
    model.api.edit(SECRET, model.secret, {"data": encoded(values)})
    return model


def finish(model, **written):
    """Ends the running Job, after it has written these keys. Returns its variables."""
    (pod,) = model.running()
    model.set(**written)
    model.report(pod, "Succeeded", create=exited(0), delete=exited(0))
    model.end_job(pod, "Complete")
    return environment(pod["spec"]["containers"][0])


@pytest.fixture
def registry():
    with StubRegistry() as registry:
        yield registry


def following(registry, **settings):
    model = Model(sourceImage=f"{registry.host}/podvm:stable", **settings)
    model.with_context(registry=connect(), pending=(Tick(),))
    return model


@pytest.mark.parametrize("provider", CLOUDS)
def test_each_cloud_builds_and_deletes_with_a_keyless_login(provider):
    key, variable, _ = CLOUDS[provider]
    model = keyless(provider)
    use_operators_jobs(model)
    model.tick()
    assert finish(model, **{key: "image-1"})["UPDATE_PEERPODS_CM"] == "yes"
    assert (model.tick(), model.state.image_ids) == ({}, ["image-1"])

    model.configure(provider=provider, state="absent")
    model.tick()
    (row,) = RECONCILER.status(RECONCILER.observe(model.ctx, model.settings))
    assert (row.ready, row.total) == (0, 1)
    assert finish(model)[variable] == "image-1"
    assert (model.tick(), model.state.image_ids, model.values[key]) == ({}, [], "")


@pytest.mark.parametrize("provider", ["gcp", "libvirt", "ibmcloud"])
def test_a_cloud_without_default_jobs_is_skipped_until_it_gets_some(provider):
    assert Model(provider=provider).tick()["Skipped"].state == "done"


def test_a_job_that_leaves_no_id_has_failed():
    model = Model()
    use_operators_jobs(model)
    model.tick()
    finish(model)
    assert KEY in model.tick()["BadResult"].message


@pytest.mark.parametrize("provider", ["aws", "azure"])
def test_a_default_job_gets_the_token_for_a_keyless_login(provider):
    model = keyless(provider, sourceImage="prebuilt")
    model.api.remove(CONFIG_MAP, model.manifests)
    model.tick()
    (job,) = model.api.all(JOB)
    assert all_containers(job)[0]["volumeMounts"][-1]["mountPath"] == "/var/run/cloud"
    assert (
        job["spec"]["template"]["spec"]["volumes"][-1]["projected"]["sources"][0]["serviceAccountToken"][
            "path"
        ]
        == "token"
    )


@pytest.mark.parametrize("job_writes_id", [False, True])
def test_a_push_of_the_source_replaces_our_image(registry, job_writes_id):
    model = following(registry)
    if job_writes_id:
        use_operators_jobs(model)
    ids = []
    for version in ("one", "two"):
        pinned = registry.push("podvm:stable", version.encode())
        model.tick()
        assert environment(model.running()[0]["spec"]["containers"][0])["PODVM_IMAGE_URI"] == f"oci::{pinned}"
        if job_writes_id:
            finish(model, **{KEY: version})
        else:
            model.succeed()
        model.tick()
        assert not model.running()
        ids.append(model.values[KEY])
    assert model.state.image_ids == ids and ids[0] != ids[1]
    assert RECONCILER.concerns(model.settings, Push(registry.host, "podvm", "stable"))
    assert not RECONCILER.concerns(model.settings, Push(registry.host, "podvm", "other"))


def test_a_push_does_not_replace_the_users_own_image(registry):
    model = following(registry)
    registry.push("podvm:stable", b"one")
    model.settle()
    model.set(**{KEY: "theirs"})
    registry.push("podvm:stable", b"two")
    model.settle()
    assert (model.builds, model.values[KEY]) == (1, "theirs")


def test_a_registry_that_fails_neither_stops_the_first_build_nor_starts_another(registry):
    model = following(registry)
    assert "SourceUnchecked" in model.settle()
    registry.push("podvm:stable", b"one")
    assert model.settle() == {}
    registry.intercept = lambda request: (500, {}, b"")
    assert "SourceUnchecked" in model.settle()
    assert model.builds == 1
