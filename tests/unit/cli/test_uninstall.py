import pytest

from glowplug.admin.install import manifests
from glowplug.admin.inventory import KINDS
from glowplug.admin.namespace import was_made_with
from glowplug.admin.serve_deployment import ServeDeployment
from glowplug.manager.capabilities import CAPABILITIES
from glowplug.reconcile.ownership import INSTANCE

NAME, OURS = "f:kubernetes.io/metadata.name", f"f:{INSTANCE}"


def test_it_looks_for_every_kind_that_init_prints():
    text = "".join(f"{key}:\n" for key in (*CAPABILITIES, "gate"))
    printed = [*manifests(text, "ours"), *ServeDeployment().manifests(text, "ours")]
    assert {body["kind"] for body in printed} <= {"Namespace", *(kind.name for kind in KINDS)}
    assert all(body["metadata"]["labels"][INSTANCE] == "ours" for body in printed)


@pytest.mark.parametrize(
    ("made", "writers", "label", "expected"),
    [
        ("12:00:00", [[NAME, OURS]], "ours", True),
        ("12:00:00", [[OURS]], "ours", True),
        ("12:00:00", [[NAME], [OURS]], "ours", False),
        ("11:00:00", [[NAME, OURS]], "ours", False),
        ("12:00:00", [[NAME, OURS]], "another", False),
    ],
)
def test_whether_glowplug_made_the_namespace(made, writers, label, expected):
    fields = [{"fieldsV1": {"f:metadata": {"f:labels": {key: {} for key in keys}}}} for keys in writers]
    metadata = {"name": "ours", "labels": {INSTANCE: label}, "managedFields": fields}
    namespace = {"metadata": {**metadata, "creationTimestamp": f"2026-01-01T{made}Z"}}
    assert was_made_with(namespace, {"metadata": {"creationTimestamp": "2026-01-01T12:00:01Z"}}) is expected
    assert not was_made_with(namespace, None)
