"""`glowplug report` over many Events, on a real API server."""

import json
import random
import re
import subprocess
import sys
import time

from tests.bench.figures import Figure, timed
from tests.bench.rig import Bare, installed
from tests.support.pulled import event, present, pulled

NAMESPACES = 50

# A child's `ru_maxrss` would start at the size of this process.
_WITH_MEMORY = """
import sys
from glowplug.cli import main
main(standalone_mode=False)
print(open("/proc/self/status").read(), file=sys.stderr)
"""


def run(sandbox, rounds, most=5000):
    """There are twenty times `most` Events. All are `Pulled`, which makes the most work for a report."""
    count = 20 * most
    _create_events(sandbox.admin, count, most)
    times = []
    peaks = []
    with installed(sandbox, {"report": {}}) as glowplug:
        bare = Bare(glowplug)
        for _ in range(rounds):
            floor = timed(lambda: bare.list("/api/v1/events"))
            seconds, peak, report = _report(glowplug)
            assert report["starts"] == count
            times.append((seconds, floor))
            peaks.append((peak, 1))
    yield Figure(f"`glowplug report` over {count:,} Events", "listing them raw", 1.5, times)
    yield Figure("Its peak memory, for the report", "", 200, peaks, "MiB")


def _create_events(admin, count, nodes):
    now = time.time()

    def create(number):
        rng = random.Random(number)
        app = rng.randrange(2000)
        image = f"registry.example.com/team-{app % NAMESPACES}/app-{app}:v1.2.{rng.randrange(3)}"
        message = pulled(image, round(rng.uniform(0.1, 60), 3)) if number % 2 else present(image)
        pod = f"app-{app}-7d9c6b5f4-{number:05x}"
        node = f"node-{rng.randrange(nodes)}"
        admin.create(event(message, now - rng.uniform(0, 1800), pod, node, f"team-{app % NAMESPACES}"))

    for number in range(NAMESPACES):
        admin.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"team-{number}"}})
    Bare.each(create, range(count))


def _report(glowplug):
    """The whole command, from its start. Returns its seconds, its peak memory in MiB, and what it printed."""
    started = time.perf_counter()
    command = [sys.executable, "-c", _WITH_MEMORY, "report", "--json"]
    done = subprocess.run(command, env=glowplug.environ, capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - started
    assert "Reading events" in done.stderr
    peak = int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1]) / 1024
    return seconds, peak, json.loads(done.stdout)
