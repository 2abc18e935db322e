"""The last act of a seed: the registry is down for whole ticks, while a tag moves and a node joins."""

from tests.chaos import registry
from tests.chaos.instances import OUTAGE
from tests.chaos.warm import GATE_SECONDS, ON_TIME

NOT_ABSENCE = "an outage erases nothing"
TRULY_READY = "Ready is true"


def play(run):
    """`run` has converged."""
    scene = run.scene
    scene.registry.outage = registry.OUTAGES[scene.seed % len(registry.OUTAGES)]
    scene.note(f"OUTAGE {scene.registry.outage}")
    with run.instance(OUTAGE) as instance:
        _tags_move_unseen(run, instance)
        _node_joins_and_records_are_lost(run, instance)


def _tags_move_unseen(run, instance):
    scene = run.scene
    before = _what_glowplug_knows(run, instance)
    run.warm.tag_moves()
    run.catalogs.push("shop")
    for _ in range(2):
        run.tick(instance)

    after = _what_glowplug_knows(run, instance)
    if after != before:
        scene.violate(NOT_ABSENCE, f"{before} became {after}")
    capabilities = instance.status()["capabilities"]
    if capabilities["catalogs"]["ready"]:
        scene.violate(TRULY_READY, "catalogs is ready, though its tag moved during an outage")
    # Only the nodes may be able to reach a registry, so `warm` may be ready if it says what is unchecked.
    unchecked = [
        each["subject"] for each in capabilities["warm"]["outcomes"] if each["reason"] == "Unchecked"
    ]
    if capabilities["warm"]["ready"] and run.warm.app.ref() not in unchecked:
        scene.violate(TRULY_READY, "warm is plainly ready, though its tag moved during an outage")


def _node_joins_and_records_are_lost(run, instance):
    """The node can pull nothing, so only the timeout may open its gate."""
    node = run.warm.add_stuck_node()
    for is_overdue in (False, True):
        for name in run.records.names("glowplug.dev/capability in (warm,core),glowplug.dev/record"):
            run.records.damage(name)
        if is_overdue:
            run.scene.clock.advance(GATE_SECONDS)
        run.tick(instance)
        if run.warm.is_gated(node) == is_overdue:
            state = "shut after" if is_overdue else "open before"
            run.scene.violate(ON_TIME, f"the gate of {node} is {state} its timeout")


def _what_glowplug_knows(run, instance):
    capabilities = instance.status()["capabilities"]
    items = capabilities["warm"]["items"] + capabilities["catalogs"]["items"]
    return {
        "digests": {item["name"]: item["facts"].get("digest") for item in items},
        "warm nodes": {item["name"]: item["ready"] for item in capabilities["warm"]["items"]},
        "labelled nodes": run.warm.labelled_nodes(),
    }
