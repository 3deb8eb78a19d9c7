"""The note that `station capture` leaves beside its images, so that a model knows the camera it was taught on."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from station.errors import ImageError, file_errors
from station.records.geometry import GEOMETRY_FILE, Geometry
from station.store.atomic import write_atomic


def write_geometry(folder: Path, geometry: Geometry) -> None:
    write_atomic(folder / GEOMETRY_FILE, msgspec.json.format(msgspec.json.encode(geometry)) + b"\n")


def read_geometry(folder: Path) -> Geometry | None:
    """None for images that came from elsewhere."""
    path = folder / GEOMETRY_FILE
    if not path.is_file():
        return None
    try:
        with file_errors(path, ImageError):
            return msgspec.json.decode(path.read_text("utf-8-sig"), type=Geometry)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ImageError(f"{path}: was not written by `station capture` ({error}); remove it") from None


def shared_geometry(folders: Iterable[Path], known: Geometry | None) -> Geometry | None:
    """The one geometry that `known` and all these folders agree on."""
    for folder in sorted(set(folders)):
        found = read_geometry(folder)
        if known and found and found != known:
            raise ImageError(f"{folder}: was captured at {found}, and other images at {known}; use one camera set-up")
        known = known or found
    return known
