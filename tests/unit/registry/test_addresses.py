"""No test here opens a connection: the resolver and the function that connects are both mocks."""

import socket

import pytest

from glowplug.deadline import Deadline
from glowplug.registry.addresses import ForbiddenAddress, is_forbidden_host
from glowplug.registry.client import Connections, Registry
from glowplug.registry.errors import CannotConnect
from glowplug.registry.reference import ImageRef


@pytest.fixture
def network(monkeypatch):
    """`answers` are what any name resolves to, and `tried` the addresses that were connected to."""

    class Network:
        answers = ()
        tried = ()

    def resolve(host, port, *args, **options):
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (answer, port)) for answer in Network.answers]

    def connect(address, *args, **options):
        Network.tried += (address[0],)
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr("urllib3.util.connection.create_connection", connect)
    return Network


def ask(host, **environ):
    Registry(Connections(environ), [], Deadline(5)).digest(ImageRef(host, "app", "1"))


@pytest.mark.parametrize("environ", [{}, {"HTTPS_PROXY": "http://127.0.0.1:1"}])
@pytest.mark.parametrize(
    "host",
    [
        "169.254.169.254",
        "169.254.170.2:80",
        "2852039166:80",
        "0xa9.0xfe.0xa9.0xfe",
        "0251.0376.0251.0376",
        "[fe80::1]:80",
        "[fd00:ec2::254]",
        "[::ffff:169.254.169.254]",
        "100.100.100.200",
        "168.63.129.16",
        "metadata.google.internal",
        "METADATA.google.internal.:80",
        "metadata:80",
    ],
)
def test_a_metadata_address_is_refused_however_it_is_written(network, host, environ):
    assert is_forbidden_host(host)
    with pytest.raises(ForbiddenAddress):
        ask(host, **environ)
    assert network.tried == ()


def test_a_name_that_resolves_to_one_is_refused(network):
    network.answers = ("192.0.2.1", "169.254.169.254")
    with pytest.raises(ForbiddenAddress):
        ask("registry.example.com")
    assert network.tried == ()


def test_only_the_addresses_that_were_checked_are_connected_to(network):
    network.answers = ("192.0.2.1", "10.0.0.1")
    with pytest.raises(CannotConnect, match="refuses connections"):
        ask("registry.example.com")
    assert network.tried == network.answers
