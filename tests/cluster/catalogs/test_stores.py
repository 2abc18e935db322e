import os
import uuid
from unittest import mock

import pytest

from glowplug.clouds.aws import sdk
from glowplug.clouds.stores import PART_BYTES, Missing, StoreRefused, StoreUnavailable, check_url, open_store
from glowplug.deadline import Deadline
from tests.support.buckets import cloud_storage
from tests.support.queues import moto

LARGE = os.urandom(1 << 16) * 129  # One part and a bit.


@pytest.fixture(scope="module")
def s3():
    with moto() as environ, mock.patch.dict("os.environ", environ):
        sdk.forget()
        sdk.client("s3").create_bucket(Bucket="bucket")
        yield
    sdk.forget()


@pytest.fixture
def gs():
    with cloud_storage() as bucket:
        yield bucket


@pytest.fixture(params=["file", "gs", "s3"])
def url(request, tmp_path):
    if request.param == "file":
        return f"file://{tmp_path}/store"
    request.getfixturevalue(request.param)
    return f"{request.param}://bucket/{uuid.uuid4().hex}"


def test_a_store_keeps_lists_and_clears_its_own_folder(url):
    store, neighbour = open_store(f"{url}/a", Deadline()), open_store(f"{url}/ab", Deadline())
    contents = {"empty": b"", "x/ü ?#%+&.json": b"{}", "x/y/large": LARGE, "z": b"z"}
    neighbour.write("kept", [b"1"])
    for key, content in contents.items():
        store.write(key, [content[:1], content[1:]])

    assert store.sizes() == {key: len(content) for key, content in contents.items()}
    assert all(b"".join(store.read(key)) == content for key, content in contents.items())
    store.delete(["x/y/large", "never-there"])
    with pytest.raises(Missing):
        list(store.read("x/y/large"))
    store.write("x/y", [b"a file where a directory was"])
    store.clear()
    store.clear()
    assert (store.sizes(), neighbour.sizes()) == ({}, {"kept": 1})


def test_a_write_that_breaks_off_leaves_the_old_object(url):
    def chunks():
        yield LARGE
        raise KeyError

    store = open_store(url, Deadline())
    store.write("all.json", [b"old"])
    with pytest.raises(KeyError):
        store.write("all.json", chunks())
    assert store.sizes() == {"all.json": 3}
    assert not (
        url.startswith("s3") and sdk.client("s3").list_multipart_uploads(Bucket="bucket").get("Uploads")
    )


def test_a_refusal_is_not_absence(gs, s3, tmp_path):
    gs.statuses = [403]
    (tmp_path / "file").touch()
    for url in ("gs://bucket", "s3://no-such-bucket", f"file://{tmp_path}/file"):
        with pytest.raises(StoreRefused, match="could not list"):
            open_store(url, Deadline()).sizes()


def test_a_bucket_that_is_gone_has_nothing_to_clear(gs, s3):
    gs.statuses = [404, 403]
    open_store("s3://no-such-bucket/a", Deadline()).clear()
    open_store("gs://bucket/a", Deadline()).clear()
    with pytest.raises(StoreRefused, match="403"):
        open_store("gs://bucket/a", Deadline()).clear()


@pytest.mark.parametrize("size", [2 << 20, PART_BYTES, 2 * PART_BYTES])
def test_an_object_may_end_where_a_part_ends(url, size):
    content = (LARGE * 2)[:size]
    store = open_store(url, Deadline())
    store.write("a", [content, b""])
    assert b"".join(store.read("a")) == content


@pytest.mark.parametrize("page", [b"<html><p>Sign in</p></html>", b"<html><br>Sign in</html>", b""])
def test_a_page_from_a_proxy_is_not_an_empty_s3_listing(gs, s3, page):
    gs.statuses = [(200, {}, page)] * 3
    with mock.patch.dict("os.environ", AWS_ENDPOINT_URL_S3=gs.url):
        sdk.forget()
        store = open_store("s3://bucket/a", Deadline())
    sdk.forget()
    with pytest.raises(StoreUnavailable, match="could not list"):
        store.sizes()


@pytest.mark.parametrize(
    "url", ["/tmp/x", "file://x", "file:///", "gs://", "s3://B", "s3://bucket/../a", "http://a/b"]
)
def test_urls_that_name_no_folder(url):
    with pytest.raises(ValueError, match="is not gs://"):
        check_url(url)
