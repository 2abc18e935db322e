import pytest

from glowplug.capabilities.vmimages import openshift
from glowplug.capabilities.vmimages.cleanup import KEPT_PODS
from glowplug.capabilities.vmimages.reconciler import RECONCILER
from glowplug.cluster.errors import Forbidden, NotFound
from glowplug.cluster.kinds import CONFIG_MAP, JOB, POD, SECRET
from glowplug.reconcile.outcome import HORIZON
from tests.support.vmimages import AWS_CONFIG, AWS_SECRET, BACKUP, RECORD, encoded
from tests.unit.vmimages.model import KEY, Model, environment


def built(**settings):
    model = Model(**settings)
    model.settle()
    return model


def building(**settings):
    model = Model(**settings)
    model.tick()
    return model


def put(model, target, **fields):
    model.api.put(target.kind, {"metadata": {"name": target.name, "namespace": target.namespace}, **fields})


@pytest.mark.parametrize(
    ("kata_config", "builds"),
    [
        ({"spec": {"enablePeerPods": True}}, 1),
        ({"spec": {"enablePeerPods": False}}, 0),
        ({}, 0),
        ({"spec": {"enablePeerPods": True}, "metadata": {"name": "k", "deletionTimestamp": "now"}}, 0),
    ],
)
def test_a_kata_config_decides(kata_config, builds):
    model = Model(state="auto")
    model.api.put(openshift.KATA_CONFIG, {"metadata": {"name": "k"}} | kata_config)
    model.settle()
    assert model.builds == builds


def test_only_a_list_that_was_read_says_that_no_image_is_wanted():
    model = built()
    model.configure(state="auto")

    def refuse(kind):
        if kind == openshift.KATA_CONFIG:
            raise error

    model.api.before_read, error = refuse, NotFound("no such API")
    assert list(model.settle()) == ["NoKataConfigApi"]
    error = Forbidden("no")
    with pytest.raises(Forbidden):
        model.plan()
    assert model.cloud == {model.values[KEY]}


@pytest.mark.parametrize(
    ("status", "reason", "state"),
    [
        ({"platformStatus": {"type": "AWS"}}, "Building", "waiting"),
        ({"platform": "Azure", "platformStatus": {}}, "SettingsMissing", "waiting"),
        ({"platformStatus": {"type": "BareMetal"}}, "Skipped", "done"),
        ({}, "ProviderUnknown", "waiting"),
    ],
)
def test_the_infrastructure_names_the_provider(status, reason, state):
    model = Model(provider=None)
    put(model, openshift.PLATFORM, status=status)
    assert [(outcome.reason, outcome.state) for outcome in model.tick().values()] == [(reason, state)]


def test_a_provider_is_added_by_configuration():
    model = Model(provider="GCP", vmType="CVM", providers={"gcp": {"key": "GCP_ID", "required": ["ZONE"]}})
    assert model.tick()["SettingsMissing"].message == "missing: ZONE"
    model.set(ZONE="a")
    assert "gcp-CVM-image-create-job.yaml" in model.tick()["NoJob"].fix
    text = model.manifests["data"]["aws-VM-image-create-job.yaml"]
    model.api.edit(CONFIG_MAP, model.manifests, {"data": {"gcp-CVM-image-create-job.yaml": text}})
    model.settle()
    assert model.cloud == {model.values["GCP_ID"]}


@pytest.mark.parametrize("state", ["present", "absent"])
def test_create_and_delete_wait_for_every_missing_setting(state):
    model = built() if state == "absent" else Model()
    model.configure(state=state)
    model.set(AWS_VPC_ID=None, AWS_REGION=" ")
    model.api.edit(SECRET, model.secret, {"data": encoded({"AWS_ACCESS_KEY_ID": "\n"})})
    outcome = model.tick()["SettingsMissing"]
    assert (outcome.message, outcome.after) == ("missing: AWS_ACCESS_KEY_ID, AWS_REGION, AWS_VPC_ID", None)
    assert not model.api.all(JOB)


