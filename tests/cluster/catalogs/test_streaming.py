"""Catalogs from the configuration, streamed from the registry."""

import contextlib
import json
from unittest import mock

import pytest

from glowplug.admin.sync import dry_run
from glowplug.capabilities.catalogs.state import CLAIM_SECONDS
from glowplug.capabilities.catalogs.unpacking import from_registry
from glowplug.clouds.aws import sdk
from glowplug.cluster.client import Cluster
from glowplug.cluster.errors import Conflict
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.events.triggers import Tick
from glowplug.manager.dispatcher import Dispatcher
from glowplug.parallel import each
from glowplug.registry.transport import Transport
from tests.support.buckets import cloud_storage
from tests.support.catalogs import files, folder, folders, package, published, served
from tests.support.queues import moto
from tests.support.registries import pull_secret


def failures(outcomes):
    return {outcome.reason: outcome.message for outcome in outcomes if outcome.state == "failed"}


@pytest.fixture
def asked():
    """The method of each request to a registry."""
    methods, send = [], Transport.send

    def recording(self, request):
        methods.append(request.method)
        return send(self, request)

    with mock.patch.object(Transport, "send", recording):
        yield methods


def after_unpacking(then):
    """Runs `then` once, when the first unpack has filled its folder and is yet to switch."""
    unpack, todo = from_registry.unpack, [then]

    def slow(*args):
        result = unpack(*args)
        if todo:
            todo.pop()()
        return result

    return mock.patch.object(from_registry, "unpack", slow)


def test_a_catalogs_life(glowplug, shop, asked):
    first = shop.push(files("a", "b"))
    shop.install()
    assert "unpack " in str(dry_run(glowplug.connection, Deadline(60)).steps["catalogs"][0].actions[0])
    assert (shop.keys, glowplug.status()["ready"]) == (None, False)

    assert not failures(glowplug.tick())
    old = shop.keys
    assert [old[key] for key in ("phase", "digest", "packages", "bundles")] == ["Unpacked", first, "2", "2"]
    assert first.removeprefix("sha256:") in old["contentURL"]
    assert served(old) == package("a") + package("b")

    asked.clear()
    with glowplug.writes() as written:
        glowplug.tick()
        assert glowplug.status()["ready"]
    assert (asked, written) == (["HEAD"], [])

    second = shop.push(version="2.0.0")
    glowplug.handle(shop.pushed(first))  # An event only says where to look, and may be old.
    assert (shop.keys["digest"], served(shop.keys)) == (second, package("a", "2.0.0"))
    assert served(old) == package("a") + package("b")
    glowplug.advance(901)
    glowplug.tick()
    last = shop.keys
    assert folders(shop.store) == [folder(last)]

    glowplug.configure(shop.config(images=[]))
    glowplug.tick()
    assert (shop.keys, served(last)) == (None, package("a", "2.0.0"))
    glowplug.advance(901)
    glowplug.tick()
    assert folders(shop.store) == []
    assert not glowplug.admin.list("ConfigMap", glowplug.namespace, "glowplug.dev/capability=catalogs")


def test_a_webhook_requeues_the_unpacking(glowplug, shop):
    digest, queue = shop.push(), []
    shop.install()
    dispatcher = Dispatcher(glowplug.connection, queue.append)
    dispatcher.handle("push", [shop.pushed()])
    assert (len(queue), folders(shop.store)) == (1, [])
    dispatcher.handle("tick", queue)
    assert shop.keys["digest"] == digest


def test_a_webhook_leaves_the_store_check_to_the_next_tick(glowplug, shop):
    shop.push()
    shop.install(store="gs://bucket")
    with cloud_storage() as bucket:
        glowplug.tick()
        bucket.requests.clear()
        Dispatcher(glowplug.connection, [].append).handle("audit", [Tick()])
        assert bucket.requests == []
        glowplug.tick()
        assert bucket.requests


def test_the_commands(glowplug, shop):
    digest = shop.push(files("a", "b"))
    shop.install()
    glowplug.tick()

    row = glowplug.cli("catalog", "list").stdout.splitlines()[1]
    assert row.split() == ["shop", "Unpacked", "2", "2", digest[:19]]
    assert glowplug.cli("catalog", "get", "shop").stdout == (folder(shop.keys) / "all.json").read_text()
    one = glowplug.cli("catalog", "get", "shop", "--package", "b").stdout
    assert list(map(json.loads, one.splitlines())) == package("b")
    absent = glowplug.cli("catalog", "get", "shop", "--package", "c")
    assert (absent.returncode, absent.stderr) == (1, "Error: shop has no package 'c'\n")


