"""The clients for one cluster and its registries. They last as long as the process."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from msgspec import Struct

from glowplug.cluster.client import Cluster
from glowplug.cluster.connect import find_endpoint
from glowplug.cluster.informers import Informers
from glowplug.cluster.transport import USER_AGENT, Transport
from glowplug.config.common import Common
from glowplug.deadline import Deadline
from glowplug.reconcile.context import Context
from glowplug.registry.client import Connections, Registry

DEFAULT_NAMESPACE = "glowplug"


def namespace_of(environ: Mapping[str, str]) -> str:
    return environ.get("GLOWPLUG_NAMESPACE") or DEFAULT_NAMESPACE


class Connection(Struct, frozen=True):
    namespace: str
    transport: Transport
    registries: Connections
    clock: Callable[[], float]

    @staticmethod
    def connect(environ: Mapping[str, str], user_agent: str = USER_AGENT) -> "Connection":
        transport = Transport(find_endpoint(environ), user_agent)
        return Connection(namespace_of(environ), transport, Connections(environ), transport.clock.now)

    def cluster(self, deadline: Deadline) -> Cluster:
        return Cluster(self.transport, deadline)

    @contextmanager
    def open(self, deadline: Deadline) -> Iterator[Context]:
        """A context that knows no configuration yet. Its watches end with the block."""
        cluster = self.cluster(deadline)
        registry = Registry(self.registries, [], deadline)
        with Informers(cluster) as informers:
            yield Context(self.namespace, Common(), cluster, informers, registry, self.clock)
