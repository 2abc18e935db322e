"""Which proxy is used, and what it is told. Nothing here opens a connection."""

import base64

import pytest

from glowplug.errors import GlowplugError
from glowplug.net import new_pool, proxy_for


@pytest.mark.parametrize(
    ("no_proxy", "proxied"),
    [("", True), ("*", False), ("a.test, example.com", False), (".example.com", False), ("ample.com", True)],
)
def test_no_proxy(no_proxy, proxied):
    environ = {"HTTPS_PROXY": "proxy.test:3128", "no_proxy": no_proxy}
    assert proxy_for("https://r.example.com/v2/", environ) == "http://proxy.test:3128" * proxied


@pytest.mark.parametrize(
    ("entry", "host", "is_exempt"),
    [
        ("*.example.com", "r.example.com", True),
        ("*.example.com", "example.com", False),
        (".example.com", "example.com", False),
        ("a.test,*", "example.com", True),
        ("EXAMPLE.com:443", "example.com", True),
        ("example.com:443", "example.com:6443", False),
        ("2001:db8::/32", "[2001:db8::1]:6443", True),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", True),
        ("[2001:db8::1]:443", "[2001:db8::1]:6443", False),
    ],
)
def test_no_proxy_follows_the_rules_of_go(entry, host, is_exempt):
    environ = {"HTTPS_PROXY": "http://proxy.test", "NO_PROXY": entry}
    assert (proxy_for(f"https://{host}", environ) == "") == is_exempt


def test_no_proxy_takes_networks():
    environ = {"HTTPS_PROXY": "http://proxy.test", "NO_PROXY": "192.0.2.0/25"}
    assert [bool(proxy_for(f"https://192.0.2.{n}", environ)) for n in (1, 200)] == [False, True]


@pytest.mark.parametrize("host", ["localhost", "127.0.0.2:6443", "[::1]"])
def test_loopback_is_never_proxied(host):
    assert proxy_for(f"https://{host}", {"HTTPS_PROXY": "http://proxy.test"}) == ""


def test_a_proxys_login_is_percent_decoded_and_sent_as_a_header():
    pool = new_pool("http://me:p%40ss@proxy.test:3128")
    assert pool.proxy.url == "http://proxy.test:3128"
    assert pool.proxy_headers == {"Proxy-Authorization": f"Basic {base64.b64encode(b'me:p@ss').decode()}"}


@pytest.mark.parametrize(
    "proxy",
    ["socks5://me:hunter2@proxy.test", "http://me:hunter2@", "http://me:hunter2", "http://me:hunter2@[bad"],
)
def test_a_bad_proxy_is_refused_without_showing_its_password(proxy):
    with pytest.raises(GlowplugError, match="must be an http:// or https:// URL") as raised:
        new_pool(proxy)
    assert "hunter2" not in str(raised.value)
