"""A loopback registry that can demand any kind of login and misbehave to order."""

import base64
import datetime
import gzip
import hashlib
import io
import ipaddress
import json
import re
import ssl
import tarfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from glowplug.deadline import Deadline
from glowplug.registry.client import Connections, Registry
from glowplug.registry.reference import ImageRef

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar+gzip"


def connect(connections=None, settings=(), seconds=60):
    """The registry client of a new invocation."""
    return Registry(connections or Connections({}), settings, Deadline(seconds))


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def pull_secret(logins):
    """A Secret as the API returns it, from {key: "user:password"}."""
    auths = {key: {"auth": _base64(login)} for key, login in logins.items()}
    data = {".dockerconfigjson": _base64(json.dumps({"auths": auths}))}
    return {"type": "kubernetes.io/dockerconfigjson", "data": data}


@dataclass(frozen=True)
class Link:
    target: str
    hard: bool = False


def archive(entries):
    """A tar file from {path: text, bytes, a Link, or None for a directory}."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for path, content in entries.items():
            info, data = tarfile.TarInfo(path), b""
            if content is None:
                info.type, info.mode = tarfile.DIRTYPE, 0o755
            elif isinstance(content, Link):
                info.type, info.linkname = (
                    tarfile.LNKTYPE if content.hard else tarfile.SYMTYPE,
                    content.target,
                )
            else:
                data = content.encode() if isinstance(content, str) else content
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def layer(entries):
    return gzip.compress(archive(entries), 1, mtime=0)


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    authorization: str
    body: bytes = b""


class StubRegistry(ThreadingHTTPServer):
    """`auth` is "", "basic" or "bearer"; `login` is "user:password", or "" to let anybody have a token.

    `intercept(request)` may return (status, headers, body) to answer in the registry's place.
    """

    daemon_threads = True

    def __init__(self, auth="", login="", certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.auth, self.login, self.token, self.page_size = auth, login, "token-1", 1000
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.host}"
        self.realm = f"{self.url}/token"
        self.blobs, self.tags, self.requests = {}, {}, []
        self.media_types = {}
        self.intercept = lambda request: None
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *args):
        """Clients hang up on purpose."""

    def ref(self, name):
        return ImageRef.parse(f"{self.host}/{name}")

    def put(self, content, media_type):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.blobs[digest_of(data)] = data
        self.media_types[digest_of(data)] = media_type
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}

    def tag(self, name, descriptor):
        """Returns the reference by digest."""
        ref = self.ref(name)
        self.tags.setdefault(ref.repository, {})[ref.tag] = descriptor["digest"]
        return ref.with_digest(descriptor["digest"])

    def image(self, layers=(), platform="linux/amd64", labels=None, config_type=CONFIG, layer_type=LAYER):
        described = dict(zip(("os", "architecture", "variant"), platform.split("/"), strict=False))
        config = {**described, "created": "2024-01-01T00:00:00.123456789Z", "config": {"Labels": labels}}
        manifest = {"schemaVersion": 2, "config": self.put(config, config_type)}
        manifest["layers"] = [self.put(data, layer_type) for data in layers]
        return self.put(manifest, MANIFEST) | {"platform": described}

    def index(self, *images):
        return self.put({"schemaVersion": 2, "manifests": images}, INDEX)

    def push(self, name, *layers, **options):
        return self.tag(name, self.image(layers, **options))

    def methods(self):
        """The methods of the requests since the last call."""
        seen, self.requests = self.requests, []
        return [request.method for request in seen]

    def answer(self, request):
        url = urlsplit(request.path)
        query, basic = parse_qs(url.query), f"Basic {_base64(self.login)}"
        if url.path == "/v2/":
            return 200, {}, b"{}"
        if url.path == "/token":
            if self.login and request.authorization != basic:
                return 401, {}, b""
            return 200, {}, json.dumps({"token": f"{self.token}/{query['scope'][0]}"}).encode()
        repository, kind, name = re.fullmatch(r"/v2/(.+)/(manifests|blobs|tags)/(.+)", url.path).groups()
        scope = f"repository:{repository}:pull"
        if self.auth == "basic" and request.authorization != basic:
            return 401, {"WWW-Authenticate": 'Basic realm="stub"'}, b""
        if self.auth == "bearer" and request.authorization != f"Bearer {self.token}/{scope}":
            return 401, {"WWW-Authenticate": f'Bearer realm="{self.realm}",service="s",scope="{scope}"'}, b""
        tags = self.tags.get(repository, {})
        if kind == "tags" and tags:
            rest = [tag for tag in sorted(tags) if tag > query.get("last", [""])[0]]
            page = rest[: self.page_size]
            link = {"Link": f'<{url.path}?last={page[-1]}>; rel="next"'} if rest != page else {}
            return 200, link, json.dumps({"tags": page}).encode()
        if (digest := tags.get(name, name)) in self.blobs:
            headers = {"Docker-Content-Digest": digest, "Content-Type": self.media_types.get(digest, "")}
            return 200, headers, self.blobs[digest]
        return registry_error("NAME_UNKNOWN" if kind == "tags" else "MANIFEST_UNKNOWN")


def registry_error(code, status=404):
    """An answer that only a registry gives."""
    return status, {}, json.dumps({"errors": [{"code": code, "message": "not here"}]}).encode()


def self_signed(folder):
    """Makes a certificate for 127.0.0.1. Returns the server's file, and the PEM to trust."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=stub"), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
    path = folder / "server.pem"
    path.write_bytes(pem + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return path, pem.decode()


def _base64(text):
    return base64.b64encode(text.encode()).decode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers.get("Authorization", ""), sent)
        self.server.requests.append(request)
        status, headers, body = self.server.intercept(request) or self.server.answer(request)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET

    def log_message(self, *args):
        pass
