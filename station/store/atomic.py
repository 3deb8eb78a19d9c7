"""Files that are either whole or untouched, even after a power cut."""

import os
import secrets
from pathlib import Path

from station.errors import file_errors


def write_atomic(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Replace `path` in one step, making its folder if need be. Raises StationError if the disk refuses."""
    # The leading dot hides the unfinished file from anything that lists or watches the folder.
    unfinished = path.parent / f".{secrets.token_hex(8)}.tmp"
    with file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
        _sync_folder(path.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
