"""Catalog objects. They belong to the whole cluster, so every Glowplug in it would act on them."""

import pytest

from glowplug.events.triggers import Change
from tests.support.catalogs import GROUP, catalog, catalog_crd, folder, folders, package, published, served
from tests.support.registries import pull_secret
from tests.support.waiting import eventually

pytestmark = pytest.mark.exclusive

CHANGED = Change("update", GROUP, "catalogs", name="shop")


@pytest.fixture(autouse=True)
def crd(sandbox):
    with catalog_crd(sandbox.admin):
        yield


def status(glowplug, name="shop"):
    found = glowplug.admin.get("Catalog", name).get("status", {})
    [condition] = found.get("conditions", [{}])
    summary = found.get("phase"), condition.get("status"), condition.get("reason")
    return summary, found.get("resolvedSource"), condition.get("message")


def test_a_catalog_object_from_creation_to_deletion(glowplug, shop):
    admin, digest = glowplug.admin, shop.push()
    long_name = ".".join(["x" * 60] * 4)
    shop.install(objects=True, images=[{"name": "taken", "ref": shop.ref}], retain=0)
    for body in (
        catalog("shop", shop.ref),
        catalog("bare"),
        catalog("taken", shop.ref),
        catalog(long_name, shop.ref),
    ):
        admin.apply(body)

    glowplug.handle(CHANGED)
    resolved = {"type": "image", "image": {"ref": shop.ref.replace(":latest", f"@{digest}")}}
    assert status(glowplug)[:2] == (("Unpacked", "True", "UnpackSuccessful"), resolved)
    assert status(glowplug, long_name)[1] == resolved
    assert status(glowplug, "bare") == (("Failing", "False", "UnpackFailed"), None, "the source has no image")
    assert "has an entry 'taken' too" in status(glowplug, "taken")[2]
    with glowplug.writes() as written:
        glowplug.tick()
    assert written == []

    admin.apply(catalog("shop", f"{shop.ref}-not"))
    glowplug.handle(CHANGED)
    assert status(glowplug)[:2] == (("Failing", "False", "UnpackFailed"), None)
    assert served(shop.keys) == package("a")

    for name in ("bare", "taken", long_name):
        admin.delete("Catalog", name)
    admin.apply(catalog("shop", shop.ref))
    glowplug.tick()
    assert folders(shop.store) == [folder(shop.keys), folder(published(glowplug, "taken"))]

    for binding in admin.list("ClusterRoleBinding"):
        if glowplug.namespace in binding["metadata"]["name"]:
            admin.delete("ClusterRoleBinding", binding["metadata"]["name"])
    eventually(lambda: "Forbidden" in [outcome.reason for outcome in glowplug.tick()])
    assert served(shop.keys) == package("a")  # A Catalog that cannot be read has not been deleted.

    shop.install(objects=True)
    glowplug.configure({"warm": []})
    glowplug.sync()
    assert (status(glowplug)[0][0], shop.keys, folders(shop.store)) == (None, None, [])


@pytest.mark.parametrize(
    ("finalizers", "settings", "reason"),
    [
        ([f"{GROUP}/delete-server-cache"], {}, "ServedByCatalogd"),
        ([], {"store": None, "images": []}, "NoStore"),
    ],
)
def test_a_catalog_that_another_controller_may_serve_is_left_alone(
    glowplug, shop, finalizers, settings, reason
):
    admin, _ = glowplug.admin, shop.push()
    shop.install(objects=True, **settings)
    bodies = {"shop": catalog("shop", shop.ref), "other": catalog("other", shop.ref), "bare": catalog("bare")}
    try:
        for body in bodies.values():
            body["metadata"]["finalizers"] = finalizers
            admin.apply(body)
        failed = {(o.subject, o.reason) for o in glowplug.tick() if o.state == "failed"}
        assert failed == {(f"catalog/{name}", reason) for name in bodies}
        assert not any("status" in admin.get("Catalog", name) for name in bodies)
        assert published(glowplug, "other") is None
    finally:
        for name in bodies:
            admin.patch("Catalog", name, {"metadata": {"finalizers": None}})

    shop.install(objects=True)
    glowplug.tick()
    assert status(glowplug, "other")[0][0] == "Unpacked"


def test_catalogs_lose_their_status_when_objects_are_turned_off(glowplug, shop):
    admin, _ = glowplug.admin, shop.push()
    shop.install(objects=True, images=[])
    names = ("shop", "other", "returned")  # An entry takes the place of the first.
    for name in names:
        admin.apply(catalog(name, shop.ref))
    glowplug.sync()
    admin.patch("Catalog", "returned", {"metadata": {"finalizers": [f"{GROUP}/delete-server-cache"]}})
    try:
        glowplug.configure(shop.config(objects=False, retain=0))
        glowplug.sync()
        assert [status(glowplug, name)[0][0] for name in names] == [None, None, "Unpacked"]
        assert folders(shop.store) == [folder(shop.keys)]
    finally:
        admin.patch("Catalog", "returned", {"metadata": {"finalizers": None}})


@pytest.mark.real_nodes
def test_a_catalogs_job_pulls_with_its_secret(sandbox, glowplug, shop):
    with sandbox.start_registry(password="secret") as shop.registry:
        digest = shop.push()
        shop.install(objects=True, images=[], unpack="job")
        metadata = {"name": "login", "namespace": glowplug.namespace}
        secret = pull_secret({shop.registry.host: "user:secret"})
        glowplug.admin.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **secret})
        uid = glowplug.admin.apply(catalog("shop", shop.ref, pullSecret="login"))["metadata"]["uid"]

        glowplug.tick()
        [job] = shop.jobs()
        assert [owner["uid"] for owner in job["metadata"]["ownerReferences"]] == [uid]
        assert [job["metadata"]["labels"][f"{GROUP}/owner-{key}"] for key in ("kind", "name")] == [
            "Catalog",
            "shop",
        ]
        assert status(glowplug)[0] == ("Pending", "False", "UnpackPending")
        glowplug.sync()
    assert status(glowplug)[1]["image"]["ref"] == shop.ref.replace(":latest", f"@{digest}")
    assert (served(shop.keys), shop.jobs()) == (package("a"), [])
