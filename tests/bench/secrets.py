"""Renewing pull Secrets in many namespaces, with a stand-in for ECR."""

import time
from functools import partial

from glowplug.capabilities.pullsecrets import secret
from glowplug.clouds.aws.ecr import EcrToken
from tests.bench.figures import Figure, timed
from tests.bench.rig import Bare, installed, serving
from tests.support import pullsecrets, warm
from tests.support.deployment import Deployment
from tests.support.waiting import eventually

TOKEN_BYTES = 1500  # About the size of ECR's.


def run(sandbox, rounds, most=5000):
    host, found = pullsecrets.new_host(), {}
    config = {"pullSecrets": {"registries": [{"host": host, "identity": "aws"}]}}
    with installed(sandbox, config) as glowplug, pullsecrets.aws_stand_in(glowplug) as aws:
        aws.padding, names = TOKEN_BYTES, []
        for size in (most // 10, most):
            new = [warm.unique("tenant") + str(number) for number in range(len(names), size)]
            Bare.each(lambda name: _namespace(sandbox, name, host), new)
            names += new
            for kind, name in (("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default")):
                eventually(partial(sandbox.admin.get, kind, name, names[-1]), 600)
            glowplug.sync(600)
            found[size] = [_renewal(glowplug, aws, host, names) for _ in range(rounds)]
        arrivals = _arrivals(glowplug, host, rounds)
    large, small = found[most], found[most // 10]
    note = f"{max(each[2] for each in large)} token call"
    name = f"Renew Secrets in {most:,} namespaces"
    yield Figure(
        name, "the same writes, bare, on 16 connections", 1.5, [each[:2] for each in large], note=note
    )
    fewer = f"the same at {most // 10:,}"

    def growth(name, target, place, unit="s"):
        return Figure(
            name, fewer, target, [(a[place], b[place]) for a, b in zip(large, small, strict=True)], unit
        )

    yield growth("That renewal's time", 10, 0)
    yield growth("The bare writes' time", None, 1)
    yield growth("That renewal's memory", 10, 3, "MiB")
    yield Figure(f"A namespace's event to its Secret, among {most:,}", "", None, arrivals)


def _namespace(sandbox, name, host):
    metadata = {"name": name, "labels": {host: "true"}}
    sandbox.admin.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})


def _renewal(glowplug: Deployment, aws, host, names):
    """Renewals are hours apart, so each is its instance's first. The bare writes make the Secrets due."""
    bare, issued = Bare(glowplug), time.time() - 7 * pullsecrets.HOUR
    source = secret.ExistingSecret.parse(glowplug.admin.get("Secret", host, names[0])).token.principal_hash
    token = EcrToken("AWS", warm.unique() * (TOKEN_BYTES // 10), issued + 12 * pullsecrets.HOUR)
    content = secret.shared_fields(host, token, glowplug.namespace, source, issued)

    def write(name):
        path = f"/api/v1/namespaces/{name}/secrets/{host}?fieldManager=glowplug"
        bare.call("PATCH", path, secret.fields_for(name, content), "application/merge-patch+json")

    with serving(glowplug) as instance:
        instance.post("tick")
        floor, calls = timed(lambda: bare.each(write, names)), len(aws.calls)
        ours = timed(lambda: instance.post("tick"))
        peak = instance.peak_mib
    assert pullsecrets.password_in(glowplug.admin.get("Secret", host, names[-1])) == aws.passwords[-1]
    return ours, floor, len(aws.calls) - calls, peak


def _arrivals(glowplug, host, rounds):
    found = []
    with serving(glowplug) as instance:
        for _ in range(rounds + 1):
            name = warm.unique("tenant")
            _namespace(glowplug.sandbox, name, host)
            time.sleep(0.3)
            with instance.recording() as recording:
                instance.created("namespaces", name)
                instance.settle()
            found.append((recording.times("create|patch", "secrets")[0], 1))
    return found[1:]
