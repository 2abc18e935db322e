"""A folder in an S3 bucket."""

import base64
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from glowplug.clouds.aws import sdk
from glowplug.clouds.stores import (
    CHUNK_BYTES,
    PART_BYTES,
    Missing,
    NoBucket,
    StoreRefused,
    StoreUnavailable,
    content_type,
)
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, Unavailable

_MAX_KEYS_PER_DELETE = 1000


class S3Store:
    concurrency = 8  # The client keeps ten connections.

    def __init__(self, bucket: str, prefix: str, deadline: Deadline) -> None:
        self._bucket = bucket
        self._prefix = prefix
        self._deadline = deadline
        self._client = sdk.client("s3", read_seconds=sdk.read_seconds_within(deadline))

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        remaining_chunks = iter(chunks)
        buffer = bytearray()
        _fill(buffer, remaining_chunks)
        if len(buffer) > PART_BYTES:
            self._write_in_parts(key, _parts(buffer, remaining_chunks))
            return
        with self._errors("write to"):
            self._client.put_object(**self._address(key), ContentType=content_type(key), Body=bytes(buffer))

    def read(self, key: str) -> Iterator[bytes]:
        from botocore.exceptions import IncompleteReadError

        url = f"s3://{self._bucket}/{self._prefix}{key}"
        with self._errors("read from"):
            try:
                response = self._client.get_object(**self._address(key))
                with closing(response["Body"]) as body:
                    yield from body.iter_chunks(CHUNK_BYTES)
            except self._client.exceptions.NoSuchKey:
                raise Missing(url) from None
            except IncompleteReadError:
                raise StoreUnavailable(f"{url} broke off") from None

    def sizes(self) -> dict[str, int]:
        sizes = {}
        with self._errors("list"):
            paginator = self._client.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=self._bucket, Prefix=self._prefix):
                # The SDK reads any other page, such as one from a proxy, as an empty listing.
                if "IsTruncated" not in page:
                    raise Unavailable(f"could not list s3://{self._bucket}: the answer is not a listing")
                for listed in page.get("Contents", ()):
                    key = listed["Key"].removeprefix(self._prefix)
                    sizes[key] = listed["Size"]
        return sizes

    def delete(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), _MAX_KEYS_PER_DELETE):
            self._delete_batch(keys[start : start + _MAX_KEYS_PER_DELETE])

    def clear(self) -> None:
        with suppress(NoBucket):
            self.delete(list(self.sizes()))

    def _address(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _write_in_parts(self, key: str, parts: Iterable[bytes]) -> None:
        upload = self._address(key)
        with self._errors("write to"):
            response = self._client.create_multipart_upload(
                **upload,
                ContentType=content_type(key),
                ChecksumAlgorithm="CRC32",
            )
        upload["UploadId"] = response["UploadId"]

        try:
            receipts = []
            for number, part in enumerate(parts, start=1):
                receipts.append(self._upload_part(upload, number, part))
            with self._errors("write to"):
                self._client.complete_multipart_upload(**upload, MultipartUpload={"Parts": receipts})
        except BaseException:
            # S3 keeps the parts of an open upload, and charges for them.
            with suppress(GlowplugError), sdk.errors("abort an upload"):
                self._client.abort_multipart_upload(**upload)
            raise

    def _upload_part(self, upload: dict[str, str], number: int, part: bytes) -> dict[str, Any]:
        """Returns the part's entry for the list that completes the upload."""
        receipt = {"PartNumber": number, "ChecksumCRC32": _crc32(part)}
        with self._errors("write to"):
            response = self._client.upload_part(**upload, **receipt, Body=part)
        receipt["ETag"] = response["ETag"]
        return receipt

    def _delete_batch(self, keys: Sequence[str]) -> None:
        objects = [{"Key": self._prefix + key} for key in keys]
        with self._errors("delete from"):
            response = self._client.delete_objects(
                Bucket=self._bucket,
                Delete={"Objects": objects, "Quiet": True},
            )
        # The call itself succeeds even if no object may be deleted.
        errors = response.get("Errors")
        if errors:
            raise StoreRefused(
                f"could not delete from s3://{self._bucket}: AWS answered {errors[0].get('Code')}",
                fix="Allow s3:DeleteObject on the store.",
            )

    @contextmanager
    def _errors(self, doing: str) -> Iterator[None]:
        """Turns the SDK's exceptions into a store's. `doing` completes the message "could not …"."""
        self._deadline.check()
        doing = f"{doing} s3://{self._bucket}"
        try:
            with sdk.errors(doing):
                try:
                    yield
                except self._client.exceptions.NoSuchBucket:
                    message = f"could not {doing}: there is no such bucket"
                    raise NoBucket(message, fix="Check the bucket's name.") from None
        except (Missing, NoBucket):
            raise
        except Unavailable as error:
            self._deadline.check()
            raise StoreUnavailable(str(error), fix=error.fix) from None
        except GlowplugError as error:
            raise StoreRefused(str(error), fix=error.fix) from None


def _fill(buffer: bytearray, chunks: Iterator[bytes]) -> None:
    """Adds chunks until the buffer holds more than one part, or there are no more."""
    while len(buffer) <= PART_BYTES:
        chunk = next(chunks, None)
        if chunk is None:
            return
        buffer += chunk


def _parts(buffer: bytearray, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The buffer and then the chunks, cut into parts. Only the last part may be short."""
    while buffer:
        yield bytes(memoryview(buffer)[:PART_BYTES])
        del buffer[:PART_BYTES]
        _fill(buffer, chunks)


def _crc32(part: bytes) -> str:
    checksum = zlib.crc32(part).to_bytes(4)
    return base64.b64encode(checksum).decode()
