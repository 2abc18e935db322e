"""The kinds and names that are fixed by Che, its image puller and the Operator Lifecycle Manager (OLM)."""

from glowplug.cluster.kinds import Kind

CHE_CLUSTER = Kind("org.eclipse.che", "v2", "CheCluster", "checlusters")
PULLER = Kind("che.eclipse.org", "v1alpha1", "KubernetesImagePuller", "kubernetesimagepullers")

_OLM = "operators.coreos.com"
SUBSCRIPTION = Kind(_OLM, "v1alpha1", "Subscription", "subscriptions")
SERVICE_VERSION = Kind(_OLM, "v1alpha1", "ClusterServiceVersion", "clusterserviceversions")
OPERATOR_GROUP = Kind(_OLM, "v1", "OperatorGroup", "operatorgroups")
PACKAGE_MANIFEST = Kind(f"packages.{_OLM}", "v1", "PackageManifest", "packagemanifests")

# The Deployment of Che's own operator, and its name in Red Hat's build of Che, OpenShift Dev Spaces.
CHE_OPERATOR = "che-operator"
DEV_SPACES_OPERATOR = "devspaces-operator"

# The ConfigMap beside a CheCluster that has a devfile for each editor.
EDITOR_DEFINITIONS = "editors-definitions"

# The OLM package of the image puller's operator.
PACKAGE = "kubernetes-imagepuller-operator"

# Che's operator uses this same finalizer and these same labels when it installs the puller itself.
FINALIZER = "kubernetesimagepullers.finalizers.che.eclipse.org"
LABELS = {
    "app.kubernetes.io/part-of": "che.eclipse.org",
    "app.kubernetes.io/component": "kubernetes-image-puller",
}
