"""Other tests' pods start in the same cluster, so these tests look only at their own images."""

import pytest

from tests.support.shop import Shop
from tests.support.slow_registry import slowed
from tests.support.warm import unique

BYTES_PER_SECOND = 1_000_000


@pytest.fixture
def shop(sandbox):
    """Its registry takes a second for each megabyte."""
    with slowed(sandbox.registry, BYTES_PER_SECOND) as registry:
        shop = Shop(sandbox, registry.host, unique("shop"))
        yield shop
        sandbox.admin.delete("Namespace", shop.name)
