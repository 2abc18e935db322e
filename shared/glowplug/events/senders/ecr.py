"""Amazon ECR, through EventBridge: pushes, the pull-through cache and replication."""

from glowplug.events.fields import Json, object_at, text_at, time_at
from glowplug.events.formats import Contents, Format, Ignored
from glowplug.events.pushes import pushed
from glowplug.events.sender import Sender

# For each type of event, what `detail` says when an image has arrived.
_IMAGE_ARRIVED = {
    "ECR Image Action": {"action-type": "PUSH", "result": "SUCCESS"},
    "ECR Pull Through Cache Action": {"sync-status": "SUCCESS"},
    "ECR Replication Action": {"action-type": "REPLICATE", "result": "SUCCESS"},
}
_DOMAIN_BY_REGION_PREFIX = {
    "cn-": "amazonaws.com.cn",
    "eusc-": "amazonaws.eu",
    "us-iso-": "c2s.ic.gov",
    "us-isob-": "sc2s.sgov.gov",
    "eu-isoe-": "cloud.adc-e.uk",
    "us-isof-": "csp.hci.ic.gov",
}


def _matches(event: Json) -> bool:
    return event.get("source") == "aws.ecr"


def _read(event: Json) -> Contents:
    detail = object_at(event, "detail")
    if not _announces_image(text_at(event, "detail-type"), detail):
        return [Ignored("it is not a successful push, replication or cache update")]
    account = text_at(event, "account")
    region = text_at(event, "region")
    return pushed(
        host=f"{account}.dkr.ecr.{region}.{_domain(region)}",
        repository=text_at(detail, "repository-name"),
        tag=text_at(detail, "image-tag"),
        digest=text_at(detail, "image-digest"),
        at=time_at(event, "time"),
    )


def _announces_image(detail_type: str, detail: Json) -> bool:
    expected = _IMAGE_ARRIVED.get(detail_type)
    if expected is None:
        return False
    return all(detail.get(key) == value for key, value in expected.items())


def _domain(region: str) -> str:
    for prefix, domain in _DOMAIN_BY_REGION_PREFIX.items():
        if region.startswith(prefix):
            return domain
    return "amazonaws.com"


SENDER = Sender(formats=[Format("ECR", _matches, _read)])
