"""Something for each capability but `warm` to do, for the demo and for tests of all five at once."""

import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from glowplug.capabilities.che import kinds
from tests.support import catalogs, che, pullsecrets, vmimages
from tests.support.warm import App


@dataclass
class Others:
    config: dict
    ecr: str  # The host that `tenant` asks for a Secret of.
    aws: pullsecrets.Aws
    tenants: pullsecrets.Tenants
    tenant: str
    store: Path
    peer: vmimages.PeerPods | None  # A build needs a node that runs it.
    che: che.Che
    editor: str  # The image that Che wants.


@contextmanager
def others(glowplug, ecr=None, name=None):
    """Glowplug's namespace must be there. `name` is the folder of their images in the registry."""
    sandbox, admin = glowplug.sandbox, glowplug.admin
    ecr, name = ecr or pullsecrets.new_host(), name or glowplug.namespace
    with ExitStack() as stack:
        aws = stack.enter_context(pullsecrets.aws_stand_in(glowplug))
        tenants = stack.enter_context(pullsecrets.Tenants(admin))
        tenants.store_keys(glowplug.namespace, ecr)
        config = {"pullSecrets": {"registries": [{"host": ecr}], "serviceAccounts": ["default"]}}

        store = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        index = App(sandbox.registry, f"{name}/catalog")
        index.push("latest", catalogs.files("etcd", "postgres", "prometheus"))
        images = [{"name": "operators", "ref": index.ref()}]
        config["catalogs"] = {"store": f"file://{store}", "objects": False, "images": images}

        peer = stack.enter_context(vmimages.PeerPods(glowplug)) if sandbox.real else None
        if peer:
            build = vmimages.create_job(peer.image, vmimages.BUILD.replace("$HOSTNAME", "0f3a9c1e7b2d"))
            peer.use_jobs({vmimages.CREATE: build, vmimages.DELETE: vmimages.delete_job(peer.image)})
            config |= peer.config()

        editor = App(sandbox.registry, f"{name}/che-editor")
        editor.push()
        site = stack.enter_context(che_site(admin, kinds.CHE_CLUSTER))
        site.set_operator(che_code=editor.ref())
        site.add_cluster(enable=False, nodeSelector=f'{{"kubernetes.io/hostname": "{sandbox.nodes[0]}"}}')
        config["che"] = {"mode": "native", "cheClusters": [site.key]}
        yield Others(config, ecr, aws, tenants, tenants.namespace(ecr), store, peer, site, editor.ref())


@contextmanager
def che_site(admin, *apis):
    """A namespace for Che, and these APIs. Those that were there before stay."""
    borrowed = [kind for kind in apis if not che.serves(admin, kind)]
    che.install_apis(admin, *borrowed)
    site = che.Che(admin)
    try:
        yield site
    finally:
        site.remove()
        che.remove_apis(admin, *borrowed)
