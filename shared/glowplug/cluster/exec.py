"""Runs a command in a container and streams its output, as `kubectl exec` does."""

import json
from collections.abc import Generator, Sequence
from contextlib import suppress
from socket import SHUT_RDWR
from threading import TIMEOUT_MAX, Timer
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

import websocket

from glowplug.cluster.client import Cluster
from glowplug.cluster.endpoint import Endpoint
from glowplug.cluster.errors import ClusterUnavailable, error_for
from glowplug.cluster.kinds import POD, Json, ObjectRef
from glowplug.errors import GlowplugError

# The first byte of each message says which channel it belongs to.
_STDOUT = b"\x01"
_STDERR = b"\x02"
_STATUS = b"\x03"

_MAX_SILENCE_SECONDS = 30.0
_KEPT_STDERR_BYTES = 2000


class CommandFailed(GlowplugError):
    """The command ran and exited with an error. The message is the end of its standard error."""

    reason = "CommandFailed"


def stream(
    cluster: Cluster,
    pod: ObjectRef,
    container: str,
    command: Sequence[str],
) -> Generator[bytes, None, None]:
    """Yields the command's standard output.

    Kubernetes may drop the last bytes of a command that has already exited, so the caller must be able to
    tell whether the output is complete.
    """
    parameters = {
        "container": container,
        "command": command,
        "stdout": "true",
        "stderr": "true",
    }
    path = POD.path(pod.namespace, pod.name, "exec")
    query = urlencode(parameters, doseq=True)
    socket = _new_socket(cluster.transport.endpoint)
    # The library's timeout applies to each read, so a slow trickle of bytes would never reach it.
    timer = Timer(min(cluster.deadline.remaining, TIMEOUT_MAX), _interrupt, [socket])
    timer.daemon = True
    timer.start()
    try:
        _connect(socket, cluster, f"{path}?{query}")
        yield from _read_output(socket, cluster, pod)
    except websocket.WebSocketBadStatusException as error:
        raise error_for(error.status_code, error.resp_body or b"") from None
    except (websocket.WebSocketException, OSError, ValueError) as cause:
        cluster.deadline.check()
        raise cluster.transport.unreachable(cause) from None
    finally:
        timer.cancel()
        socket.shutdown()


def _interrupt(socket: Any) -> None:
    connection = socket.sock
    if connection:
        with suppress(OSError):
            connection.shutdown(SHUT_RDWR)


def _new_socket(endpoint: Endpoint) -> Any:
    tls_options: dict[str, Any] = {"context": endpoint.tls}
    if endpoint.server_name:
        tls_options["server_hostname"] = endpoint.server_name
    return websocket.WebSocket(sslopt=tls_options, skip_utf8_validation=True)


def _connect(socket: Any, cluster: Cluster, path: str) -> None:
    endpoint = cluster.transport.endpoint
    # This turns http into ws, and https into wss.
    server = "ws" + endpoint.server.rstrip("/").removeprefix("http")
    headers = cluster.transport.identity_headers()
    socket.connect(
        server + path,
        header=[f"{name}: {value}" for name, value in headers.items()],
        subprotocols=["v4.channel.k8s.io"],
        suppress_origin=True,
        redirect_limit=0,
        timeout=cluster.deadline.timeout(_MAX_SILENCE_SECONDS),
        **_proxy_options(endpoint.proxy),
    )


def _proxy_options(proxy: str) -> dict[str, object]:
    """The library reads the environment for any option that is not given, so all of them are."""
    if not proxy:
        return {"http_proxy_host": "unused", "http_proxy_port": 80, "http_no_proxy": ["*"]}
    parts = urlsplit(proxy)
    options: dict[str, object] = {
        "http_proxy_host": parts.hostname,
        "http_proxy_port": parts.port or 80,
        "http_no_proxy": ["-"],  # No host has this name.
    }
    if parts.username:
        username = unquote(parts.username)
        password = unquote(parts.password or "")
        options["http_proxy_auth"] = (username, password)
    return options


def _read_output(socket: Any, cluster: Cluster, pod: ObjectRef) -> Generator[bytes, None, None]:
    stderr = b""
    while True:
        socket.settimeout(cluster.deadline.timeout(_MAX_SILENCE_SECONDS))
        # Control frames are returned too, so that the server's pings cannot outlast the deadline.
        opcode, message = socket.recv_data(control_frame=True)
        if opcode == websocket.ABNF.OPCODE_CLOSE:
            raise ClusterUnavailable(f"the output of {pod} broke off")
        channel = message[:1]
        content = message[1:]
        if opcode != websocket.ABNF.OPCODE_BINARY or not content:
            continue

        if channel == _STDOUT:
            yield content
        elif channel == _STDERR:
            stderr = (stderr + content)[-_KEPT_STDERR_BYTES:]
        elif channel == _STATUS:
            _check_exit(json.loads(content), stderr)
            return


def _check_exit(status: Json, stderr: bytes) -> None:
    message = status.get("message", "")
    if status.get("reason") == "NonZeroExitCode":
        printed = stderr.decode(errors="replace").strip()
        raise CommandFailed(printed or message)
    if status.get("status") != "Success":
        raise ClusterUnavailable(f"the node could not run the command: {message}")
