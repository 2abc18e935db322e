"""The entries of a kubeconfig, and how several files are merged."""

import os
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel

from glowplug.cluster.endpoint import NoCluster
from glowplug.sensitive import Sensitive


class BadKubeconfig(Exception):
    """Its message never quotes a value from the file, because that may be a credential."""


def _relative_to_file(path: str, info: ValidationInfo) -> str:
    if not path:
        return ""
    assert info.context
    return str(info.context["folder"] / path)


def _command_relative_to_file(command: str, info: ValidationInfo) -> str:
    is_searched_in_path = os.sep not in command
    return command if is_searched_in_path else _relative_to_file(command, info)


def _to_kebab(name: str) -> str:
    return name.replace("_", "-")


_FilePath = Annotated[str, AfterValidator(_relative_to_file)]


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=_to_kebab, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None}


class Cluster(_Model):
    server: str = ""
    certificate_authority: _FilePath = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[dict[str, Any]] = Field(default_factory=list)


class Variable(_Model):
    name: str
    value: str = ""


class Exec(_Model):
    model_config = ConfigDict(alias_generator=to_camel)

    api_version: str
    command: Annotated[str, AfterValidator(_command_relative_to_file)]
    args: list[str] = Field(default_factory=list)
    env: list[Variable] = Field(default_factory=list)
    install_hint: str = ""
    interactive_mode: str = "IfAvailable"
    provide_cluster_info: bool = False


class User(_Model):
    client_certificate: _FilePath = ""
    client_certificate_data: str = ""
    client_key: _FilePath = ""
    client_key_data: str = ""
    token: str = ""
    token_file: _FilePath = Field(default="", alias="tokenFile")
    username: str = ""
    password: str = ""
    exec: Exec | None = None
    auth_provider: dict[str, Any] | None = None
    as_user: str = Field(default="", alias="as")
    as_uid: str = ""
    as_groups: list[str] = Field(default_factory=list)
    as_user_extra: dict[str, list[str]] = Field(default_factory=dict)


class _Context(_Model):
    cluster: str = ""
    user: str = ""


class _Named(_Model):
    name: str = ""


class _NamedCluster(_Named):
    cluster: Cluster = Field(default_factory=Cluster)


class _NamedUser(_Named):
    user: User = Field(default_factory=User)


class _NamedContext(_Named):
    context: _Context = Field(default_factory=_Context)


class _File(_Model):
    current_context: str = ""
    clusters: list[_NamedCluster] = Field(default_factory=list)
    users: list[_NamedUser] = Field(default_factory=list)
    contexts: list[_NamedContext] = Field(default_factory=list)


N = TypeVar("N", bound=_Named)


class Selection(Sensitive, frozen=True):
    cluster: Cluster
    user: User


def select(paths: str, context_name: str) -> Selection:
    """The cluster and user of a context, or of the current one. `paths` is the value of KUBECONFIG."""
    merged = _merge(paths)
    context_name = context_name or merged.current_context
    if not context_name:
        raise BadKubeconfig("it has no current-context")
    context = _first_named(merged.contexts, context_name, "context").context
    cluster = _first_named(merged.clusters, context.cluster, "cluster").cluster
    if not context.user:
        return Selection(cluster, User())
    user = _first_named(merged.users, context.user, "user").user
    return Selection(cluster, user)


def _merge(paths: str) -> _File:
    """Whatever several files define is taken from the first of them. Missing files are skipped."""
    candidates = [Path(path).expanduser() for path in paths.split(os.pathsep) if path]
    existing = [path for path in candidates if path.exists()]
    if not existing:
        raise NoCluster(f"there is no kubeconfig at {paths}")

    merged = _File()
    for path in existing:
        file = _read(path)
        merged.current_context = merged.current_context or file.current_context
        merged.clusters += file.clusters
        merged.users += file.users
        merged.contexts += file.contexts
    return merged


def _read(path: Path) -> _File:
    try:
        content = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, ValueError):
        raise BadKubeconfig(f"{path} is not valid YAML") from None
    try:
        return _File.model_validate(content or {}, context={"folder": path.absolute().parent})
    except ValidationError as error:
        location = error.errors()[0]["loc"]
        place = ".".join(str(part) for part in location) or "the top level"
        raise BadKubeconfig(f"{path} has a missing or invalid value at {place}") from None


def _first_named(entries: list[N], name: str, kind: str) -> N:
    for entry in entries:
        if entry.name == name:
            return entry
    raise BadKubeconfig(f"it has no {kind} named {name!r}")
