import json
import subprocess

import pytest
import yaml

from glowplug.capabilities.vmimages.job import all_containers
from glowplug.capabilities.vmimages.manifests import script
from glowplug.capabilities.vmimages.user_manifests import BadManifest, parse
from glowplug.cluster.kinds import CONFIG_MAP, JOB, SECRET
from glowplug.config.document import ConfigError
from glowplug.manager import configuration
from tests.support.vmimages import CREATE, create_job, encoded
from tests.unit.vmimages.model import Model, environment, merged

AZURE = ("TENANT_ID", "CLIENT_ID", "CLIENT_SECRET", "RESOURCE_GROUP", "SUBSCRIPTION_ID", "REGION")
TEXT = yaml.safe_dump(create_job())


def pod(**fields):
    return {"spec": {"template": {"spec": fields}}}


@pytest.mark.parametrize(
    ("patch", "fault"),
    [
        ({"kind": "Pod"}, "batch/v1 Job"),
        ({"metadata": None}, "metadata.name is required"),
        ({"metadata": {"labels": ["a"]}}, "must be keys and values"),
        ({"spec": {"parallelism": 2}}, "parallelism must be 1"),
        ({"spec": {"completions": 2}}, "completions must be 1"),
        ({"spec": {"backoffLimit": None}}, "backoffLimit must be 1"),
        ({"spec": {"template": "none"}}, "Never; the pod must have a list of containers"),
        (pod(restartPolicy="OnFailure"), "restartPolicy must be Never"),
        (pod(containers=[{"name": "result", "env": {"A": "b"}}]), "env must be a list"),
    ],
)
def test_a_broken_rule_is_named(patch, fault):
    with pytest.raises(BadManifest, match=f"^{CREATE}: .*{fault}"):
        parse(CREATE, json.dumps(merged(create_job(), patch)))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "expected one"),
        (f"{TEXT}---\n{TEXT}", "expected one"),
        ("a: b\n\tc: d", "line 2"),
        ("\0", "YAML"),
    ],
)
def test_what_is_no_manifest_is_refused(text, fault):
    with pytest.raises(BadManifest, match=fault):
        parse(CREATE, text)


@pytest.mark.parametrize("text", [f"\ufeff{TEXT}", TEXT.replace("\n", "\r\n"), f"---\n{TEXT}---\n"])
def test_a_manifest_is_read_however_it_was_saved(text):
    assert parse(CREATE, text) == create_job()


def test_a_job_saved_from_a_cluster_loses_what_would_refuse_it_or_lose_the_id():
    generated = {"labels": {"batch.kubernetes.io/controller-uid": "old", "team": "a"}}
    spec = {"selector": {}, "ttlSecondsAfterFinished": 0, "template": {"metadata": generated}}
    saved = merged(create_job(), {"metadata": {"uid": "old"}, "spec": spec, "status": {"succeeded": 1}})
    model = Model()
    model.api.edit(CONFIG_MAP, model.manifests, {"data": {CREATE: json.dumps(saved)}})
    model.tick()
    (job,) = model.api.all(JOB)
    assert "old" not in json.dumps(job) and "status" not in job
    assert not {"selector", "ttlSecondsAfterFinished"} & set(job["spec"])
    assert job["spec"]["template"]["metadata"]["labels"]["team"] == "a"
    assert (job["metadata"]["namespace"], job["spec"]["activeDeadlineSeconds"]) == ("peer", 7200)


@pytest.mark.parametrize("provider", ["aws", "azure"])
@pytest.mark.parametrize("vm_type", ["VM", "CVM"])
def test_the_default_jobs_keep_the_rules(provider, vm_type):
    model = Model(provider=provider, vmType=vm_type)
    model.api.remove(CONFIG_MAP, model.manifests)
    model.api.edit(SECRET, model.secret, {"data": encoded({f"AZURE_{key}": "x" for key in AZURE})})
    assert "NoSourceImage" in model.tick()
    model.configure(provider=provider, vmType=vm_type, sourceImage="prebuilt")
    model.tick()
    build, _ = all_containers(parse("default", json.dumps(model.started[0])))
    assert build["command"][-1] == script(provider, "create")
    assert subprocess.run(["sh", "-n", "-c", build["command"][-1]]).returncode == 0
    assert "$$" not in build["command"][-1]  # The kubelet would make it one.
    assert environment(build).items() >= {
        ("GLOWPLUG_VM_TYPE", vm_type),
        ("GLOWPLUG_SOURCE_IMAGE", "prebuilt"),
    }


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ("vmType: cvm", "must be 'VM' or 'CVM'"),
        ("tries: 0", "tries"),
        ("timeout: 0", "timeout"),
        ("sourceImage: two words", "one word"),
        ("providers: {gcp: {}}", "key is required"),
        ("providers: {gcp: {key: image-id}}", "environment variable"),
    ],
)
def test_a_bad_setting_is_named_with_its_line(settings, fault):
    with pytest.raises(ConfigError, match=f"line 2: .*{fault}"):
        configuration.parse(f"vmImages:\n  {settings}\n")
