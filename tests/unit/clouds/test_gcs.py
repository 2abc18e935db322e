"""What is particular to Cloud Storage. What all stores have in common is in tests/cluster/catalogs."""

import gc
import json
import subprocess
import sys
from unittest import mock

import pytest

from glowplug.clouds.google import gcs, identity
from glowplug.clouds.stores import PART_BYTES, Missing, StoreUnavailable, open_store
from glowplug.deadline import Deadline
from glowplug.errors import OutOfTime
from tests.support.buckets import PROXY_404, cloud_storage
from tests.support.google import google_cloud


@pytest.fixture
def bucket(monkeypatch):
    monkeypatch.setattr("google.auth.default", mock.Mock(side_effect=AssertionError("default credentials")))
    monkeypatch.setattr(gcs, "_RETRY", gcs._RETRY.with_delay(initial=0.001, maximum=0.01))
    with cloud_storage() as server:
        yield server


@pytest.fixture
def store(bucket):
    return open_store("gs://bucket/folder", Deadline())


def test_a_small_object_takes_one_request_each_way(bucket, store):
    store.write("a", [b"1", b"2"])
    assert list(store.read("a")) == [b"12"]
    assert [method for method, _ in bucket.requests] == ["POST", "GET"]


def test_a_large_object_is_sent_in_parts_of_8_mib(bucket, store):
    store.write("a", [bytes(1 << 20)] * 17)
    parts = [int(headers["Content-Length"]) for method, headers in bucket.requests if method == "PUT"]
    assert parts == [8 << 20, 8 << 20, 1 << 20]


def test_a_failure_is_tried_again_for_a_while(bucket, store, monkeypatch):
    bucket.statuses = [503, 429]
    store.write("a", [b"a"])
    assert bucket.objects == {"folder/a": b"a"}

    monkeypatch.setattr(gcs, "_RETRY", gcs._RETRY.with_timeout(0.05))
    bucket.statuses = [503] * 1000
    with pytest.raises(StoreUnavailable, match="503"):
        store.sizes()
    with pytest.raises(StoreUnavailable, match="503"):
        store.write("b", [bytes(PART_BYTES)])


def test_an_upload_that_cannot_be_cancelled_is_never_completed(bucket, store):
    def chunks():
        yield bytes(PART_BYTES + 1)
        raise KeyError

    failing_cancel = mock.patch("requests.Session.delete", side_effect=OutOfTime)
    with failing_cancel, pytest.raises(KeyError):
        store.write("a", chunks())
    gc.collect()
    assert bucket.objects == {}


def test_the_deadline_ends_a_request_that_gets_no_answer(bucket):
    bucket.delay = 5
    with pytest.raises(OutOfTime):
        open_store("gs://bucket", Deadline(0.1)).sizes()


@pytest.mark.parametrize(
    "call",
    [
        lambda store: store.sizes(),
        lambda store: store.clear(),
        lambda store: store.delete(["a"]),
        lambda store: list(store.read("a")),
    ],
)
def test_a_404_from_a_proxy_is_not_absence(bucket, store, call):
    bucket.statuses = [PROXY_404] * 2
    with pytest.raises(StoreUnavailable, match="404"):
        call(store)


def test_an_object_is_missing_only_if_its_metadata_is_missing_too(bucket, store):
    store.write("a", [b"a"])
    bucket.statuses = [PROXY_404]
    with pytest.raises(StoreUnavailable):
        list(store.read("a"))
    with pytest.raises(Missing):
        list(store.read("b"))


def test_a_page_from_a_proxy_is_not_an_empty_listing(bucket, store):
    bucket.statuses = [(200, {}, b"<html>Sign in</html>")]
    with pytest.raises(StoreUnavailable):
        store.sizes()


def test_requests_carry_our_token_unless_they_go_to_an_emulator(bucket, store, monkeypatch):
    with google_cloud() as metadata:
        store.sizes()
        monkeypatch.delenv("STORAGE_EMULATOR_HOST")
        monkeypatch.setenv("API_ENDPOINT_OVERRIDE", bucket.url)
        open_store("gs://bucket", Deadline()).sizes()
    tokens = [headers["Authorization"] for _, headers in bucket.requests]
    assert tokens == [None, f"Bearer {metadata.token}"]


def test_the_proxy_and_its_login_come_from_the_environment(bucket, monkeypatch):
    # Loopback addresses are never proxied, so that rule is off here. The stand-in plays the proxy.
    monkeypatch.setattr("glowplug.net.is_loopback", lambda hostname: False)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", "localhost:1")
    monkeypatch.setenv("HTTP_PROXY", bucket.url.replace("://", "://user:pass@"))
    monkeypatch.setenv("NO_PROXY", "other.test")
    assert open_store("gs://bucket", Deadline()).sizes() == {}
    [(_, headers)] = bucket.requests
    assert (headers["Host"], headers["Proxy-Authorization"]) == ("localhost:1", "Basic dXNlcjpwYXNz")


def test_a_credentials_file_is_exchanged_for_a_token(tmp_path, monkeypatch):
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    from tests.support.google import ACCOUNT, signing_key

    with cloud_storage() as token_server:
        token_server.statuses = [(200, {}, b'{"access_token": "from-file", "expires_in": 3600}')]
        key = signing_key().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        account = {
            "type": "service_account",
            "project_id": "example-project",
            "client_email": ACCOUNT,
            "private_key": key.decode(),
            "token_uri": f"{token_server.url}/token",
        }
        (tmp_path / "key.json").write_text(json.dumps(account))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
        identity.forget()
        try:
            assert identity.access_token() == "from-file"
        finally:
            identity.forget()


def test_only_a_gs_store_loads_the_library(tmp_path):
    program = (
        "import sys\n"
        "from glowplug.capabilities.catalogs import reconciler\n"
        "from glowplug.clouds.stores import open_store\n"
        f"open_store('file://{tmp_path}', None)\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"google.cloud.storage", "requests"} & set(loaded)