@pytest.mark.parametrize(
    ("target", "fields", "before", "after"),
    [
        (openshift.WORKER_FIPS, {"spec": {"fips": True}}, None, "true"),
        (openshift.WORKER_FIPS, {"spec": {"fips": True}}, "", "true"),
        (openshift.WORKER_FIPS, {"spec": {"fips": True}}, "false", "false"),
        (openshift.INSTALL_CONFIG, {"data": {"install-config": "a: b\nfips: true\n"}}, None, "true"),
        (openshift.INSTALL_CONFIG, {"data": {"install-config": "fips: false\n"}}, None, None),
    ],
)
def test_fips_is_written_before_the_build(target, fields, before, after):
    model = Model(fips=None)
    put(model, target, **fields)
    model.set(BOOT_FIPS=before)
    model.tick()
    assert (model.builds, model.values.get("BOOT_FIPS")) == (1, after)


def test_a_running_build_belongs_to_the_schedule():
    assert building().tick()["Building"].after > HORIZON


def test_the_users_image_is_neither_replaced_nor_deleted():
    model = Model()
    model.set(**{KEY: "ami-theirs"})
    assert model.settle() == {}
    model.configure(state="absent")
    assert list(model.settle()) == ["NotOurs"]
    assert not model.started and model.values[KEY] == "ami-theirs"


def test_an_id_set_during_the_build_stands_and_only_ours_is_deleted():
    model = building()
    model.set(**{KEY: "ami-theirs"})
    assert {model.settle()["Unused"].subject} == model.cloud
    model.configure(state="absent")
    model.settle()
    assert not model.cloud and model.values[KEY] == "ami-theirs"


def test_an_image_finished_after_it_stopped_being_wanted_is_deleted():
    model = building()
    model.configure(state="absent")
    model.settle()
    assert len(model.started) == 2 and not model.cloud and model.values == AWS_CONFIG


def test_a_cleared_id_brings_a_new_image_but_not_for_ever():
    model = built()
    for _ in range(5):
        model.set(**{KEY: ""})
        outcomes = model.settle()
    assert len(model.cloud) == 3 and model.values[KEY] == "" and "IdKeepsVanishing" in outcomes


@pytest.mark.parametrize("in_secret", [True, False])
@pytest.mark.parametrize("key", ["AWS_ACCESS_KEY_ID", "AZURE_CLIENT_ID", "GCP_CREDENTIALS"])
def test_new_credentials_buy_no_more_images_but_a_new_setting_does(key, in_secret):
    model = built()
    for turn in range(5):
        rotated = {key: f"key-{turn}"}
        if in_secret:
            model.api.edit(SECRET, model.secret, {"data": encoded(rotated)})
        else:
            model.set(**rotated)
        model.set(**{KEY: ""})
        outcomes = model.settle()
    assert model.builds == 3 and "IdKeepsVanishing" in outcomes
    model.set(AWS_REGION="eu-west-1")
    model.settle()
    assert model.builds == 4


@pytest.mark.parametrize("printed", ["", "\n", "error: no image", "ami-1\nami-2\n", "\x1b[0mami-1"])
def test_a_result_that_is_not_one_word_is_a_failure(printed):
    model = building()
    model.succeed(printed)
    assert model.tick()["BadResult"].state == "failed"
    assert KEY not in model.values and len(model.api.all(POD)) == 1


def test_a_job_may_try_its_second_pod():
    model = building()
    model.fail(retried=True)
    assert list(model.tick()) == ["Building"]
    model.settle()
    assert model.cloud == {model.values[KEY]}


def test_tries_back_off_and_run_out_until_a_setting_changes():
    model, waits = building(), []
    for _ in range(3):
        model.fail()
        waits.append(model.tick()["BackoffLimitExceeded"].after)
        model.api.now += waits[-1] or 1e6
        model.tick()
    assert waits == [300, 600, None] and model.builds == 3

    model.api.edit(SECRET, model.secret, {"metadata": {"annotations": {"refreshed": "now"}}})
    model.tick()
    assert model.builds == 3
    changes = [
        lambda: model.api.edit(SECRET, model.secret, {"data": encoded({"AWS_ACCESS_KEY_ID": "new"})}),
        lambda: model.set(AWS_REGION="eu-west-1"),
        lambda: model.configure(timeout="3h"),
    ]
    for change in changes:
        change()
        model.tick()
        model.fail()
        assert "try 1 of 3" in model.tick()["BackoffLimitExceeded"].message
    assert len(model.api.all(POD)) == KEPT_PODS
    tags = {
        environment(job["spec"]["template"]["spec"]["containers"][0])["GLOWPLUG_BUILD"]
        for job in model.started
    }
    assert len(tags) == 1


