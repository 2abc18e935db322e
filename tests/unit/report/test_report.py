"""What `glowplug report` makes of the evidence."""

from html.parser import HTMLParser

import pytest

from glowplug.admin.report.build import build
from glowplug.admin.report.evidence import Evidence
from glowplug.admin.report.page import page
from glowplug.cli.report import _lines
from glowplug.cluster.errors import Forbidden
from glowplug.cluster.kinds import CRON_JOB, EVENT, NODE, POD, REPLICA_SET
from glowplug.cluster.units import show_time
from glowplug.errors import GlowplugError
from tests.support.pulled import event, present, pulled, repeated
from tests.support.workloads import pod_spec, workload

HOUR = 3600


def pick(report, *keys):
    return tuple(report[key] for key in keys)


def test_an_empty_cluster_has_a_report(cluster):
    assert pick(cluster.json(), "starts", "coldStarts", "secondsWaited", "images") == (0, 0, 0, [])
    assert "No container started" in page(cluster.report(), "here")


def test_the_figures_and_the_worst_of_each(cluster):
    cluster.add_node("gpu-1", pool="gpu")
    for number in range(1, 21):
        cluster.record(event(pulled("small:1", number, size=10), cluster.now - 5, node=f"gone-{number}"))
    cluster.record(event(pulled("large:1", 300), cluster.now - 9, "train-7d9c6b5f4-x7k2p", "gpu-1"))
    cluster.record(event(present("large:1"), cluster.now - 5, node="gpu-1"))
    report = cluster.json()
    assert pick(report, "starts", "coldStarts", "secondsWaited") == (22, 21, 510)
    assert pick(report, "medianSeconds", "p95Seconds", "source") == (11, 20, "events")
    assert [pick(each, "image", "secondsWaited") for each in report["images"]] == [
        ("large:1", 300),
        ("small:1", 210),
    ]
    assert report["workloads"][0] == {"workload": "shop/train", "secondsWaited": 300, "coldStarts": 1}
    assert [each["nodePool"] for each in report["nodePools"]] == ["gpu", "(unknown)"]


def test_the_period_is_what_was_asked_and_can_be_seen(cluster):
    for age in (3 * HOUR, 1800, 60):
        cluster.record(event(present("a:1"), cluster.now - age))
    assert pick(cluster.json(600), "starts", "from", "notes") == (1, show_time(cluster.now - 600), [])
    assert pick(cluster.json(), "starts", "from") == (3, show_time(cluster.now - 3 * HOUR))
    assert "expired" in cluster.json()["notes"][0]


def test_a_long_crash_loop_counts_only_for_the_period(cluster):
    cluster.record(repeated(event(pulled("a:1", 20), cluster.now - 100 * HOUR), 1201, cluster.now))
    assert pick(cluster.json(), "starts", "restarts", "coldStarts") == (13, 13, 0)


def test_the_waiting_is_split_by_what_could_have_been_done(cluster):
    now = cluster.now
    cluster.add_node()
    cluster.add_node("new", age=200)
    cluster.add(REPLICA_SET, workload("ReplicaSet", "shop", "web-1", pod_spec("web:v1.0")), age=86400)
    cluster.add(CRON_JOB, workload("CronJob", "shop", "nightly", pod_spec("nightly")), age=86400)
    cluster.add_pod("pending", "web:v1.0", age=300)
    cluster.record(
        event(pulled("web:v1.1", 10), now),
        event(pulled("nightly", 20), now),
        event(pulled("web:v1.1-debug", 100), now),
        event(pulled("web:v1.0", 40), now, "pending", "new"),
        event(pulled("nightly", 15), now - 170, node="new"),
        event(pulled("web:v1.1", 12), now - 1, node="new"),
    )
    estimate = cluster.json()["estimate"]
    assert pick(estimate, "secondsAutoWouldSave", "secondsForNewImages", "secondsForNewNodes") == (
        42,
        100,
        55,
    )


def test_a_node_that_was_replaced_is_not_taken_for_new(cluster):
    cluster.add_node(age=10)
    cluster.record(
        event(present("web:v1"), cluster.now - 900), event(pulled("web:v2", 20), cluster.now - 300)
    )
    assert cluster.json()["estimate"]["secondsAutoWouldSave"] == 20


def test_without_the_nodes_none_is_taken_for_new(cluster):
    cluster.add(REPLICA_SET, workload("ReplicaSet", "shop", "web-1", pod_spec("web:v1")), age=86400)
    cluster.record(event(pulled("web:v2", 20), cluster.now))
    assert cluster.json()["estimate"]["secondsAutoWouldSave"] == 20


