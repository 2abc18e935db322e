"""What a new instance of `push` imports for its first event. Imports are most of a cold start.

Each test runs the function under its platform's own runtime, until it has made a Job and requeued the rest.
Before you add a package to a list here, try importing it inside the function that needs it.
"""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import packages_distributions

import grpc
import pytest

from tests.support.google import google_cloud
from tests.support.hosts import aws_lambda, functions_framework, post
from tests.support.registries import StubRegistry
from tests.support.waiting import eventually

pytestmark = pytest.mark.starts_hosts

CAPABILITIES = {"warm", "pullsecrets", "catalogs", "vmimages", "che"}

# What Glowplug imports, each with the packages that it brings along.
PYDANTIC = "pydantic pydantic_core annotated_types typing_extensions typing_inspection"
CLOUDEVENTS = "cloudevents deprecation packaging"
BOTO3 = "boto3 botocore dateutil jmespath s3transfer six"
GOOGLE_AUTH = "google.auth google.oauth2 requests charset_normalizer idna cryptography _cffi_backend bcrypt"
PUBSUB = (
    "google.pubsub_v1 google.api google.api_core google.iam google.rpc google.type "
    "google.protobuf google._upb proto grpc grpc_status opentelemetry"
)
# What the platforms import.
LAMBDA_RUNTIME = "awslambdaric runtime_client simplejson"
FUNCTIONS_FRAMEWORK = (
    "functions_framework google.cloud.functions google.cloud.functions_v1 "
    "flask blinker click gunicorn itsdangerous jinja2 markupsafe werkzeug simplejson"
)

ON_BOTH = set(f"msgspec yaml urllib3 certifi {PYDANTIC} {CLOUDEVENTS}".split())
ON_LAMBDA = set(f"{LAMBDA_RUNTIME} {BOTO3}".split())
ON_CLOUD_RUN = set(f"{FUNCTIONS_FRAMEWORK} {GOOGLE_AUTH} {PUBSUB}".split())


@contextmanager
def on_lambda(cluster, environ):
    with StubRegistry() as sqs:
        sqs.intercept = lambda request: (200, {}, b"{}")
        queue = {"GLOWPLUG_QUEUE": f"{sqs.url}/111122223333/glowplug"}
        with aws_lambda("push", environ | cluster.as_eks() | queue) as function:
            yield function


@contextmanager
def on_cloud_run(cluster, environ):
    with google_cloud() as google, pubsub_that_accepts_everything() as pubsub:
        queue = {"GLOWPLUG_QUEUE": "projects/test/topics/glowplug", "PUBSUB_EMULATOR_HOST": pubsub}
        with functions_framework("push", environ | cluster.as_gke() | google.environ | queue) as function:
            yield function


@contextmanager
def pubsub_that_accepts_everything():
    publish = grpc.unary_unary_rpc_method_handler(lambda request, context: b"")
    publisher = grpc.method_handlers_generic_handler("google.pubsub.v1.Publisher", {"Publish": publish})
    server = grpc.server(ThreadPoolExecutor(1), [publisher])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(grace=None).wait()


def modules_imported_for_a_push(cluster, platform):
    environ = {
        "PYTHONVERBOSE": "1",  # Python then logs each module that it imports.
        "GLOWPLUG_WEBHOOK_TOKEN": "token",
        "STORAGE_EMULATOR_HOST": cluster.registry.url,  # A request for a bucket must not leave this machine.
    }
    with platform(cluster, environ) as function:

        def makes_a_job():
            assert post(function, cluster.push_event(), "token").status == 200
            return cluster.api.list("jobs")

        eventually(makes_a_job)  # On a busy machine, the first event may be requeued whole.
        return set(re.findall(r"import '([\w.]+)' #", function.output()))


def packages(modules):
    """The third-party packages. Google's share a namespace, so they are named as `google.cloud.storage`."""
    installed = packages_distributions().keys() - sys.stdlib_module_names - {"glowplug"}
    found = set()
    for module in modules:
        package = re.match(r"(google\.(cloud\.)?)?\w+", module)[0]
        if package.partition(".")[0] in installed:
            found.add(package)
    return found


def glowplugs_folders(modules):
    return {part for module in modules if module.startswith("glowplug.") for part in module.split(".")}


PLATFORMS = pytest.mark.parametrize(
    ("platform", "allowed"),
    [
        pytest.param(on_lambda, ON_BOTH | ON_LAMBDA, id="lambda"),
        pytest.param(on_cloud_run, ON_BOTH | ON_CLOUD_RUN, id="cloud-run"),
    ],
)


@PLATFORMS
def test_a_push_imports_no_capability_that_is_off(cluster, platform, allowed):
    cluster.install(cluster.warm_only())
    modules = modules_imported_for_a_push(cluster, platform)
    assert glowplugs_folders(modules) & CAPABILITIES == {"warm"}
    assert "glowplug.cli" not in modules
    assert sorted(packages(modules) - allowed) == []


@PLATFORMS
def test_a_push_imports_no_more_packages_with_every_capability_on(cluster, platform, allowed):
    config = cluster.all_five()
    # With Catalog objects on, `catalogs` has to look at every push.
    config["catalogs"] = {"store": "gs://catalogs", "objects": True}
    cluster.install(config)
    modules = modules_imported_for_a_push(cluster, platform)
    assert glowplugs_folders(modules) >= CAPABILITIES
    assert sorted(packages(modules) - allowed) == []
