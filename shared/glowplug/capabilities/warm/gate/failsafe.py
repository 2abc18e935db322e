"""Lifts the gate's taint from overdue nodes, for when the functions are down.

The gate's CronJob runs this very text with `python3 -c`, so it uses the standard library alone.
"""

import json
import os
import ssl
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def gated_since(node: Json) -> float:
    """When the node joined; for a taint that was put on later, such as by hand, when that was."""
    times = [node["metadata"]["creationTimestamp"]]
    for entry in node["metadata"].get("managedFields") or ():
        is_routine = entry.get("manager") in ("kubelet", "kube-controller-manager")
        if not is_routine and "f:taints" in entry.get("fieldsV1", {}).get("f:spec", {}):
            times.append(entry.get("time") or times[0])
    return datetime.fromisoformat(max(times)).timestamp()


def lift_overdue(call: Callable[[str, str, Json | None], Json], key: str, before: float) -> None:
    token = ""
    while True:
        page = call("GET", f"/api/v1/nodes?limit=100&continue={urllib.parse.quote(token)}", None)
        for node in page["items"]:
            taints, metadata = node["spec"].get("taints") or [], node["metadata"]
            kept = [taint for taint in taints if taint["key"] != key]
            if kept != taints and gated_since(node) < before:
                patch = {
                    "metadata": {"resourceVersion": metadata["resourceVersion"]},
                    "spec": {"taints": kept},
                }
                try:
                    call("PATCH", f"/api/v1/nodes/{metadata['name']}", patch)
                    print("lifted the overdue taint from", metadata["name"])
                except urllib.error.HTTPError as error:
                    if error.code not in (404, 409):  # It has gone or changed; the next run looks again.
                        raise
        if not (token := page["metadata"].get("continue", "")):
            return


def main(key: str, seconds: str, account: str = "/var/run/secrets/kubernetes.io/serviceaccount") -> None:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    tls = ssl.create_default_context(cafile=Path(account, "ca.crt"))
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    )
    headers = {
        "Authorization": f"Bearer {Path(account, 'token').read_text().strip()}",
        "Content-Type": "application/merge-patch+json",
    }

    def call(method: str, path: str, body: Json | None) -> Json:
        data = json.dumps(body).encode() if body else None
        with opener.open(
            urllib.request.Request(server + path, data, headers, method=method), timeout=60
        ) as reply:
            answer: Json = json.load(reply)
        return answer

    lift_overdue(call, key, time.time() - float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
