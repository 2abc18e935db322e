"""The default AWS scripts, with the real AWS CLI, against moto."""

import uuid

import pytest

from tests.support.queues import aws_client, moto
from tests.support.vmimages import aws_cli, run_script


class Account:
    def __init__(self, environ, folder):
        self.ec2, self.folder, self.build = aws_client("ec2", environ), folder, uuid.uuid4().hex[:16]
        self.programs = aws_cli()
        self.source = self.ec2.register_image(Name=f"prebuilt-{self.build}")["ImageId"]
        login = {"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing"}
        self.environ = environ | login | {"GLOWPLUG_BUILD": self.build, "GLOWPLUG_SOURCE_IMAGE": self.source}

    def run(self, verb, **environment):
        return run_script("aws", verb, self.folder, self.programs, **self.environ | environment)

    def copy(self, name, tag=None):
        image = self.ec2.copy_image(Name=name, SourceImageId=self.source, SourceRegion="us-east-1")["ImageId"]
        found = self.ec2.describe_images(ImageIds=[image])["Images"][0]
        made = [image, found["BlockDeviceMappings"][0]["Ebs"]["SnapshotId"]]
        if tag:
            self.ec2.create_tags(Resources=made, Tags=[{"Key": "glowplug-build", "Value": tag}])
        return made

    def holdings(self):
        images = self.ec2.describe_images(Owners=["self"])["Images"]
        snapshots = self.ec2.describe_snapshots()["Snapshots"]
        return {each["ImageId"] for each in images} | {each["SnapshotId"] for each in snapshots}


@pytest.fixture(scope="module")
def endpoint():
    with pytest.MonkeyPatch.context() as patch, moto() as environ:
        patch.setenv("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")  # Over a thousand, and slow to list.
        yield environ


@pytest.fixture
def account(endpoint, tmp_path):
    return Account(endpoint, tmp_path)


def test_a_copy_is_made_and_then_deleted_with_its_snapshot_and_nothing_else(account):
    account.copy("by-hand")
    account.copy("of-another-cluster", tag="another")
    before = account.holdings()

    created = account.run("create")
    assert created.returncode == 0, created.stderr
    image = (account.folder / "image-id").read_text().strip()
    assert image in account.holdings() and len(account.holdings() - before) == 2

    deleted = account.run("delete", PODVM_AMI_ID=image)
    assert deleted.returncode == 0, deleted.stderr
    assert account.holdings() == before


def test_a_second_try_takes_up_the_copy_that_the_first_began(account):
    image, _ = account.copy(f"glowplug-podvm-{account.build}")
    before = account.holdings()
    assert account.run("create").returncode == 0
    assert (account.folder / "image-id").read_text() == f"{image}\n"
    assert account.holdings() == before


def test_an_image_that_is_gone_counts_as_deleted_and_its_snapshot_still_goes(account):
    image, take_snapshot = account.copy("half-deleted", tag=account.build)
    account.ec2.deregister_image(ImageId=image)
    assert account.run("delete", PODVM_AMI_ID=image).returncode == 0
    assert take_snapshot not in account.holdings()


def test_an_image_without_the_tag_is_left_alone(account):
    made = account.copy("untagged")
    refused = account.run("delete", PODVM_AMI_ID=made[0])
    assert refused.returncode == 1 and "lacks the tag" in refused.stderr
    assert account.holdings() >= set(made)


def test_a_source_that_is_not_there_fails_with_no_id(account):
    failed = account.run("create", GLOWPLUG_SOURCE_IMAGE="ami-00000000")
    assert failed.returncode and "InvalidAMIID.NotFound" in failed.stderr
    assert not (account.folder / "image-id").exists()
