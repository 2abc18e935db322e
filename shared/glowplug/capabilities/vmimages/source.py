"""A `sourceImage` that is in a registry. When its tag moves, a new image is built."""

from msgspec import Struct

from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.cluster.kinds import SECRET
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.registry.reference import BadReference, ImageRef, join_reference, names_its_host

_OPERATORS_PREFIX = "oci::"


class Source(Struct, frozen=True):
    ref: ImageRef

    path: str
    """Where the disk is in the image, if the setting says."""

    @staticmethod
    def of(settings: VmImageSettings) -> "Source | None":
        """None for a cloud's own id. The operator writes a reference as oci::REFERENCE::PATH."""
        text, _, path = settings.source_image.removeprefix(_OPERATORS_PREFIX).partition("::")
        if not names_its_host(text):
            return None
        try:
            return Source(ImageRef.parse(text), path)
        except BadReference:
            return None

    def uri(self, digest: str) -> str:
        """As the operator's Jobs take it. With the digest, a push during the build changes nothing."""
        reference = join_reference(self.ref.name, "", digest) if digest else str(self.ref)
        uri = _OPERATORS_PREFIX + reference
        return f"{uri}::{self.path}" if self.path else uri


def read_digest(ctx: Context, settings: VmImageSettings) -> str | GlowplugError:
    """Empty if there is no reason to ask the registry in this pass."""
    source = Source.of(settings)
    if source is None or not ctx.pending:
        return ""
    try:
        name = settings.source_pull_secret
        secret = ctx.cluster.get(SECRET, ctx.namespace, name) if name else None
        return ctx.registry.with_secrets([secret] if secret else []).digest(source.ref)
    except GlowplugError as error:
        return error
