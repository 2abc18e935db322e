from datetime import datetime

import pytest

from glowplug.clouds.aws import eks, sdk


@pytest.mark.parametrize("region", ["eu-west-1", "us-gov-west-1", "cn-north-1", "us-iso-east-1"])
def test_the_token_on_lambda_is_the_one_that_the_sdks_client_signs(monkeypatch, region):
    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: datetime(2026, 1, 2))
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of/the+role=")
    sdk.forget()
    elsewhere = eks._token("prod", region)
    sdk.forget()
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "glowplug")
    try:
        assert eks._token("prod", region) == elsewhere
    finally:
        sdk.forget()
