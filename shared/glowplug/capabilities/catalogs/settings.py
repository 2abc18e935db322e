"""The `catalogs` key of config.yaml."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from glowplug.capabilities.catalogs.directory import check_directory
from glowplug.clouds.stores import check_url
from glowplug.config.model import Image, ObjectName, Seconds, Settings, Text, error_at, unique

_SHORTEST_RECHECK_SECONDS = 60

_PUBLIC_URL = re.compile(r"https?://[\w.-]+(:\d+)?(/[\w.~-]+)*", re.ASCII)
# A ClusterCatalog's status allows 525 characters for this URL and the catalog's name together.
_LONGEST_PUBLIC_URL = 250


def _check_public_url(url: str) -> str:
    url = url.rstrip("/")
    if len(url) > _LONGEST_PUBLIC_URL or not _PUBLIC_URL.fullmatch(url):
        raise ValueError("must be a plain http:// or https:// URL, such as http://glowplug.glowplug.svc")
    return url


PublicUrl = Annotated[Text, AfterValidator(_check_public_url)]
Directory = Annotated[Text, AfterValidator(check_directory)]
StoreUrl = Annotated[Text, AfterValidator(check_url)]
UnpackMethod = Literal["registry", "job"]


class Entry(Settings):
    name: ObjectName = Field(description="Its ConfigMap is glowplug-catalog-<name>.")
    ref: Image = Field(description="The image that holds the catalog.")
    pull_secret: ObjectName | None = Field(None, description="A pull Secret in Glowplug's namespace.")
    unpack: UnpackMethod | None = Field(None, description="Overrides catalogs.unpack.")
    directory: Directory | None = Field(None, description="Overrides catalogs.directory.")


class CatalogSettings(Settings):
    store: StoreUrl | None = Field(
        None,
        description="gs://bucket/prefix, s3://bucket/prefix or file:///folder.",
    )
    images: tuple[Entry, ...] = Field(
        (),
        description="Catalogs that need no Catalog object.",
    )
    objects: bool = Field(
        True,
        description="Unpack the cluster's Catalog objects too, if it has the CRD.",
    )
    cluster_catalogs: bool = Field(
        False,
        description="Unpack the cluster's ClusterCatalog objects too, if it has the CRD.",
    )
    public_url: PublicUrl | None = Field(
        None,
        description="Where clients reach `glowplug serve`. With it, anyone may read the catalogs there.",
    )
    unpack: UnpackMethod = Field(
        "registry",
        description="Stream the layers from the registry, or run the image in a Job.",
    )
    directory: Directory | None = Field(
        None,
        description="Where the catalog is in the image. Default: its label (not with a Job), or /configs.",
    )
    recheck: Seconds = Field(
        3600.0,
        description="How often a Job looks whether a tag has moved.",
    )
    run_as_root: bool = Field(
        False,
        description="Run the Job as root, for files that only root may read.",
    )
    retain: Seconds = Field(
        900.0,
        description="How long superseded content stays for those still reading it.",
    )

    @field_validator("images")
    @classmethod
    def _names_are_unique(cls, entries: Sequence[Entry]) -> Sequence[Entry]:
        return unique(entries, "name")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        needs_store = self.images or self.cluster_catalogs
        if needs_store and not self.store:
            raise error_at(["store"], "this key is required: it says where the content goes")
        if self.recheck < _SHORTEST_RECHECK_SECONDS:
            raise error_at(["recheck"], "must be at least 1m, since each check runs a pod")
        return self

    def uses_job(self, entry: Entry) -> bool:
        method = entry.unpack or self.unpack
        return method == "job"

    @property
    def runs_jobs(self) -> bool:
        reads_objects = self.objects or self.cluster_catalogs
        if reads_objects and self.unpack == "job":
            return True
        return any(self.uses_job(entry) for entry in self.images)
