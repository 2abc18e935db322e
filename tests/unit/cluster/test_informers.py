import gc
import weakref
from types import SimpleNamespace

from glowplug.cluster.informers import Informers
from glowplug.cluster.kinds import NODE
from glowplug.cluster.query import Query


class Parsed:
    def __init__(self, body):
        self.name = body["metadata"]["name"]


def test_the_caches_are_freed_when_the_invocation_ends():
    node = {"metadata": {"name": "web-1"}}
    cluster = SimpleNamespace(scan=lambda query, parse: ([parse(node)], "1"), watch=lambda *_: None)
    gc.disable()
    try:
        with Informers(cluster) as informers:
            cached = weakref.ref(informers.parsed(Query(NODE), Parsed)[0])
            assert cached().name == "web-1"
        assert cached() is None
    finally:
        gc.enable()