def test_a_broken_push_keeps_the_old_catalog_and_is_tried_once(glowplug, shop, asked):
    good = shop.push()
    shop.install()
    glowplug.tick()
    shop.push({**files("a"), "configs/b/catalog.yaml": "schema: [\n"})

    assert "b/catalog.yaml, line 2" in failures(glowplug.tick())["InvalidCatalog"]
    keys = shop.keys
    assert (keys["phase"], keys["digest"], served(keys)) == ("Failing", good, package("a"))
    assert "b/catalog.yaml" in keys["message"]
    assert folders(shop.store) == [folder(keys)]
    asked.clear()
    glowplug.advance(86400)
    with glowplug.writes() as written:
        assert "InvalidCatalog" in failures(glowplug.tick())
    assert (asked, written) == (["HEAD"], [])

    shop.registry.tag(shop.repository, good, "latest")
    assert not failures(glowplug.tick())
    assert (shop.keys["phase"], folder(shop.keys)) == ("Unpacked", folder(keys))


def test_what_goes_missing_is_unpacked_again(glowplug, shop):
    shop.push()
    shop.install()
    glowplug.tick()
    for path in ("all.json", "files/a/catalog.json"):
        (folder(shop.keys) / path).unlink()
        glowplug.tick()
        assert (folder(shop.keys) / path).exists()
        if path != "all.json":  # Readers may still be using the old all.json, so its folder is retained.
            glowplug.advance(901)
            glowplug.tick()
        assert folders(shop.store) == [folder(shop.keys)]


def test_a_slow_unpack_never_replaces_a_newer_one(glowplug, shop):
    def overtake():
        assert shop.keys["phase"] == "Unpacking"
        assert "contentURL" not in shop.keys
        shop.push(version="2.0.0")
        glowplug.tick()
        overtaking.append(shop.keys)

    overtaking = []
    shop.push()
    shop.install()
    with after_unpacking(overtake):
        assert not failures(glowplug.tick())
    assert ([shop.keys], served(shop.keys)) == (overtaking, package("a", "2.0.0"))
    glowplug.advance(301)
    glowplug.tick()
    assert folders(shop.store) == [folder(shop.keys)]


@pytest.mark.parametrize("cut", [OutOfTime, SystemExit])
def test_an_unpack_that_is_cut_short_is_done_again(glowplug, shop, cut):
    shop.push()
    shop.install()
    with after_unpacking(mock.Mock(side_effect=cut)), contextlib.suppress(SystemExit):
        glowplug.tick()
    if cut is SystemExit:  # As after a kill, the claim stands until it expires.
        glowplug.tick()
        assert (shop.keys["phase"], len(folders(shop.store))) == ("Unpacking", 1)
        glowplug.advance(CLAIM_SECONDS)
        glowplug.tick()
        glowplug.advance(301)
    glowplug.tick()
    assert (shop.keys["phase"], folders(shop.store)) == ("Unpacked", [folder(shop.keys)])


def test_eight_invocations_unpack_once_though_every_reply_is_lost(glowplug, shop):
    replace = Cluster.replace

    def lossy(self, kind, body):
        answer = replace(self, kind, body)
        if body["metadata"]["name"] == "glowplug-catalog-shop":
            raise Conflict("the repeated write finds its own first one")
        return answer

    shop.push()
    shop.install(retain=0)
    glowplug.tick()
    digest = shop.push(version="2.0.0")
    unpacks = mock.patch.object(from_registry, "unpack", wraps=from_registry.unpack)
    with mock.patch.object(Cluster, "replace", lossy), unpacks as unpack:
        assert not any(each(lambda _: failures(glowplug.sync()), range(8)))
    assert (unpack.call_count, shop.keys["digest"], folders(shop.store)) == (1, digest, [folder(shop.keys)])


def test_a_private_registry_a_missing_secret_and_an_outage(sandbox, glowplug, shop):
    with sandbox.start_registry(password="secret") as shop.registry:
        digest = shop.push()
        shop.install({"pullSecret": "login"})
        assert "NoPullSecret" in failures(glowplug.tick())
        assert shop.keys["phase"] == "Failing"
        metadata = {"name": "login", "namespace": glowplug.namespace}
        secret = pull_secret({shop.registry.host: "user:secret"})
        glowplug.admin.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **secret})
        assert not failures(glowplug.tick())
    assert "RegistryUnreachable" in failures(glowplug.tick())
    assert (shop.keys["phase"], shop.keys["digest"]) == ("Unpacked", digest)


def test_bad_neighbours_stop_no_catalog(glowplug, shop):
    shop.push()
    entries = [{"name": name, "ref": shop.ref} for name in ("foreign", "shop")]
    shop.install(images=[*entries, {"name": "absent", "ref": f"{shop.ref}-not"}], objects=True)
    metadata = {"name": "glowplug-catalog-foreign", "namespace": glowplug.namespace}
    glowplug.admin.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "b"}})

    assert set(failures(glowplug.tick())) == {"ForeignObject", "ImageNotFound"}
    assert (shop.keys["phase"], published(glowplug, "foreign")) == ("Unpacked", {"a": "b"})
    with glowplug.writes() as written:
        glowplug.tick()
    assert written == []


