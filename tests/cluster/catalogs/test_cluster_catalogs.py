"""ClusterCatalog objects, and catalogd's HTTP API. Other tests' Glowplugs do not read this kind."""

import json

import pytest
import urllib3

from glowplug.events.triggers import Change
from tests.support.catalogs import catalog_crd, cluster_catalog, files, folder, package, served
from tests.support.hosts import serve

pytestmark = pytest.mark.xdist_group("cluster-catalogs")

CHANGED = Change("update", "olm.operatorframework.io", "clustercatalogs", name="shop")


@pytest.fixture
def admin(sandbox):
    with catalog_crd(sandbox.admin, "ClusterCatalog"):
        yield sandbox.admin


def status(admin):
    return admin.get("ClusterCatalog", "shop").get("status", {})


def conditions(admin):
    return [f"{each['type']}={each['status']} {each['reason']}" for each in status(admin)["conditions"]]


def request(url, method="GET", **headers):
    return urllib3.request(method, url, headers=headers, timeout=30, retries=False)


def objects_at(url):
    response = request(url)
    assert (response.status, response.headers["Content-Type"]) == (200, "application/jsonl")
    return [json.loads(line) for line in response.data.splitlines()]


def test_a_cluster_catalog_from_creation_to_turning_the_kind_off(glowplug, shop, admin):
    first = shop.push()
    settings = {"images": [], "publicUrl": "http://glowplug.test/"}
    shop.install(clusterCatalogs=True, **settings)
    admin.apply(cluster_catalog("shop", shop.ref, pollIntervalMinutes=10))
    glowplug.handle(CHANGED)
    assert conditions(admin) == ["Progressing=True Succeeded", "Serving=True Available"]
    assert status(admin)["urls"] == {"base": "http://glowplug.test/catalogs/shop"}
    assert status(admin)["resolvedSource"]["image"]["ref"] == shop.ref.replace(":latest", f"@{first}")

    shop.push({"configs/a.yaml": "schema: ["})
    with glowplug.writes() as written:
        glowplug.tick()
    assert written == []
    glowplug.advance(601)
    glowplug.tick()
    assert conditions(admin) == ["Progressing=False Blocked", "Serving=True Available"]
    assert status(admin)["resolvedSource"]["image"]["ref"].endswith(first)

    admin.patch("ClusterCatalog", "shop", {"spec": {"availabilityMode": "Unavailable"}})
    glowplug.handle(CHANGED)
    assert conditions(admin) == ["Progressing=True Succeeded", "Serving=False UserSpecifiedUnavailable"]
    assert (shop.keys, set(status(admin))) == (None, {"conditions"})

    shop.push(version="2.0.0")
    admin.patch("ClusterCatalog", "shop", {"spec": {"availabilityMode": "Available"}})
    glowplug.handle(CHANGED)
    assert served(shop.keys) == package("a", "2.0.0")
    glowplug.configure(shop.config(**settings))
    glowplug.tick()
    assert (shop.keys, status(admin)) == (None, {})


def test_one_that_catalogd_owns_is_unpacked_and_without_an_interval_not_polled(glowplug, shop, admin):
    first = shop.push()
    shop.install(clusterCatalogs=True, images=[], publicUrl="http://glowplug.test")
    body = cluster_catalog("shop", shop.ref)
    body["metadata"]["finalizers"] = ["olm.operatorframework.io/delete-server-cache"]
    admin.apply(body)
    try:
        glowplug.tick()
        second = shop.push(version="2.0.0")
        glowplug.advance(86400)
        glowplug.tick()
        assert shop.keys["digest"] == first
        glowplug.handle(shop.pushed())
        assert (shop.keys["digest"], status(admin)) == (second, {})
    finally:
        admin.patch("ClusterCatalog", "shop", {"metadata": {"finalizers": None}})


def test_serve_answers_as_catalogd_does(glowplug, shop):
    shop.push(files("a", "b"))
    shop.install(publicUrl="http://glowplug.test")
    glowplug.tick()
    with serve(glowplug.environ, "--interval=0") as server:
        api = f"{server}/catalogs/shop/api/v1"
        whole = request(f"{api}/all")
        assert whole.data == (folder(shop.keys) / "all.json").read_bytes()
        assert objects_at(f"{api}/metas?name=") == package("a") + package("b")
        assert objects_at(f"{api}/metas?package=b") == package("b")[1:]
        assert objects_at(f"{api}/metas?schema=olm.package&name=a&name=b") == package("a")[:1]
        for _ in range(5):  # More than may run at once, so each must have given up its turn.
            assert objects_at(f"{api}/metas?package=c") == []

        since = {"If-Modified-Since": whole.headers["Last-Modified"]}
        assert request(f"{api}/all", **since).status == 304
        assert request(f"{api}/all", "HEAD").status == 200
        assert request(f"{api}/all", "POST").status == 405
        assert request(f"{api}/metas?channel=stable").status == 400
        assert request(f"{api}/other").status == 404
        assert request(f"{server}/catalogs/absent/api/v1/all").status == 404
        (folder(shop.keys) / "all.json").unlink()
        assert request(f"{api}/all").status == 503


def test_without_a_public_url_the_routes_need_the_token(glowplug, shop):
    shop.push()
    shop.install()
    glowplug.tick()
    with serve({**glowplug.environ, "GLOWPLUG_WEBHOOK_TOKEN": "a-long-secret"}, "--interval=0") as server:
        metas = f"{server}/catalogs/shop/api/v1/metas"
        assert request(metas).status == 401
        assert objects_at(f"{metas}?token=a-long-secret") == package("a")
