"""Gets the files from a running container of the image, as a tar archive followed by its checksum."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import closing

from glowplug.capabilities.catalogs.content import Unpacked
from glowplug.capabilities.catalogs.job import CONTAINER
from glowplug.capabilities.catalogs.unpacking.build import build
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog, NoCatalog
from glowplug.clouds.stores import Store
from glowplug.cluster import exec as remote
from glowplug.cluster.client import Cluster
from glowplug.cluster.kinds import ObjectRef
from glowplug.errors import GlowplugError, Unavailable
from glowplug.reconcile.pods import BUSYBOX

# `cat` makes the pipe ours, since only its owner may open it again. The sleep keeps the command alive until
# we hang up: the last bytes of one that has exited can be lost.
_SCRIPT = f"""set -o pipefail; cd "$1" && {{
sum=$({BUSYBOX} tar cf - . | {BUSYBOX} tee /proc/self/fd/4 | {BUSYBOX} sha256sum) && echo "$sum"
}} 4>&1 | {BUSYBOX} cat && exec {BUSYBOX} sleep 60"""
_TRAILER = len(hashlib.sha256().hexdigest() + "  -\n")


def unpack(
    cluster: Cluster, pod: ObjectRef, image: str, directory: str, store: Store, pulse: Callable[[], None]
) -> Unpacked:
    with closing(
        remote.stream(cluster, pod, CONTAINER, [BUSYBOX, "sh", "-c", _SCRIPT, "sh", directory])
    ) as output:
        try:
            return build(
                store, image, directory, lambda: [(directory, verified(output))], pulse, under=directory
            )
        except remote.CommandFailed as error:
            raise _explained(error, directory) from None


def _explained(error: remote.CommandFailed, directory: str) -> GlowplugError:
    if "Permission denied" in str(error):
        fix = "Make the files readable by all, or set catalogs.runAsRoot."
        return BadCatalog(str(error), reason="FilesUnreadable", fix=fix)
    return NoCatalog(f"the image has no directory {directory}") if "can't cd" in str(error) else error


def verified(output: Iterator[bytes]) -> Iterator[bytes]:
    """All but the checksum. It ends as soon as the last bytes are the checksum of those before them."""
    checksum, held = hashlib.sha256(), b""
    for chunk in output:
        held += chunk
        body, held = held[:-_TRAILER], held[-_TRAILER:]
        checksum.update(body)
        yield body
        if held.endswith(b"  -\n") and held.startswith(checksum.hexdigest().encode()):
            return
    raise Unavailable("the files from the Job's pod do not match their checksum", reason="ChecksumMismatch")