def test_a_store_that_refuses_is_tried_again_later(glowplug, shop):
    shop.push()
    shop.install()
    with cloud_storage() as bucket:
        bucket.statuses = [403]
        glowplug.configure(shop.config(store="gs://bucket/prefix"))
        assert "403" in failures(glowplug.tick())["StoreRefused"]
        glowplug.advance(11)
        glowplug.tick()
        key = shop.keys["contentURL"].removeprefix("gs://bucket/")
        assert list(map(json.loads, bucket.objects[key].splitlines())) == package("a")

        bucket.statuses = [403]  # A listing that fails does not mean that the content is lost.
        assert "StoreRefused" in failures(glowplug.tick())
        assert shop.keys["contentURL"].endswith(key)


def test_a_new_store_and_then_teardown(glowplug, shop):
    shop.push()
    shop.install()
    glowplug.tick()
    with moto() as environ, mock.patch.dict("os.environ", environ):
        sdk.forget()
        sdk.client("s3").create_bucket(Bucket="moved")
        glowplug.configure(shop.config(store="s3://moved"))
        glowplug.tick()
        assert shop.keys["contentURL"].startswith("s3://moved/v1/shop.sha256-")
        assert sdk.client("s3").list_objects_v2(Bucket="moved")["KeyCount"] == 3

        glowplug.install({"warm": []})
        assert not failures(glowplug.sync())
        assert sdk.client("s3").list_objects_v2(Bucket="moved")["KeyCount"] == 0
    sdk.forget()
    assert (shop.keys, folders(shop.store)) == (None, [])


def retired(glowplug):
    record = glowplug.admin.get("ConfigMap", "glowplug-catalog-shop", glowplug.namespace)
    return [each["folder"] for each in json.loads(record["data"]["state.json"]).get("retired", ())]


def test_tries_at_a_wrong_store_leave_nothing_to_clear(glowplug, shop):
    shop.push()
    shop.install(store="gs://typo")
    with cloud_storage() as bucket:
        bucket.refused = {"GET", "POST", "DELETE"}
        for _ in range(2):
            assert set(failures(glowplug.tick())) == {"StoreRefused"}
            glowplug.advance(901)
        assert retired(glowplug) == []
        glowplug.configure(shop.config())
        assert not failures(glowplug.tick())


def test_failed_tries_stop_filling_a_store_that_cannot_be_cleared(glowplug, shop, monkeypatch):
    monkeypatch.setattr("glowplug.capabilities.catalogs.actions._MAX_UNDELETED_FOLDERS", 2)
    shop.push()
    shop.install(store="gs://bucket")
    with cloud_storage() as bucket:
        bucket.refused = {"DELETE"}
        for _ in range(4):
            with after_unpacking(mock.Mock(side_effect=GlowplugError("the download broke off"))):
                glowplug.sync()
            glowplug.advance(901)
        assert len(retired(glowplug)) == 2
        bucket.refused = set()
        assert not failures(glowplug.sync())
        assert (shop.keys["phase"], retired(glowplug), len(bucket.objects)) == ("Unpacked", [], 3)


@pytest.mark.parametrize("end", ["superseded", "removed", "uninstalled"])
def test_a_store_that_refuses_holds_up_no_other_and_can_be_forgotten(glowplug, shop, end):
    def cleaned():
        if end == "uninstalled":
            ran = glowplug.cli("uninstall", "--yes", STORAGE_EMULATOR_HOST=bucket.url, **admin)
            return ran.stdout + ran.stderr if ran.returncode else ""
        glowplug.sync()
        glowplug.advance(901)
        return " ".join(f"{o.message} {o.fix}" for o in glowplug.sync() if o.state == "failed")

    admin = {"KUBECONFIG": str(glowplug.sandbox.kubeconfig)}
    shop.push()
    shop.install(store="gs://bucket/old")
    with cloud_storage() as bucket:
        glowplug.tick()
        left = shop.keys["contentURL"].removesuffix("/all.json")
        bucket.refused = {"GET", "DELETE"}
        glowplug.configure(shop.config())
        glowplug.tick()
        shop.push(version="2.0.0")
        glowplug.tick()
        if end == "removed":
            glowplug.configure(shop.config(images=[]))

        said = " ".join(cleaned().split())
        assert folders(shop.store) == ([folder(shop.keys)] if end == "superseded" else [])
        assert left in said
        assert "glowplug catalog forget gs://bucket/old" in said
        assert glowplug.cli("catalog", "forget", "gs://bucket/ol", **admin).returncode == 1
        assert glowplug.cli("catalog", "forget", "gs://bucket/old/", **admin).stdout == f"{left}\n"
        assert (cleaned(), len(bucket.objects)) == ("", 3)
