"""Files, on a local disk or in an S3 bucket."""

import errno
import hashlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO, cast

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, S3Store

from rarecast.infra.errors import ServiceError, disk_full, unavailable
from rarecast.infra.settings import Settings
from rarecast.infra.telemetry import log_event

_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
# What the library's message says, and what to check then. It has one exception for most of these.
_REFUSALS = {
    r"NoSuchBucket": "has no such bucket. Check RARECAST_STORAGE_URL",
    r"redirect|AuthorizationHeaderMalformed|IllegalLocation": "is in another AWS_REGION",
    r"40[13] (Unauthorized|Forbidden)|AccessDenied|InvalidAccessKeyId|ExpiredToken": (
        "refuses our key. Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and the bucket's policy"
    ),
    r"BadScheme|URL scheme is not allowed": "is plain HTTP. Set AWS_ALLOW_HTTP=true",
    r"Permission denied|Read-only file system": "is a folder that this user may not use",
}


class Storage:
    """Each data set and each model has a folder of its own, which is deleted whole."""

    def __init__(self, settings: Settings) -> None:
        url = settings.storage_url or str(settings.make_data_dir())
        self._store: ObjectStore
        self._for_uploads: ObjectStore
        self._root: Path | None = None
        if url.startswith("s3://"):
            # The read timeout runs while a part is being sent, so uploads need a long one.
            self._store, self._for_uploads = _bucket(url, "10s"), _bucket(url, "10min")
        elif url.startswith("file://") or "://" not in url:
            local = (
                LocalStore.from_url(url, mkdir=True)
                if "://" in url
                else LocalStore(url, mkdir=True)
            )
            self._store, self._for_uploads, self._root = local, local, local.prefix
        else:
            detail = "RARECAST_STORAGE_URL must be s3://BUCKET/PREFIX, file:///FOLDER or a folder."
            raise ServiceError(500, "invalid_setting", detail)

    def put(self, path: str, content: bytes | BinaryIO) -> None:
        """Write the whole file or none of it."""
        with _translated(path):
            if self._root:
                (self._root / path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            else:
                # So a store that has gone silent is still noticed in seconds.
                self.check()
            obstore.put(self._for_uploads, path, content, max_concurrency=2)
            if self._root:
                _flush_to_disk(self._root / path)

    def read(self, path: str, sha256: str) -> bytes:
        with _translated(path):
            content = bytes(obstore.get(self._store, path).bytes())
        _check(path, hashlib.sha256(content).hexdigest(), sha256)
        return content

    @contextmanager
    def open(self, path: str, sha256: str) -> Iterator[BinaryIO]:
        """Give a large file, checked, as one that can seek."""
        with _translated(path):
            file = (self._root / path).open("rb") if self._root else self._download(path)
        with file:
            _check(path, file_sha256(file), sha256)
            yield file

    def _download(self, path: str) -> BinaryIO:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
        file.writelines(obstore.get(self._store, path).stream())
        return cast(BinaryIO, file)

    def delete_folder(self, folder: str) -> None:
        with _translated(folder):
            if self._root is None:
                for batch in obstore.list(self._store, folder):
                    obstore.delete(self._store, [item["path"] for item in batch])
            elif (self._root / folder).exists():
                # The library neither lists nor deletes the part file that a killed write leaves.
                shutil.rmtree(self._root / folder)

    def check(self) -> None:
        with _translated("the store"):
            obstore.list_with_delimiter(self._store)


def _bucket(url: str, read_timeout: str) -> S3Store:
    if os.environ.get("AWS_PROFILE") and not any(map(os.environ.get, _CREDENTIALS)):
        detail = (
            "AWS_PROFILE and the files in ~/.aws are not read. Set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or unset AWS_PROFILE to use the machine's own role."
        )
        raise ServiceError(500, "invalid_setting", detail)
    return S3Store.from_url(
        url,
        # The library's own patience is three minutes; a waiting client wants a quick 503.
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=3)},
        client_options={
            "connect_timeout": "2s",
            "read_timeout": read_timeout,
            "timeout": "1h",
            # Giving any client option makes the library pass over this variable.
            "allow_http": os.environ.get("AWS_ALLOW_HTTP", "").lower() in ("true", "1"),
        },
    )


def file_sha256(file: BinaryIO) -> str:
    """Leaves the file at its start."""
    file.seek(0)
    digest = hashlib.sha256()
    while chunk := file.read(2**20):
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest()


def _check(path: str, found: str, expected: str) -> None:
    if found != expected:
        detail = (
            f"The stored file {path} is damaged: its SHA-256 has changed. Restore it from a backup."
        )
        raise ServiceError(500, "file_damaged", detail)


def _flush_to_disk(path: Path) -> None:
    """The row that names a file must not survive a power cut that the file does not."""
    for entry in (path, path.parent, path.parent.parent):
        handle = os.open(entry, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


@contextmanager
def _translated(path: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        # It names a path and an address, and quotes neither a secret nor a file.
        log_event("storage error", logging.ERROR, cause=str(error).partition("\n\nDebug")[0][:1000])
        raise _as_service_error(error, path) from error


def _as_service_error(error: Exception, path: str) -> ServiceError:
    for sign, fault in _REFUSALS.items():
        if re.search(sign, str(error)):
            return ServiceError(503, "storage_misconfigured", f"The storage {fault}.")
    if isinstance(error, FileNotFoundError):
        detail = f"The stored file {path} is missing. Restore it from a backup."
        return ServiceError(500, "file_missing", detail)
    return disk_full() if os.strerror(errno.ENOSPC) in str(error) else unavailable("storage")
