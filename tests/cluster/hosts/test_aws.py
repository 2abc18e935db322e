import base64
import hashlib
import hmac
import json
import time
from datetime import UTC, datetime
from functools import reduce
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest

from glowplug.clouds.aws import eks, sdk
from glowplug.errors import Unavailable
from glowplug.hosts.aws_lambda import invoke
from glowplug.hosts.instance import Instance
from tests.support import payloads
from tests.support.api_front import front_of
from tests.support.hosts import aws_lambda, post, serve
from tests.support.queues import SqsQueue, aws_client
from tests.support.waiting import eventually


def test_a_burst_of_a_thousand_events_leaves_one_chain_which_ends(glowplug, shop, aws):
    glowplug.configure(shop.config("v1", maxParallel=1))
    for node in shop.fleet.names:
        shop.fleet.hold(node)
    queue = SqsQueue(aws)
    environ = shop.environ | aws | {"GLOWPLUG_QUEUE": queue.url}
    with (
        aws_lambda("push", environ) as push,
        aws_lambda("tick", environ, timeout=3) as one,  # Lambda's limit ends each turn, not the setting.
        aws_lambda("tick", environ, timeout=3) as two,
    ):
        for _ in range(20):
            assert push.invoke(payloads.sqs(*(shop.event() for _ in range(50)))) == {"batchItemFailures": []}
        assert queue.depth() == 20
        with queue.feeding(one, two):
            eventually(lambda: queue.depth() == 1)
            turns = len(queue.batches)

            def three_more_turns():
                depths.append(queue.depth())
                return len(queue.batches) >= turns + 3

            depths = []
            eventually(three_more_turns)
            assert set(depths) <= {1, 2}  # The next message is sent before the last is deleted.
            assert len(shop.jobs()) == 1
            for node in shop.fleet.names:
                shop.fleet.release(node)
            eventually(lambda: shop.is_warm() and queue.depth() == 0)


def test_a_function_url_takes_its_token_from_secrets_manager(idle, aws):
    secret = aws_client("secretsmanager", aws).create_secret(Name=idle.namespace, SecretString="new,old")
    with aws_lambda("push", idle.environ | aws | {"GLOWPLUG_WEBHOOK_TOKEN_SECRET": secret["ARN"]}) as push:
        assert post(push, payloads.ecr(), "guess").status == 401
        assert post(f"{push}/?token=old", payloads.ecr()).json()["hints"] == 1


def test_serve_pulls_from_a_queue(shop, aws):
    queue = SqsQueue(aws)
    for body in ("{", json.dumps(payloads.sns_notification(shop.event()))):
        queue.send(body)
    with serve(shop.environ | aws, "--interval=0", f"--pull={queue.url}"):
        eventually(lambda: shop.is_warm() and queue.depth() == 0)


def signed_at(token, cluster):
    """When an EKS token was signed, or 0 if the signature is wrong: what STS checks, without the SDK."""
    url = urlsplit(base64.urlsafe_b64decode(token.removeprefix("k8s-aws-v1.") + "===").decode())
    query = dict(parse_qsl(url.query))
    signature, date = query.pop("X-Amz-Signature"), query["X-Amz-Date"]
    scope = f"{date[:8]}/eu-west-1/sts/aws4_request"
    headers = f"host:sts.eu-west-1.amazonaws.com\nx-k8s-aws-id:{cluster}\n\nhost;x-k8s-aws-id"
    parameters = urlencode(sorted(query.items()), quote_via=quote)
    request = f"GET\n/\n{parameters}\n{headers}\n{hashlib.sha256().hexdigest()}"
    text = f"AWS4-HMAC-SHA256\n{date}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    parts = (*scope.split("/"), text)
    expected = reduce(lambda key, part: hmac.digest(key, part.encode(), "sha256"), parts, b"AWS4testing")
    is_valid = signature == expected.hex() and query["Action"] == "GetCallerIdentity" and "=" not in token
    return is_valid and datetime.strptime(date, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC).timestamp()


def test_eks_is_reached_with_a_presigned_token_that_is_renewed(sandbox, idle, monkeypatch):
    monkeypatch.setattr(eks, "_TOKEN_SECONDS", 1)
    sdk.forget()
    with front_of(idle) as front:
        instance = Instance(
            {
                "GLOWPLUG_NAMESPACE": idle.namespace,
                "GLOWPLUG_EKS_CLUSTER": "arn:aws:eks:eu-west-1:111122223333:cluster/prod",
                "GLOWPLUG_EKS_ENDPOINT": f"https://{front.address}",
                "GLOWPLUG_CLUSTER_CA": payloads.encoded(sandbox.ca_file.read_text()),
            }
        )
        front.accepts = lambda token: signed_at(token, "staging")
        with pytest.raises(Unavailable, match="401"):
            invoke(instance, "tick", {}, None)
        now = time.time()
        eventually(lambda: time.time() > now + 2)
        front.accepts = lambda token: signed_at(token, "prod") > now
        assert invoke(instance, "tick", {}, None)["outcomes"] == {} and front.requests
