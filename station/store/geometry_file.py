"""The note that `station capture` leaves beside its images, so that a model knows the camera it was taught on."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from station.errors import ImageError, file_errors
from station.store.atomic import write_atomic
from station.store.lesson import Geometry

GEOMETRY_FILE = "camera.json"


def write_geometry(folder: Path, geometry: Geometry) -> None:
    write_atomic(folder / GEOMETRY_FILE, msgspec.json.format(msgspec.json.encode(dict(geometry))) + b"\n")


def read_geometry(folder: Path) -> Geometry:
    """Empty for images that came from elsewhere."""
    path = folder / GEOMETRY_FILE
    if not path.is_file():
        return {}
    try:
        with file_errors(path, ImageError):
            return msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, str])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ImageError(f"{path}: was not written by `station capture` ({error}); remove it") from None


def shared_geometry(folders: Iterable[Path], known: Geometry) -> Geometry:
    """The one geometry that `known` and all these folders agree on."""
    for folder in sorted(set(folders)):
        found = read_geometry(folder)
        if difference := geometry_difference(known, found):
            raise ImageError(f"{folder}: was captured with {difference}; capture all the images with one set-up")
        known = {**known, **found}
    return known


def geometry_difference(taught: Geometry, found: Geometry) -> str:
    """In words, the settings that both record and that differ; empty if there are none."""
    differing = (key for key in taught if found.get(key, taught[key]) != taught[key])
    return ", ".join(f"{key} {found[key]} in place of {taught[key]}" for key in differing)
