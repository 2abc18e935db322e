"""Rebuilds what it can of a catalog's state when the record is damaged.

Readers follow `contentURL`, which is a plain key beside the damaged state. So the content that it names goes
on being served until a new unpack replaces it.
"""

from collections.abc import Mapping

from msgspec.structs import fields

from glowplug.capabilities.catalogs import layout
from glowplug.capabilities.catalogs.layout import Counts
from glowplug.capabilities.catalogs.state import Content, Source, State
from glowplug.clouds.stores import check_url
from glowplug.cluster.units import parse_time


def recover_state(name: str, plain_keys: Mapping[str, str]) -> State:
    try:
        content = _recover_content(name, plain_keys)
    except (KeyError, ValueError):
        content = None
    return State(name=name, source=Source(ref=plain_keys.get("ref", "")), content=content)


def _recover_content(name: str, plain_keys: Mapping[str, str]) -> Content:
    folder = plain_keys["contentURL"].removesuffix(f"/{layout.ALL_JSON}")
    # The folder will be deleted once it is replaced. These keys may be damaged too, so check its form.
    check_url(layout.store_of(folder))
    if not layout.is_folder_of(folder, name):
        raise ValueError(f"{folder} is not a folder of this catalog")

    counts = {}
    for count in fields(Counts):
        counts[count.name] = int(plain_keys[count.name])
    return Content(
        folder=folder,
        image=plain_keys["image"],
        directory="",
        counts=Counts(**counts),
        stored=(0, 0),
        at=parse_time(plain_keys["unpackedAt"]),
        needs_replacing=True,
    )
