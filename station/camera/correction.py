"""From a source's picture to the frame that is judged: one field, square pixels, and the region of interest."""

from typing import cast

import cv2
import numpy as np

from station.camera.picture import Picture, SourceError
from station.config.camera import CameraConfig
from station.records.frame import Frame
from station.records.photo import Pixels


def to_frame(picture: Picture, config: CameraConfig) -> Frame:
    pixels, geometry = (picture.luma, picture.geometry) if picture.geometry else _correct(picture, config)
    geometry = geometry | {"size": _size_text(pixels)}
    pixels = np.ascontiguousarray(pixels)
    return Frame(pixels, picture.captured_ns, picture.period_ns, geometry, picture.name, picture.live)


def _correct(picture: Picture, config: CameraConfig) -> tuple[Pixels, dict[str, str]]:
    """Model files keep the geometry's keys and values, so their spelling must never change."""
    field = picture.field if config.field == "auto" else config.field
    pixel_aspect = round(config.pixel_aspect or picture.pixel_aspect, 4)
    luma = picture.luma
    if field != "both":
        luma = _one_field(luma, first_row=int(field == "bottom"))
    if pixel_aspect != 1:
        # The exact variant gives the same pixels on every OpenCV version and processor.
        size = round(luma.shape[1] * pixel_aspect), len(luma)
        luma = cast(Pixels, cv2.resize(luma, size, interpolation=cv2.INTER_LINEAR_EXACT))
    roi = config.roi or (0, 0, luma.shape[1], len(luma))
    return _crop(luma, *roi), {
        "source size": _size_text(picture.luma),
        "field": field,
        "pixel aspect": f"{pixel_aspect:g}",
        "roi": ",".join(map(str, roi)),
    }


def _one_field(luma: Pixels, first_row: int) -> Pixels:
    """Keep every other row where it is, and fill the rows between from their neighbours."""
    kept = luma[first_row::2]
    whole = np.empty(luma.shape, np.uint8)
    whole[0], whole[-1] = kept[0], kept[-1]
    whole[first_row::2] = kept
    whole[first_row + 1 : -1 : 2] = (np.add(kept[:-1], kept[1:], dtype=np.uint16) + 1) >> 1
    return whole


def _crop(luma: Pixels, x: int, y: int, width: int, height: int) -> Pixels:
    cropped = luma[y : y + height, x : x + width]
    if cropped.shape != (height, width):
        raise SourceError("camera-settings", f"camera.roi reaches outside the {_size_text(luma)} picture; reduce it")
    return cropped


def _size_text(luma: Pixels) -> str:
    return f"{luma.shape[1]}x{len(luma)}"
