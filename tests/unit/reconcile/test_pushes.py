import pytest

from glowplug.capabilities.catalogs.reconciler import RECONCILER
from glowplug.events.triggers import Push
from glowplug.reconcile.pushes import is_about
from glowplug.registry.reference import ImageRef

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("push", "wanted", "expected"),
    [
        (Push("example.com", "app", "v1"), "example.com/app:v1", True),
        (Push("example.com", "app", "v2"), "example.com/app:v1", False),
        (Push("example.org", "app", "v1"), "example.com/app:v1", False),
        (Push("", "app", "v1"), "example.com/app:v1", True),
        (Push("index.docker.io", "nginx", "latest"), "nginx", True),
        (Push("example.com", "app", "v1", DIGEST), f"example.com/app@{DIGEST}", True),
        (Push("example.com", "app", "v1"), f"example.com/app:v1@{DIGEST}", False),
        (Push("example.com", "app", "v7"), "example.com/app:v*", True),
        (Push("example.com", "app", f"sha256-{'a' * 64}.sig"), "example.com/app:*", False),
    ],
)
def test_which_references_a_push_is_about(push, wanted, expected):
    assert is_about(push, ImageRef.parse(wanted, patterns=True)) == expected


def test_a_push_without_a_host_reaches_a_catalog():
    images = [{"name": "shop", "ref": "example.com/catalog:v1"}]
    settings = RECONCILER.settings.model_validate({"store": "s3://store", "objects": False, "images": images})
    assert RECONCILER.concerns(settings, Push("", "catalog", "v1"))
