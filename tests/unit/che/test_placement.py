import json

import pytest

from glowplug.capabilities.che.native.placement import BadPlacement, placement
from glowplug.cluster.scheduling import NodeFilter
from glowplug.reconcile.demand import Placement


def affinity(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return json.dumps({"nodeAffinity": required})


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


@pytest.mark.parametrize("empty", [{}, {"nodeSelector": "{}", "tolerations": "[]", "affinity": " null\n"}])
def test_nothing_means_every_untainted_node(empty):
    assert placement(empty) == Placement(pod=NodeFilter())


def test_a_node_needs_the_selector_and_one_term_of_the_affinity():
    spec = {
        "nodeSelector": '{"node-role.kubernetes.io/worker": ""}',
        "affinity": affinity(expression("pool", "In", "a", "b"), expression("spot", "DoesNotExist")),
    }

    def chosen(**labels):
        return placement(spec).pod.selects("node", labels)

    worker = {"node-role.kubernetes.io/worker": ""}
    assert chosen(**worker, pool="b", spot="yes") and chosen(**worker, pool="c")
    assert not chosen(**worker, pool="c", spot="yes") and not chosen(pool="a")


def test_tolerations_are_passed_on():
    tolerations = [{"key": "che", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}]
    pod = placement({"tolerations": json.dumps(tolerations)}).pod
    assert pod.tolerates([{"key": "che", "effect": "NoExecute"}])
    assert not pod.tolerates([{"key": "che", "effect": "NoSchedule"}])


def test_every_operator_and_field_of_the_scheduler_is_followed():
    by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["small"]}]}
    pod = placement({"affinity": affinity(expression("cores", "Gt", "4"), by_name)}).pod
    assert pod.selects("large", {"cores": "16"}) and pod.selects("small", {"cores": "2"})
    assert not pod.selects("medium", {"cores": "4"})


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"nodeSelector": "pool=che"}, "nodeSelector: Invalid JSON"),
        ({"nodeSelector": '{"pool": true}'}, "nodeSelector.pool"),
        ({"nodeSelector": '{"pool": "a,b"}'}, "not a label value"),
        ({"nodeSelector": '{"a b": "c"}'}, "not a label key"),
        ({"tolerations": '{"key": "che"}'}, "tolerations"),
        ({"tolerations": '[{"kee": "che"}]'}, "tolerations.0.kee"),
        ({"affinity": affinity(expression("cores", "Gt", "many"))}, "wrong values"),
        ({"affinity": affinity({"matchFields": []})}, "is empty"),
    ],
)
def test_what_cannot_be_followed_is_refused(spec, cause):
    with pytest.raises(BadPlacement, match=cause):
        placement(spec)
