"""What `doctor` tries for `warm`: each credential and image, the helper, and a pod's admission."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from glowplug.capabilities.warm.demand.collect import all_demands
from glowplug.capabilities.warm.images.resolver import Resolver
from glowplug.capabilities.warm.pulls import job as pulls
from glowplug.capabilities.warm.records import INDEX, INDEX_NAME
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.cluster.errors import Forbidden
from glowplug.cluster.kinds import JOB, POD, SECRET
from glowplug.errors import GlowplugError
from glowplug.parallel import each
from glowplug.reconcile import pods
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, done, failed, from_error
from glowplug.registry.errors import NotFound
from glowplug.registry.reference import ImageRef

_NODES_ONLY = "If only the nodes can reach this registry, warming still works from push events."


def checks(ctx: Context, settings: WarmSettings) -> Iterator[Outcome]:
    rules, resolver = all_demands(settings, INDEX.read(ctx, INDEX_NAME).value), Resolver(ctx)
    secrets = {
        *ctx.common.helper_pull_secrets,
        *(name for rule in rules for name in rule.credentials.pull_secrets),
    }
    yield from (_secret(ctx, name) for name in sorted(secrets))
    wanted = {
        ref: r.credentials.pull_secrets
        for r in rules
        for ref in (*(ImageRef.parse(i, patterns=True) for i in (*r.patterns, *r.images)),)
    }
    yield from each(lambda ref: _image(resolver, ref, wanted[ref]), wanted)
    yield _helper(ctx, resolver)
    yield _admission(
        ctx, [ref for rule in rules for ref in rule.images][:50] or [str(ctx.common.helper_image)]
    )


def _secret(ctx: Context, name: str) -> Outcome:
    subject = f"Secret {ctx.namespace}/{name}"
    try:
        found = ctx.cluster.get(SECRET, ctx.namespace, name)
    except GlowplugError as error:
        return from_error(subject, error)
    if found and found.get("type", "").startswith("kubernetes.io/docker"):
        return done(subject, "PullSecret", "it is there")
    fix = f"kubectl -n {ctx.namespace} create secret docker-registry {name} …"
    return failed(subject, "NoPullSecret", "it is not a pull Secret" if found else "it is missing", fix=fix)


def _image(resolver: Resolver, ref: ImageRef, secrets: Sequence[str]) -> Outcome:
    try:
        if ref.is_pattern:
            return done(str(ref), "Registry", f"{len(resolver.tags(ref, secrets)):,} tags can be listed")
        return done(str(ref), "Registry", resolver.digest(ref, secrets))
    except GlowplugError as error:
        fix = error.fix if isinstance(error, NotFound) else f"{error.fix} {_NODES_ONLY}".strip()
        return failed(str(ref), error.reason, str(error), fix=fix)


def _helper(ctx: Context, resolver: Resolver) -> Outcome:
    found = _image(resolver, ctx.common.helper_image, ctx.common.helper_pull_secrets)
    fix = "Set helperImage to an image with a static /bin/busybox that the nodes can pull."
    return replace(found, subject=f"helperImage {found.subject}", fix=found.fix and fix)


def _admission(ctx: Context, refs: Sequence[str]) -> Outcome:
    """Dry runs. Most policies look at pods, which the functions themselves may not create."""
    order = pulls.PullSpec("doctor", "", "", ctx.clock(), 60, dict.fromkeys(refs, ""))
    job = pulls.job(ctx.namespace, "doctor", order, ctx.common, (), pods.user_id(ctx))
    template = job["spec"]["template"]
    metadata = {**template["metadata"], "generateName": "doctor-", "namespace": ctx.namespace}
    try:
        ctx.cluster.create(JOB, job, dry_run=True)
        ctx.cluster.create(
            POD, {"apiVersion": "v1", "kind": "Pod", **template, "metadata": metadata}, dry_run=True
        )
    except Forbidden:
        return done(
            "pull pod", "NotChecked", "to try admission, run this as someone who may create pods here"
        )
    except GlowplugError as error:
        return failed(
            "pull pod", "PodRefused", str(error), fix="Give the pod what is asked for with podTemplate."
        )
    return done("pull pod", "Admitted", "it would be admitted")
