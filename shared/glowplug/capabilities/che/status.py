"""One row for each CheCluster that is served."""

from glowplug.capabilities.che.native import demands_of
from glowplug.capabilities.che.olm_install import managed_by_che
from glowplug.capabilities.che.snapshot import Served, Site, Snapshot
from glowplug.reconcile.reconciler import StatusRow


def status(snapshot: Snapshot) -> list[StatusRow]:
    if snapshot.settings.mode == "native":
        return [_native(snapshot, served) for served in snapshot.served]
    return [_olm(site, served) for site in snapshot.sites for served in site.wanted]


def _native(snapshot: Snapshot, served: Served) -> StatusRow:
    rules = [each.owner for each in demands_of(served, snapshot.secrets)]
    detail = f"{_count(served)} for warm, as {', '.join(rules)}" if rules else "nothing for warm"
    facts = {"mode": "native", "images": dict(served.images.entries), "rules": rules}
    return StatusRow(served.che.key, int(bool(rules)), 1, detail, facts)


def _olm(site: Site, served: Served) -> StatusRow:
    if managed_by_che(site, served):
        facts = {"mode": "olm", "managedByChe": True}
        return StatusRow(
            served.che.key, int(bool(site.puller(served.che))), 1, "left to Che's operator", facts
        )
    parts = {
        "OperatorGroup": site.groups,
        "Subscription": site.subscription,
        "puller": site.puller(served.che),
    }
    missing = [name for name, found in parts.items() if not found]
    detail = f"no {', '.join(missing)} yet" if missing else f"{_count(served)} for {served.che.puller_name}"
    facts = {"mode": "olm", "managedByChe": False, "images": dict(served.images.entries)}
    return StatusRow(served.che.key, len(parts) - len(missing), len(parts), detail, facts)


def _count(served: Served) -> str:
    count = len(served.images.images)
    return f"{count} image{'' if count == 1 else 's'}"
