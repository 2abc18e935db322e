from glowplug.cluster.kinds import CONFIG_MAP, POD
from glowplug.errors import GlowplugError
from glowplug.reconcile.demand import Demand, Policy


def pinned(teams):
    pins = [pod for pod in teams.api.all(POD) if "glowplug.dev/pin" in pod["metadata"]["labels"]]
    return [[each["image"] for each in pod["spec"]["containers"][1:]] for pod in pins]


def test_auto_pins_only_if_asked(teams):
    teams.node()
    teams.push("web:1")
    teams.deploy("web:1")
    teams.run()
    assert pinned(teams) == []
    teams.auto(pin=True)
    teams.run()
    assert pinned(teams) == [[teams.ref("web:1")]]


def test_another_capabilitys_demand_is_pinned(teams):
    teams.node()
    teams.push("editor:1")
    teams.demands = lambda: [Demand("che", (teams.ref("editor:1"),), policy=Policy(pin=True))]
    teams.run()
    assert pinned(teams) == [[teams.ref("editor:1")]]

    # The index is lost, and the Demands cannot be read.
    def fail():
        raise GlowplugError("no answer")

    teams.demands = fail
    del teams.api.objects[CONFIG_MAP, "glowplug-warm"]
    teams.run()
    assert pinned(teams) == [[teams.ref("editor:1")]]


def test_pins_that_never_held_do_not_pile_up(teams):
    teams.node()
    teams.auto([teams.rule("web:latest", pin=True)])
    for _ in range(3):
        teams.push("web:latest")
        teams.run()
    assert pinned(teams) == [[teams.ref("web:latest")]]
