"""How a call to the API server fails."""

import json

from glowplug.errors import GlowplugError, Unavailable


class ClusterUnavailable(Unavailable):
    reason = "ClusterUnavailable"
    fix = "Check that the API server is up and can be reached from here."

    retry_after = 0.0
    """The seconds that the API server asked us to wait, if it did."""


class TooManyRequests(ClusterUnavailable):
    """The API server is up, but it is throttling us."""


class ApiError(GlowplugError):
    """The API server answered, and refused the request."""

    reason = "Refused"
    fix = "Check the cluster's admission policies and quotas."


class Unauthorized(ApiError):
    reason = "Unauthorized"
    fix = "Check the credentials that reach the cluster."


class Forbidden(ApiError):
    """RBAC refused. A refusal by admission or a quota is a plain ApiError, though its status is 403 too."""

    reason = "Forbidden"
    fix = "Apply the RBAC for this configuration: glowplug init config.yaml | kubectl apply -f -"


class NotFound(ApiError):
    """The object, its namespace or its whole kind is not there."""

    reason = "NotFound"
    fix = "Check that the namespace and the API exist."


class Conflict(ApiError):
    """Someone else wrote first."""

    reason = "Conflict"


class Expired(ApiError):
    """A list's continue token or a watch's resourceVersion is too old."""

    reason = "Expired"


_ERROR_BY_STATUS: dict[int, type[GlowplugError]] = {
    401: Unauthorized,
    404: NotFound,
    408: ClusterUnavailable,
    409: Conflict,
    410: Expired,
    429: TooManyRequests,
}


def error_for(status: int, body: bytes) -> GlowplugError:
    """The error for an HTTP response that is not a success."""
    message = _message(status, body)
    if status >= 500:
        return ClusterUnavailable(message)
    is_from_rbac = 'User "' in message and " cannot " in message
    if status == 403 and is_from_rbac:
        return Forbidden(message)
    error_type = _ERROR_BY_STATUS.get(status, ApiError)
    return error_type(message)


def _message(status: int, body: bytes) -> str:
    try:
        message = json.loads(body)["message"]
    except (ValueError, KeyError, TypeError):
        # The body is not a Status object, so it probably comes from a proxy.
        excerpt = body[:200].decode(errors="replace").strip()
        return f"the API server answered {status}: {excerpt}"
    return str(message)[:1000]
