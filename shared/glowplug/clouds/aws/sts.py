"""Short-lived AWS keys for a role."""

from typing import Any

from glowplug.clouds.aws import sdk

_SESSION_NAME = "glowplug"

# The call goes unsigned. With no keys at all, the SDK would first look for some at a metadata address.
_NO_KEYS = sdk.Credentials("unsigned", "unsigned")


def assume_role(
    role: str, region: str, keys: sdk.Credentials | None, external_id: str = ""
) -> sdk.Credentials:
    """Without `keys`, the function's own role is the caller."""
    more = {"ExternalId": external_id} if external_id else {}
    with sdk.errors(f"assume {role}"):
        client = sdk.client("sts", region, keys)
        return _keys(client.assume_role(RoleArn=role, RoleSessionName=_SESSION_NAME, **more))


def exchange(role: str, region: str, id_token: str) -> sdk.Credentials:
    """For a role that trusts the issuer of `id_token`."""
    with sdk.errors(f"assume {role} with an identity token"):
        call = sdk.client("sts", region, _NO_KEYS).assume_role_with_web_identity
        return _keys(call(RoleArn=role, RoleSessionName=_SESSION_NAME, WebIdentityToken=id_token))


def _keys(answer: Any) -> sdk.Credentials:
    found = answer["Credentials"]
    return sdk.Credentials(found["AccessKeyId"], found["SecretAccessKey"], found["SessionToken"])
