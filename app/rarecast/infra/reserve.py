"""Disk space that is set aside, since even a deletion has to write before it frees anything."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

RESERVE_BYTES, SHARE_OF_DISK, PARTS = 8 * 2**20, 0.1, 4


@dataclass(frozen=True)
class Reserve:
    path: Path

    def fill(self) -> None:
        disk, held = shutil.disk_usage(self.path.parent), self._held()
        wanted = self._size()
        if held < wanted < disk.free / 2:
            with self.path.open("ab") as file:
                # Zeros would take no room on a disk that compresses.
                file.write(os.urandom(wanted - held))

    def release(self) -> bool:
        """Give up a part, as other writers take what is left over. False if none is held."""
        if held := self._held():
            os.truncate(self.path, max(held - self._size() // PARTS, 0))
        return held > 0

    def _size(self) -> int:
        return int(min(RESERVE_BYTES, SHARE_OF_DISK * shutil.disk_usage(self.path.parent).total))

    def _held(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0
