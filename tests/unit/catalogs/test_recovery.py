"""What is kept of a catalog whose record is damaged."""

import pytest

from glowplug.capabilities.catalogs import layout
from glowplug.capabilities.catalogs.layout import Counts
from glowplug.capabilities.catalogs.records import CATALOG, plain_keys
from glowplug.capabilities.catalogs.state import Content, Source, State
from glowplug.cluster.kinds import CONFIG_MAP, ObjectRef

DIGEST = f"sha256:{'1' * 64}"
IMAGE = f"r.example/c@{DIGEST}"
FOLDER = layout.folder("gs://bucket/prod", "hub", DIGEST, "0a1b2c3d")
CONTENT = Content(FOLDER, IMAGE, "", Counts(1, 2, 3, 6, 4, 500), (6, 900), at=1_800_000_000)
STATE = State("hub", Source("r.example/c:latest", "gs://bucket/prod"), IMAGE, CONTENT)


def damaged(**keys):
    body = CATALOG.encode(ObjectRef(CONFIG_MAP, "ns", "glowplug-catalog-hub"), STATE)
    body["metadata"]["resourceVersion"] = "1"
    body["data"] |= {"state.json": "{oops", **keys}
    record = CATALOG.decode_or_empty(body)
    assert record.is_damaged
    return record.value


def test_readers_keep_every_key_about_the_content():
    state = damaged()
    assert (state.name, state.phase) == ("hub", "Pending")
    assert plain_keys(state) | {"phase": "Unpacked", "message": STATE.message} == plain_keys(STATE)


@pytest.mark.parametrize(
    "keys",
    [
        {"contentURL": "gs://bucket/all.json"},
        {"contentURL": "file:///all.json"},
        {"contentURL": "gs://bucket/prod/v1/all.json"},
        {"contentURL": f"{FOLDER}/../../all.json"},
        {"contentURL": CONTENT.url.replace("/hub.", "/other.")},
        {"contentURL": CONTENT.url.replace("gs://bucket", "file:///data/..")},
        {"contentURL": ""},
        {"packages": "many"},
        {"unpackedAt": "{oops"},
    ],
)
def test_keys_that_are_damaged_too_name_no_folder_to_delete(keys):
    state = damaged(**keys)
    assert (state.content, state.retired) == (None, ())
