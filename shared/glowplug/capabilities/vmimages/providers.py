"""The clouds that the sandboxed-containers operator knows, and what its Jobs need on each."""

from msgspec import Struct


class BuiltIn(Struct, frozen=True):
    key: str
    """The key of peer-pods-cm that holds the image's id."""

    stored_login: tuple[str, ...] = ()

    keyless_login: tuple[str, ...] = ()
    """If these keys all have a value, those of `stored_login` are not needed."""

    settings: tuple[str, ...] = ()

    delete_variable: str = ""
    """The variable from which the operator's delete Job takes the id."""

    token_file: str = ""
    """The key that says where a keyless login's token is, for the default Jobs."""

    gone: tuple[str, ...] = ()
    has_default_jobs: bool = False


BUILT_IN = {
    "aws": BuiltIn(
        key="PODVM_AMI_ID",
        stored_login=("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
        keyless_login=("AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"),
        settings=("AWS_REGION", "AWS_SUBNET_ID", "AWS_VPC_ID", "AWS_SG_IDS"),
        delete_variable="AMI_ID",
        token_file="AWS_WEB_IDENTITY_TOKEN_FILE",
        gone=("InvalidAMIID.NotFound", "InvalidAMIID.Unavailable"),
        has_default_jobs=True,
    ),
    "azure": BuiltIn(
        key="AZURE_IMAGE_ID",
        stored_login=("AZURE_CLIENT_SECRET",),
        keyless_login=("AZURE_FEDERATED_TOKEN_FILE",),
        settings=(
            "AZURE_TENANT_ID",
            "AZURE_CLIENT_ID",
            "AZURE_RESOURCE_GROUP",
            "AZURE_SUBSCRIPTION_ID",
            "AZURE_REGION",
        ),
        delete_variable="IMAGE_ID",
        token_file="AZURE_FEDERATED_TOKEN_FILE",
        has_default_jobs=True,
    ),
    "gcp": BuiltIn(
        key="PODVM_IMAGE_NAME",
        stored_login=("GCP_CREDENTIALS",),
        keyless_login=("GCP_WIF_CREDENTIALS",),
        settings=("GCP_PROJECT_ID", "GCP_ZONE"),
        delete_variable="IMAGE_NAME",
    ),
    "libvirt": BuiltIn(
        key="LIBVIRT_IMAGE_ID",
        settings=("LIBVIRT_URI", "LIBVIRT_POOL", "LIBVIRT_VOL_NAME", "LIBVIRT_DIR_NAME"),
        delete_variable="LIBVIRT_IMAGE_ID",
    ),
    "ibmcloud": BuiltIn(
        key="IBMCLOUD_PODVM_IMAGE_ID",
        stored_login=("IBMCLOUD_API_KEY",),
        keyless_login=("IBMCLOUD_IAM_PROFILE_ID",),
    ),
}
