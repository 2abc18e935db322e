"""The peak memory of `serve` under bursts, against the limit of the Deployment that we ship."""

import gzip
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from glowplug.events.decoding import MAX_BYTES, MAX_OBJECTS, MAX_VALUES
from tests.bench.figures import Figure
from tests.bench.rig import TOKEN, installed, serving
from tests.support import hosts, payloads, warm

LIMIT_MIB = 512
AT_ONCE = 16
IMAGES = 50


def hostile_events():
    """Bodies of up to 16 MiB that take as much memory as possible once they are parsed."""
    members = []
    for number in range(MAX_VALUES - MAX_OBJECTS - 10):
        value = f'{{"v{number}":"{number}"}}' if number < MAX_OBJECTS - 10 else f'"{number}"'
        members.append(f'"k{number}":{value}')
    crowded = ("{" + ",".join(members) + "}").encode()

    # One character outside the Basic Multilingual Plane makes Python use four bytes for each.
    wide = {"padding": "\N{ELECTRIC PLUG}" + "x" * (MAX_BYTES - 9999)}
    return {
        "empty objects": b"[" + b"{}," * (MAX_BYTES // 3 - 2) + b"{}]",
        "as many values as allowed": crowded,
        "the same in gzip": gzip.compress(crowded, 1),
        "wide text in envelopes": json.dumps(payloads.sqs(payloads.sqs(wide))).encode(),
    }


def send_at_once(url, requests):
    """`requests` are pairs of a function and a body. Returns the number of responses with each status."""

    def send(request):
        function, body = request
        return hosts.post(f"{url}/{function}", body, TOKEN).status

    with ThreadPoolExecutor(len(requests)) as pool:
        return Counter(pool.map(send, requests))


def run(sandbox, rounds, most=5000):
    app = warm.App(sandbox.registry)
    pool = warm.unique("pool")
    tags = [f"v{number}" for number in range(IMAGES)]
    listed = [{"names": [app.pin(app.push(tag)), app.ref(tag)], "sizeBytes": 2000} for tag in tags]
    config = {"warm": [warm.rule(map(app.ref, tags), f"pool={pool}")]}

    ticks = [("tick", b"")] * AT_ONCE
    events = [("audit", body) for body in hostile_events().values()] * (AT_ONCE // 4)
    bursts = {
        f"{AT_ONCE} ticks at once on {most:,} nodes": ticks,
        f"Those ticks and {AT_ONCE} events of up to 16 MiB at once": ticks + events,
    }
    with (
        installed(sandbox, config) as glowplug,
        warm.paused(glowplug),
        sandbox.simulated_nodes(0, {"pool": pool}, listed, report_images=False) as fleet,
    ):
        fleet.grow(most)
        for name, requests in bursts.items():
            peaks = []
            for _ in range(rounds):
                with serving(glowplug) as instance:
                    statuses = send_at_once(instance.url, requests)
                    peaks.append((instance.peak_mib, 1))
            yield Figure(f"{name}: peak memory", "", LIMIT_MIB, peaks, "MiB", f"statuses {dict(statuses)}")
