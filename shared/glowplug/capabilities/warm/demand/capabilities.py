"""The Demands of other capabilities. The index keeps their latest reading, so that few passes read them."""

from msgspec import Struct, field
from msgspec.structs import replace

from glowplug.capabilities.warm.records import Index, Problem, StoredDemand
from glowplug.cluster import pod_spec
from glowplug.cluster.scheduling import NodeFilter
from glowplug.cluster.selectors import Selector
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.reconcile.demand import Credentials, Demand, Placement, Policy
from glowplug.registry.reference import ImageRef

PROBLEM_KEY = "imageSets"
"""The key in `Index.problems` that says why these Demands could not be read."""

_LONGEST_WAIT_SECONDS = 8.0


class SecretWait(Struct):
    """A pull that started just before its Secret was written would fail and back off, so we wait a little."""

    owners: list[str] = field(default_factory=list)
    """Whose Secrets this invocation is waiting for."""

    since: float | None = None

    def update(self, demands: list[Demand], now: float) -> None:
        self.owners = [demand.owner for demand in demands if demand.credentials.are_pending]
        if not self.owners:
            self.since = None
        elif self.since is None:
            self.since = now
        elif now - self.since >= _LONGEST_WAIT_SECONDS:
            # The pull goes ahead without the Secret, and status says what came of it.
            self.owners = []


def read_demands(ctx: Context, index: Index) -> Index:
    """A Demand that waits for its Secret stays as it was in the index, and a new one stays out of it."""
    wait = ctx.cache.get(SecretWait)
    problems = dict(index.problems)
    try:
        demands = ctx.demands()
    except GlowplugError as error:
        wait.owners = []
        problems[PROBLEM_KEY] = Problem.of(error)
        return replace(index, problems=problems)
    problems.pop(PROBLEM_KEY, None)

    if ctx.mode.writes:
        wait.update(demands, ctx.clock())
    stored = []
    for demand in demands:
        if demand.owner in wait.owners:
            stored += [earlier for earlier in index.demands if earlier.name == demand.owner]
        else:
            stored.append(_to_stored(demand))
    return replace(index, demands=tuple(stored), problems=problems)


def are_unknown(index: Index) -> bool:
    """Whether reading the Demands failed, and there is no earlier reading to go by."""
    return PROBLEM_KEY in index.problems and not index.demands


def from_stored(stored: StoredDemand) -> Demand:
    images = dict.fromkeys(str(ImageRef.parse(image)) for image in stored.images)
    pod = stored.pod or NodeFilter(tolerations=pod_spec.tolerations(stored.tolerations))
    return Demand(
        owner=stored.name,
        images=tuple(images),
        placement=Placement(Selector.parse(stored.nodes), pod),
        credentials=Credentials(stored.pull_secrets),
        policy=Policy(pin=stored.pin),
    )


def _to_stored(demand: Demand) -> StoredDemand:
    return StoredDemand(
        name=demand.owner,
        images=demand.images,
        nodes=demand.placement.nodes.text,
        pod=demand.placement.pod,
        pull_secrets=demand.credentials.pull_secrets,
        pin=demand.policy.pin,
    )