def test_a_restart_after_a_cold_start_has_an_event_of_its_own(cluster):
    cluster.record(event(pulled("a:1", 20), cluster.now - 9, "a"), event(present("a:1"), cluster.now, "a"))
    assert pick(cluster.json(), "starts", "restarts") == (2, 1)


def test_a_quiet_beginning_of_a_watch_is_in_the_period(cluster):
    began = cluster.now - 8 * HOUR
    assert build(Evidence(cluster.now, watched_since=began), began, "glowplug").period.start == began


def test_a_pod_that_picks_one_node_of_a_pool_costs_nothing_on_the_others(cluster):
    for name in ("a", "b", "c"):
        cluster.add_node(name, images={"example.com/db:1": 100} if name == "a" else {})
        cluster.api.get(NODE, "", name)["metadata"]["labels"] |= {
            "kubernetes.io/hostname": name,
            "disk": name,
        }
    cluster.add_pod("one", "example.com/db:1", 60, nodeSelector={"disk": "a"})
    cluster.add_pod("two", "example.com/db:1", 60, nodeSelector={"kubernetes.io/hostname": "a"})
    assert cluster.json()["estimate"]["bytesAutoWouldPull"] == 0


def test_the_cost_is_each_image_on_each_node_that_could_run_it_and_lacks_it(cluster):
    cluster.add_node("a", images={"example.com/web:1": 100})
    cluster.add_node("b")
    cluster.add_node("c", pool="gpu", images={"example.com/train:1": 5000})
    cluster.add_node("d", pool="gpu")
    cluster.add_pod("web", "example.com/web:1", 60)
    cluster.add_pod("train", "example.com/train:1", 60, nodeSelector={"karpenter.sh/nodepool": "gpu"})
    assert cluster.json()["estimate"]["bytesAutoWouldPull"] == 3 * 100 + 5000


def test_pods_whose_events_have_expired_are_an_estimate_apart(cluster):
    then = cluster.now - 5 * HOUR

    def ran(start, end=None):
        times = {"startedAt": show_time(then + start), "finishedAt": end and show_time(then + end)}
        return {"state": {"terminated" if end else "running": times}}

    scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": show_time(then)}
    status = {
        "conditions": [scheduled],
        "initContainerStatuses": [ran(10, 100)],
        "containerStatuses": [ran(130)],
    }
    cluster.add_pod("old", "a:1", 5 * HOUR, status)
    report = cluster.json()
    assert (report["starts"], report["withoutEvents"]) == (0, {"starts": 2, "mostSecondsWaited": 40})
    assert "estimate" in report["notes"][1]


def test_the_history_and_the_newest_events_add_up_and_are_compared(cluster):
    for hour in range(60):
        cluster.clock.sleep(HOUR)
        cluster.expire_events()
        cluster.record(event(pulled(f"a:{hour}", 20) if hour < 35 else present("a:1"), cluster.now))
        cluster.tick()
    cluster.record(event(pulled("late:1", 11), cluster.now))
    report = cluster.json()
    assert pick(report, "source", "starts", "secondsWaited") == ("history", 26, 11)
    assert pick(report["previous"], "starts", "secondsWaited", "to") == (24, 480, report["from"])
    assert pick(cluster.json(30 * 24 * HOUR), "starts", "previous") == (61, None)
    assert pick(cluster.json(600), "source", "starts", "previous") == ("events", 2, None)
    assert "before: 8 min" in page(cluster.report(), "here")
    assert any("before" in str(line) for line in _lines(cluster.report()))


def test_only_the_events_are_essential(cluster):
    cluster.record(event(pulled("a:1", 20), cluster.now))
    cluster.api.errors = dict.fromkeys((POD, NODE, REPLICA_SET), Forbidden("no"))
    report = cluster.json()
    assert (report["secondsWaited"], report["estimate"]["bytesAutoWouldPull"]) == (20, None)
    assert sum("may not list" in note for note in report["notes"]) == 3

    cluster.api.errors[EVENT] = Forbidden("no")
    with pytest.raises(GlowplugError) as raised:
        cluster.json()
    assert "ClusterRole `view`" in raised.value.fix


def test_names_stay_text_and_the_page_fetches_nothing(cluster):
    name = "<script>alert(1)</script><img/src=x>{{7*7}}\x1b[2J"
    cluster.add_node(pool=name)
    cluster.record(event(pulled(name, 20), cluster.now, name))
    tags = []
    texts = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed(page(cluster.report(), name))
    assert not {"script", "img", "link", "src", "href"} & set(tags)
    assert sum(name in text for text in texts) == 5
    assert not any("\x1b" in str(line) for line in _lines(cluster.report()))
