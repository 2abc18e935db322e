"""Reads the CheClusters, and works out the images of those that Glowplug looks after."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from glowplug.capabilities.che import images
from glowplug.capabilities.che.che_cluster import CheCluster
from glowplug.capabilities.che.che_operator import CheOperator, find_operator
from glowplug.capabilities.che.editors import read_editor_images
from glowplug.capabilities.che.kinds import CHE_CLUSTER
from glowplug.capabilities.che.settings import CheSettings
from glowplug.cluster.errors import NotFound
from glowplug.cluster.query import Query
from glowplug.reconcile.context import Context


class ManagedCluster(Struct, frozen=True):
    """A CheCluster that enables the image puller, or that the configuration names."""

    che: CheCluster
    image_list: images.ImageList
    operator: CheOperator | None = None

    @property
    def operator_is_running(self) -> bool:
        return self.operator is not None and self.operator.is_running


def read_che_clusters(ctx: Context) -> list[CheCluster]:
    try:
        clusters = ctx.informers.parsed(Query(CHE_CLUSTER), CheCluster.parse)
    except NotFound:
        # Che is not installed.
        return []
    return sorted(clusters, key=lambda che: che.key)


def read_managed(ctx: Context, settings: CheSettings, clusters: Sequence[CheCluster]) -> list[ManagedCluster]:
    configured = {name: str(image) for name, image in settings.default_images.items()}
    managed = []
    for che in clusters:
        if not _is_managed(settings, che):
            continue
        operator = find_operator(ctx, settings, che.ref.namespace)
        variables = _image_variables(ctx, settings, che, operator)
        defaults = images.select_defaults(variables, configured, settings.image_patterns)
        image_list = images.resolve(che.written_images, defaults)
        managed.append(ManagedCluster(che, image_list, operator))
    return managed


def _image_variables(
    ctx: Context,
    settings: CheSettings,
    che: CheCluster,
    operator: CheOperator | None,
) -> Mapping[str, str]:
    """The operator's variables if they name any default image, and otherwise the editors' images."""
    patterns = settings.image_patterns
    if operator and images.select_defaults(operator.image_variables, {}, patterns):
        return operator.image_variables
    return read_editor_images(ctx, che.ref.namespace)


def _is_managed(settings: CheSettings, che: CheCluster) -> bool:
    if che.is_terminating:
        return False
    if che.enabled:
        return True
    return settings.mode == "native" and che.key in settings.che_clusters
