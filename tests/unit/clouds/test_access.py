import time

import pytest

from glowplug.clouds import queues
from glowplug.clouds.access import decode_ca
from glowplug.clouds.google import gke, identity
from glowplug.errors import GlowplugError, Unavailable
from tests.support.google import google_cloud
from tests.support.payloads import encoded

PEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


def test_a_gke_dns_endpoint_trusts_the_public_roots_and_an_address_the_clusters_ca():
    environ = {"GLOWPLUG_CLUSTER_CA": encoded(PEM)}
    by_name = gke.access(environ | {"GLOWPLUG_GKE_ENDPOINT": "gke-1.europe-west1.gke.goog"})
    assert (by_name.server, by_name.ca_pem) == ("https://gke-1.europe-west1.gke.goog", "")
    assert gke.access(environ | {"GLOWPLUG_GKE_ENDPOINT": "192.0.2.1"}).ca_pem == PEM
    with pytest.raises(GlowplugError, match="needs the cluster's CA"):
        gke.access({"GLOWPLUG_GKE_ENDPOINT": "192.0.2.1"})


def test_a_ca_is_pem_with_or_without_base64():
    assert decode_ca(PEM) == decode_ca(encoded(PEM)) == PEM
    with pytest.raises(GlowplugError, match="GLOWPLUG_CLUSTER_CA"):
        decode_ca("/etc/ca.crt")


def test_a_google_token_is_kept_renewed_early_and_never_used_expired(monkeypatch):
    start = time.time()

    def token_after(seconds):
        monkeypatch.setattr(time, "time", lambda: start + seconds)
        return identity.access_token()

    with google_cloud() as metadata:
        first, metadata.token = token_after(0), "second"
        assert "userinfo.email" in metadata.requests[0]
        assert (token_after(2000), token_after(3000)) == (first, "second")
        metadata.status = 503
        assert token_after(6000) == "second"
        with pytest.raises(Unavailable):
            token_after(7000)


@pytest.mark.parametrize("name", ["work", "projects/p/subscriptions/s", "arn:aws:sqs:eu-west-1:1:work"])
def test_a_queue_in_another_form_is_refused_with_the_right_ones(name):
    with pytest.raises(GlowplugError, match="projects/P/topics/T"):
        queues.publisher(name)
