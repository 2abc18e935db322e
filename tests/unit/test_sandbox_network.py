import subprocess
import sys

import pytest

from tests.sandbox.layout import CHECKOUT

PROGRAM = """
import socket
from tests.sandbox import network

network.isolate()
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
print(len(open("/proc/self/net/route").readlines()[1:]), "routes")
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=CHECKOUT, capture_output=True, text=True)


def test_an_isolated_process_has_loopback_and_no_route_out():
    probe = python("-m", "tests.sandbox.network")
    if probe.returncode:
        pytest.skip(f"this machine allows no network namespace: {probe.stderr}")
    assert python("-c", PROGRAM).stdout == "0 routes\n"
