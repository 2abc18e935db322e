"""Which of the Azure CLI's errors the default delete Job takes to mean that an image is gone."""

import pytest

from tests.support.vmimages import run_script

AZ = """#!/bin/sh
[ "$1 $2" = "resource show" ] || exit 0
echo "$ANSWER" >&2
exit "$EXIT_CODE"
"""
SETTINGS = ("TENANT_ID", "CLIENT_ID", "CLIENT_SECRET", "RESOURCE_GROUP", "SUBSCRIPTION_ID", "IMAGE_ID")


@pytest.mark.parametrize(
    ("exit_code", "answer", "is_gone"),
    [
        (3, "ERROR: (ResourceNotFound) The Resource was not found.", True),
        (3, "ERROR: (ParentResourceNotFound) The parent resource was not found.", True),
        (3, "ERROR: (ResourceGroupNotFound) Resource group 'group' could not be found.", True),
        (3, "ERROR: (NotFound) The entity was not found in this Azure location.", True),
        (3, "ERROR: Operation returned an invalid status 'Not Found'", False),
        (3, "ERROR: (SubscriptionNotFound) The subscription could not be found.", False),
        (1, "ERROR: (InternalServerError) Try again.", False),
    ],
)
def test_only_azures_own_error_means_gone(tmp_path, exit_code, answer, is_gone):
    (tmp_path / "az").write_text(AZ)
    (tmp_path / "az").chmod(0o755)
    environment = {f"AZURE_{key}": "example" for key in SETTINGS}
    environment |= {"GLOWPLUG_BUILD": "b1", "ANSWER": answer, "EXIT_CODE": str(exit_code)}
    deleted = run_script("azure", "delete", tmp_path, tmp_path, **environment)
    assert (deleted.returncode == 0) == is_gone
    assert is_gone or answer in deleted.stderr
