"""Gets a catalog's files from a running container of its image, as a tar archive followed by its checksum."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import closing

from glowplug.capabilities.catalogs.job import CONTAINER
from glowplug.capabilities.catalogs.layout import Unpacked
from glowplug.capabilities.catalogs.unpacking.archives import Archive
from glowplug.capabilities.catalogs.unpacking.build import ImageFiles, NoDirectory, build
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog
from glowplug.clouds.stores import Store
from glowplug.cluster import exec as pod_exec
from glowplug.cluster.client import Cluster
from glowplug.cluster.kinds import ObjectRef
from glowplug.errors import GlowplugError, Unavailable
from glowplug.reconcile.pods import BUSYBOX

# `tee` has to open the output pipe again, which only the pipe's owner may do, so `cat` provides one of ours.
# The last bytes of a command that has exited can be lost, so `sleep` keeps it alive until we hang up.
_SCRIPT = f"""set -o pipefail; cd "$1" && {{
sum=$({BUSYBOX} tar cf - . | {BUSYBOX} tee /proc/self/fd/4 | {BUSYBOX} sha256sum) && echo "$sum"
}} 4>&1 | {BUSYBOX} cat && exec {BUSYBOX} sleep 60"""

# sha256sum prints 64 hexadecimal digits, and then this.
_CHECKSUM_SUFFIX = b"  -\n"
_CHECKSUM_LINE_BYTES = 64 + len(_CHECKSUM_SUFFIX)


def unpack(
    cluster: Cluster,
    pod: ObjectRef,
    image: str,
    directory: str,
    store: Store,
    heartbeat: Callable[[], None],
) -> Unpacked:
    command = [BUSYBOX, "sh", "-c", _SCRIPT, "sh", directory]
    output = pod_exec.stream(cluster, pod, CONTAINER, command)

    def archives() -> list[Archive]:
        return [Archive(directory, verified(output))]

    source = ImageFiles(image, directory, archives, archive_root=directory)
    with closing(output):
        try:
            return build(source, store, heartbeat)
        except pod_exec.CommandFailed as error:
            raise _explain(error, directory) from None


def verified(output: Iterator[bytes]) -> Iterator[bytes]:
    """The output without its checksum. It ends as soon as the last bytes are the checksum of all before."""
    checksum = hashlib.sha256()
    tail = b""  # These bytes are held back, because they may be the checksum.
    for chunk in output:
        received = tail + chunk
        content = received[:-_CHECKSUM_LINE_BYTES]
        tail = received[-_CHECKSUM_LINE_BYTES:]
        checksum.update(content)
        yield content
        if tail.endswith(_CHECKSUM_SUFFIX) and tail.startswith(checksum.hexdigest().encode()):
            return
    raise Unavailable("the files from the Job's pod do not match their checksum", reason="ChecksumMismatch")


def _explain(error: pod_exec.CommandFailed, directory: str) -> GlowplugError:
    message = str(error)
    if "Permission denied" in message:
        return BadCatalog(
            message,
            reason="FilesUnreadable",
            fix="Make the files readable by all, or set catalogs.runAsRoot.",
        )
    if "can't cd" in message:
        return NoDirectory(directory)
    return error
