"""A folder in a Cloud Storage bucket, through the JSON API."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from urllib.parse import quote, urlencode

import urllib3

from glowplug.clouds.google import identity
from glowplug.clouds.stores import CHUNK, Missing, NoBucket, StoreRefused, StoreUnavailable, parts
from glowplug.deadline import Deadline
from glowplug.parallel import WIDTH, each

_INCOMPLETE = 308
_SECONDS = 20.0
# Each call here may be repeated: a write sends the same bytes to the same place again.
_RETRY = urllib3.Retry(
    3,
    allowed_methods=None,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=0.25,
    raise_on_status=False,
    respect_retry_after_header=False,
)
_FIX = "Check the bucket's name, and give the service account roles/storage.objectUser on it."


class GcsStore:
    width = WIDTH

    def __init__(self, bucket: str, prefix: str, deadline: Deadline) -> None:
        self._bucket, self._prefix, self._deadline = bucket, prefix, deadline
        self._emulator = os.environ.get("STORAGE_EMULATOR_HOST", "").rstrip("/")
        host = self._emulator or "https://storage.googleapis.com"
        host = host if "://" in host else f"http://{host}"
        self._objects, self._uploads = (f"{host}{api}/storage/v1/b/{bucket}/o" for api in ("", "/upload"))
        self._pool = identity.pool_for(host)

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        start = f"{self._uploads}?{urlencode({'name': self._prefix + key})}&uploadType="
        media = "application/json" if key.endswith(".json") else "text/plain"
        session, sent = "", 0
        for part, last in parts(chunks):
            if last and not session:
                self._call("write to", "POST", f"{start}media", part, {"Content-Type": media})
                return
            if not session:
                headers = {"X-Upload-Content-Type": media, "Content-Type": "application/json"}
                session = self._call("write to", "POST", f"{start}resumable", b"{}", headers).headers[
                    "Location"
                ]
            end = sent + len(part)
            headers = {"Content-Range": f"bytes {sent}-{end - 1}/{end if last else '*'}"}
            answer = self._call("write to", "PUT", session, part, headers, allow=0 if last else _INCOMPLETE)
            if not last and answer.headers.get("Range") != f"bytes=0-{end - 1}":
                raise StoreUnavailable(f"gs://{self._bucket} kept only a part of what was sent")
            sent = end

    def read(self, key: str) -> Iterator[bytes]:
        with closing(
            self._call("read from", "GET", f"{self._url(key)}?alt=media", allow=404, stream=True)
        ) as answer:
            if answer.status == 404:
                raise Missing(f"gs://{self._bucket}/{self._prefix}{key}")
            with self._errors("read from"):
                yield from answer.stream(CHUNK)

    def sizes(self) -> dict[str, int]:
        found: dict[str, int] = {}
        query = {"prefix": self._prefix, "fields": "items(name,size),nextPageToken"}
        while True:
            with self._errors("list"):
                answer = self._call("list", "GET", f"{self._objects}?{urlencode(query)}", allow=404)
                if answer.status == 404:
                    raise NoBucket(f"could not list gs://{self._bucket}: there is no such bucket", fix=_FIX)
                page = answer.json()
            found |= {o["name"].removeprefix(self._prefix): int(o["size"]) for o in page.get("items", ())}
            if not page.get("nextPageToken"):
                return found
            query["pageToken"] = page["nextPageToken"]

    def delete(self, keys: Sequence[str]) -> None:
        each(lambda key: self._call("delete from", "DELETE", self._url(key), allow=404).status, keys)

    def clear(self) -> None:
        with suppress(NoBucket):
            self.delete(list(self.sizes()))

    def _url(self, key: str) -> str:
        return f"{self._objects}/{quote(self._prefix + key, safe='')}"

    def _call(
        self,
        doing: str,
        method: str,
        url: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        allow: int = 0,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        login = {} if self._emulator else {"Authorization": f"Bearer {identity.access_token()}"}
        with self._errors(doing):
            answer = self._pool.urlopen(
                method,
                url,
                body=body,
                headers={**login, **(headers or {})},
                timeout=self._deadline.timeout(_SECONDS),
                retries=_RETRY,
                redirect=False,
                preload_content=not stream,
            )
        if answer.status < 300 or answer.status == allow:
            return answer
        answer.close()
        message = f"could not {doing} gs://{self._bucket}: Google answered {answer.status}"
        if answer.status in (_INCOMPLETE, 408, 429) or answer.status >= 500:
            raise StoreUnavailable(message)
        raise StoreRefused(message, fix=_FIX)

    @contextmanager
    def _errors(self, doing: str) -> Iterator[None]:
        try:
            yield
        except (urllib3.exceptions.HTTPError, ValueError):
            self._deadline.check()
            raise StoreUnavailable(f"could not {doing} gs://{self._bucket}: the connection failed") from None
