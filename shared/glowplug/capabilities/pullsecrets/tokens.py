"""Where a registry's tokens come from.

Always from AWS, and never from a Secret of ours: whoever owns its namespace can write anything into that.
"""

import base64
import re
from dataclasses import dataclass

from glowplug.capabilities.pullsecrets.settings import RegistryRule
from glowplug.clouds.aws import ecr, sdk, sts
from glowplug.cluster.kinds import Json, ObjectRef
from glowplug.errors import GlowplugError
from glowplug.reconcile.ownership import fingerprint

_ID, _KEY, _SESSION = "aws_access_key_id", "aws_secret_access_key", "aws_session_token"
_PRINTABLE = re.compile(r"[!-~]*")


class NoKeys(GlowplugError):
    reason = "NoCredentials"

    def __init__(self, target: ObjectRef, problem: str) -> None:
        fix = f"Put {_ID} and {_KEY} into that Secret, or list the registry with an `identity`."
        super().__init__(f"{target} {problem}", fix=fix)


@dataclass(frozen=True)
class Source:
    """The function's own identity is spent only if the rule names one."""

    rule: RegistryRule
    keys: sdk.Credentials | None = None

    @property
    def mark(self) -> str:
        """Differs when the principal may, so that a token does not outlive the keys or the role behind it."""
        lasting_key = self.keys.access_key_id if self.keys and not self.keys.session_token else ""
        return fingerprint(f"{self.rule.identity} {self.rule.role_arn} {lasting_key}")

    def token(self) -> ecr.EcrToken:
        rule, keys, host = self.rule, self.keys, ecr.EcrHost.parse(self.rule.host)
        assert host and (keys or rule.identity)
        if rule.identity == "google":
            from glowplug.clouds.google import identity

            keys = sts.exchange(rule.role_arn, host.region, identity.id_token(rule.audience))
        elif rule.role_arn:
            keys = sts.assume_role(rule.role_arn, host.region, keys, rule.external_id)
        return ecr.authorization(host, keys)


def stored_keys(target: ObjectRef, body: Json | None) -> sdk.Credentials:
    """The keys in an eatr-style Secret. Its `aws_region` is not needed: the host names the region."""
    if body is None:
        raise NoKeys(target, "does not exist")
    data, values = body.get("data") or {}, []
    for key in (_ID, _KEY, _SESSION):
        value = _text(base64.b64decode(data.get(key) or ""))
        if not value and key != _SESSION:
            raise NoKeys(target, f"has no {key}")
        if not _PRINTABLE.fullmatch(value):
            raise NoKeys(target, f"has a space, a line break or an unusual character inside {key}")
        values.append(value)
    return sdk.Credentials(*values)


def _text(saved: bytes) -> str:
    """Without what editors and shells add: line ends, a byte order mark, PowerShell's UTF-16."""
    encoding = "utf-16" if saved[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return saved.decode(encoding, errors="replace").strip()
