import json

import pytest

from glowplug.capabilities.che.native.placement import BadPlacement, placements
from glowplug.cluster.selectors import Selector
from glowplug.reconcile.demand import Placement


def affinity(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return json.dumps({"nodeAffinity": required})


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


@pytest.mark.parametrize("empty", [{}, {"nodeSelector": "{}", "tolerations": "[]", "affinity": " null\n"}])
def test_nothing_means_every_untainted_node(empty):
    assert placements(empty) == [Placement(Selector.parse(""), tolerations=())]


def test_a_node_needs_the_selector_and_one_term_of_the_affinity():
    spec = {
        "nodeSelector": '{"node-role.kubernetes.io/worker": ""}',
        "affinity": affinity(expression("pool", "In", "a", "b"), expression("spot", "DoesNotExist")),
    }
    selectors = [placement.nodes for placement in placements(spec)]

    def chosen(**labels):
        return any(selector.matches(labels) for selector in selectors)

    worker = {"node-role.kubernetes.io/worker": ""}
    assert chosen(**worker, pool="b", spot="yes") and chosen(**worker, pool="c")
    assert not chosen(**worker, pool="c", spot="yes") and not chosen(pool="a")


def test_tolerations_are_passed_on():
    tolerations = [{"key": "che", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}]
    (placement,) = placements({"tolerations": json.dumps(tolerations)})
    assert placement.tolerations == tuple(tolerations)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"nodeSelector": "pool=che"}, "nodeSelector: Invalid JSON"),
        ({"nodeSelector": '{"pool": true}'}, "nodeSelector.pool"),
        ({"nodeSelector": '{"pool": "a,b"}'}, "not a label value"),
        ({"nodeSelector": '{"a b": "c"}'}, "not a label key"),
        ({"tolerations": '{"key": "che"}'}, "tolerations"),
        ({"tolerations": '[{"kee": "che"}]'}, "tolerations.0.kee"),
        ({"affinity": affinity(expression("cores", "Gt", "4"))}, "operator"),
        ({"affinity": affinity({"matchFields": []})}, "affinity.nodeAffinity"),
    ],
)
def test_what_cannot_be_followed_is_refused(spec, cause):
    with pytest.raises(BadPlacement, match=cause):
        placements(spec)
