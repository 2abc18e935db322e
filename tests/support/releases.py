"""Earlier releases, taken from the repository's history."""

import subprocess

import pytest

from tests.support.hosts import CHECKOUT

FIRST_RELEASE = "d3679bd"


def environ_for(commit, folder):
    """Unpacks a release into `folder`, and returns the variables that make a Python process run it."""
    archive = subprocess.run(["git", "archive", commit, "shared"], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {commit}, which this checkout lacks: {archive.stderr.decode()}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(folder / "shared")}
