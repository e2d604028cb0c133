"""Files, on a local disk or in an S3 bucket."""

import errno
import hashlib
import os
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


class Storage:
    """Each data set and each model has a folder of its own, which is deleted whole."""

    def __init__(self, settings: Settings) -> None:
        url = settings.storage_url or str(settings.make_data_dir())
        self._store: ObjectStore
        self._root: Path | None = None
        if url.startswith("s3://"):
            self._store = S3Store.from_url(
                url,
                # The library's own patience is three minutes; a waiting client wants a quick 503.
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=3)},
                client_options={
                    "connect_timeout": "2s",
                    "read_timeout": "10s",
                    "timeout": "1h",
                    # Giving any client option makes the library pass over this variable.
                    "allow_http": os.environ.get("AWS_ALLOW_HTTP", "").lower() in ("true", "1"),
                },
            )
        elif url.startswith("file://") or "://" not in url:
            local = (
                LocalStore.from_url(url, mkdir=True)
                if "://" in url
                else LocalStore(url, mkdir=True)
            )
            self._store, self._root = local, local.prefix
        else:
            detail = "RARECAST_STORAGE_URL must be s3://BUCKET/PREFIX, file:///FOLDER or a folder."
            raise ServiceError(500, "invalid_setting", detail)

    def put(self, path: str, content: bytes | BinaryIO) -> None:
        """Write the whole file or none of it."""
        with _translated(path):
            if self._root:
                (self._root / path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            obstore.put(self._store, path, content, max_concurrency=2)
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
    except FileNotFoundError as error:
        detail = f"The stored file {path} is missing. Restore it from a backup."
        raise ServiceError(500, "file_missing", detail) from error
    except (BaseError, OSError) as error:
        full = os.strerror(errno.ENOSPC) in str(error)
        raise (disk_full() if full else unavailable("storage")) from error
