"""ServiceAccounts, and teardown."""

from glowplug.events.triggers import Change
from tests.support.pullsecrets import failures, namespace_event


def test_chosen_accounts_gain_the_secret_and_lose_it_with_the_label(glowplug, tenants, host, serving):
    serving(serviceAccounts=["default", "later", "manual"])
    name = tenants.namespace(host)
    tenants.put_account(name, "default", "theirs")
    tenants.put_account(name, "manual", host)
    tenants.put_account(name, "other")
    assert not failures(glowplug.tick())
    tenants.put_account(name, "later")
    glowplug.handle(Change("create", "", "serviceaccounts", name, "later"))

    def entries():
        return [tenants.account_secrets(name, account) for account in ("default", "later", "manual", "other")]

    assert entries() == [["theirs", host], [host], [host], []]
    tenants.label(name, host, None)
    glowplug.handle(namespace_event(name))
    assert entries() == [["theirs"], [], [host], []]
    assert "annotations" not in tenants.admin.get("ServiceAccount", "later", name)["metadata"]


def test_an_account_that_is_no_longer_chosen_loses_it(glowplug, tenants, host, serving):
    serving(serviceAccounts=["*"])
    name = tenants.namespace(host)
    tenants.put_account(name, "other")
    glowplug.tick()
    assert tenants.account_secrets(name, "other") == [host]
    glowplug.configure({"pullSecrets": {"registries": [{"host": host, "serviceAccounts": ["default"]}]}})
    assert not failures(glowplug.tick())
    assert (tenants.account_secrets(name), tenants.account_secrets(name, "other")) == ([host], [])


def test_teardown_removes_all_that_is_ours_and_nothing_else(glowplug, tenants, host, serving):
    serving(serviceAccounts=["default"])
    ours, theirs = tenants.namespace(host), tenants.namespace(host)
    tenants.put_account(ours, "default", "other")
    tenants.put_eatr_secret(theirs, host)
    glowplug.tick()
    assert (tenants.account_secrets(ours), tenants.account_secrets(theirs)) == (["other", host], [])

    glowplug.configure({})
    assert not failures(glowplug.sync())
    left = tenants.admin.list("Secret", fields=f"metadata.name={host}")
    assert [secret["metadata"]["namespace"] for secret in left] == [theirs]
    assert tenants.account_secrets(ours) == ["other"]
    assert not tenants.admin.list("ConfigMap", glowplug.namespace, "glowplug.dev/capability=pullSecrets")
    assert "pullSecrets" not in glowplug.status()["capabilities"]
