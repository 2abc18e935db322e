"""A host keeps its spelling in the name that is pulled, and every spelling means the same registry."""

import pytest

from glowplug.events.triggers import Push
from glowplug.reconcile.demand import Exclusion
from glowplug.reconcile.pushes import is_about
from glowplug.registry.credentials import logins_for
from glowplug.registry.reference import ImageRef
from tests.support.registries import pull_secret


@pytest.mark.parametrize(
    ("written", "pulled", "registry"),
    [
        ("registry-1.docker.io/vendor/cache:7", "registry-1.docker.io/vendor/cache:7", "docker.io"),
        ("index.docker.io/vendor/cache:7", "docker.io/vendor/cache:7", "docker.io"),
        ("Shop.example.test/vendor/cache:7", "Shop.example.test/vendor/cache:7", "shop.example.test"),
        ("my_host.example/vendor/cache:7", "my_host.example/vendor/cache:7", "my_host.example"),
    ],
)
def test_the_spelling_stays_and_the_registry_is_the_same(written, pulled, registry):
    ref = ImageRef.parse(written)
    assert (str(ref), ref.registry) == (pulled, registry)
    assert is_about(Push(registry, "vendor/cache", "7"), ref)
    assert ref.is_under([f"{registry}/vendor"])
    assert Exclusion.parse(f"{registry}/vendor/cache").matches(ref)
    assert logins_for(ref, [pull_secret({written.partition("/")[0]: "user:password"})])