def test_no_secret_reaches_a_message_a_record_or_a_dry_run():
    model, secret = Model(), AWS_SECRET["AWS_SECRET_ACCESS_KEY"]
    model.set(AZURE_CLIENT_SECRET="misplaced")
    shown = [action.preview() for step in model.plan().steps for action in step.actions]
    model.tick()
    model.fail(f"set -x\nlogin {secret} misplaced\n")
    outcome = model.tick()["BackoffLimitExceeded"]
    assert outcome.message.endswith("exited with 1: login *** ***")
    everything = str([shown, model.state, RECONCILER.observe(model.ctx, model.settings)])
    assert secret not in everything and "misplaced" not in everything


def test_an_image_that_cannot_be_pulled_is_waited_for_and_then_fails_the_job():
    model = building()
    model.report(model.running()[0], "Pending", create={"waiting": {"reason": "ImagePullBackOff"}})
    assert model.tick()["ImagePullFailed"].state == "waiting"
    model.api.now += 601
    assert model.tick()["ImagePullFailed"].state == "failed"


def test_times_in_the_future_hold_nothing_up():
    model = building()
    model.report(model.running()[0], "Pending", create={"waiting": {"reason": "ImagePullBackOff"}})
    model.api.now -= 3600
    assert model.tick()["ImagePullFailed"].state == "failed"
    model.api.now -= 3600
    model.settle()
    assert model.cloud == {model.values[KEY]}


def test_a_job_or_pod_that_someone_deleted_counts_as_a_try():
    model = building()
    model.api.remove(JOB, model.api.all(JOB)[0])
    assert model.tick()["JobDeleted"].after == 300
    model = building()
    model.succeed()
    model.api.remove(POD, model.api.all(POD)[0])
    assert model.tick()["ResultLost"].after == 300


@pytest.mark.parametrize(
    ("log", "deleted"),
    [
        ("(AuthFailure) for {id}", False),
        ("(InvalidAMIID.NotFound) ami-other", False),
        ("(InvalidAMIID.NotFound) {id}", True),
    ],
)
def test_a_failed_delete_keeps_the_id_unless_the_image_is_gone(log, deleted):
    model = built()
    image_id = model.values[KEY]
    model.configure(state="absent")
    model.tick()
    model.fail(log=log.format(id=image_id))
    model.tick()
    assert model.values[KEY] == ("" if deleted else image_id)
    model.configure()
    assert ("DeletionFailed" in model.tick()) != deleted


def test_a_pause_starts_nothing_but_collects_an_id():
    model = building()
    model.with_context(paused=True)
    model.settle()
    model.configure(state="absent")
    assert list(model.settle()) == ["Paused"]
    assert model.cloud == {model.values[KEY]}


def test_losing_the_record_and_its_backup_neither_kills_a_build_nor_starts_another():
    model = building()
    model.lose(RECORD)
    model.lose(BACKUP)
    assert list(model.tick()) == ["UnknownJob"]
    assert model.builds == len(model.running()) == 1


def test_teardown_sees_the_build_to_its_end_and_leaves_the_image():
    model = building(timeout="90m", cliImage="example.com/cli:1", providers={"gcp": {"key": "ID"}})
    model.settings = None
    assert list(model.tick()) == ["Building"]
    model.succeed()
    notices = []
    while (plan := model.plan()).steps:
        notices += [outcome.subject for outcome in plan.outcomes if outcome.reason == "ImageKept"]
        for action in (action for step in plan.steps for action in step.actions):
            action.run(model.ctx)
    assert notices == list(model.cloud) == [model.values[KEY]]
    assert not model.state.runs and not model.api.all(JOB)


def test_a_purge_deletes_the_image():
    model = building()
    model.settings = None
    model.with_context(purge=True)
    assert model.settle() == {}
    assert len(model.started) == 2 and not model.cloud and not model.state.runs
