"""A folder in an S3 bucket."""

import base64
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from glowplug.clouds.aws import sdk
from glowplug.clouds.stores import CHUNK, Missing, NoBucket, StoreRefused, StoreUnavailable, parts
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, Unavailable

_DELETE_BATCH = 1000


class S3Store:
    width = 8  # The client pools ten connections.

    def __init__(self, bucket: str, prefix: str, deadline: Deadline) -> None:
        self._bucket, self._prefix, self._deadline = bucket, prefix, deadline
        self._client = sdk.client("s3")

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        place = {"Bucket": self._bucket, "Key": self._prefix + key}
        typed = {**place, "ContentType": "application/json" if key.endswith(".json") else "text/plain"}
        upload: dict[str, str] = {}
        sent: list[dict[str, Any]] = []
        try:
            for number, (part, last) in enumerate(parts(chunks), 1):
                with self._calling("write to"):
                    if last and not upload:
                        self._client.put_object(**typed, Body=part)
                        return
                    if not upload:
                        started = self._client.create_multipart_upload(**typed, ChecksumAlgorithm="CRC32")
                        upload = {**place, "UploadId": started["UploadId"]}
                    checked = {"PartNumber": number, "ChecksumCRC32": _crc32(part)}
                    sent.append(
                        checked | {"ETag": self._client.upload_part(**upload, **checked, Body=part)["ETag"]}
                    )
            with self._calling("write to"):
                self._client.complete_multipart_upload(**upload, MultipartUpload={"Parts": sent})
        except BaseException:
            if upload:
                with suppress(GlowplugError), sdk.errors("abort an upload"):
                    self._client.abort_multipart_upload(**upload)
            raise

    def read(self, key: str) -> Iterator[bytes]:
        from botocore.exceptions import IncompleteReadError

        url = f"s3://{self._bucket}/{self._prefix}{key}"
        with self._calling("read from"):
            try:
                with closing(
                    self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"]
                ) as body:
                    yield from body.iter_chunks(CHUNK)
            except self._client.exceptions.NoSuchKey:
                raise Missing(url) from None
            except IncompleteReadError:
                raise StoreUnavailable(f"{url} broke off") from None

    def sizes(self) -> dict[str, int]:
        found: dict[str, int] = {}
        with self._calling("list"):
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix):
                found |= {o["Key"].removeprefix(self._prefix): o["Size"] for o in page.get("Contents", ())}
        return found

    def delete(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), _DELETE_BATCH):
            objects = [{"Key": self._prefix + key} for key in keys[start : start + _DELETE_BATCH]]
            with self._calling("delete from"):
                answer = self._client.delete_objects(
                    Bucket=self._bucket, Delete={"Objects": objects, "Quiet": True}
                )
            for error in answer.get("Errors", ()):  # The call itself succeeds even if no object may go.
                message = f"could not delete from s3://{self._bucket}: AWS answered {error.get('Code')}"
                raise StoreRefused(message, fix="Allow s3:DeleteObject on the store.")

    def clear(self) -> None:
        with suppress(NoBucket):
            self.delete(list(self.sizes()))

    @contextmanager
    def _calling(self, doing: str) -> Iterator[None]:
        self._deadline.check()
        try:
            with sdk.errors(f"{doing} s3://{self._bucket}"):
                try:
                    yield
                except self._client.exceptions.NoSuchBucket:
                    message = f"could not {doing} s3://{self._bucket}: there is no such bucket"
                    raise NoBucket(message, fix="Check the bucket's name.") from None
        except (Missing, NoBucket):
            raise
        except GlowplugError as error:
            kind = StoreUnavailable if isinstance(error, Unavailable) else StoreRefused
            raise kind(str(error), fix=error.fix) from None


def _crc32(part: bytes) -> str:
    return base64.b64encode(zlib.crc32(part).to_bytes(4)).decode()
