"""`station capture`."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count as numbers_from
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, validators

from station.bus.control_client import StationUnreachable, ask
from station.cli.terminal import say, warn
from station.config.station import StationConfig, load_station_config
from station.errors import StationError
from station.records.control import GetStatus

if TYPE_CHECKING:
    from station.records.geometry import Geometry
    from station.records.photo import Pixels

Grab = Callable[[], tuple["Pixels", "Geometry"]]


def command(
    out: Path,
    *,
    config: Path,
    count: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 30,
    when: Literal["enter", "trigger", "timer"] | None = None,
    interval: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=3600))] = 0,
) -> None:
    """Save teaching images, exactly as the station would inspect them. It may be running or stopped.

    Parameters
    ----------
    out
        The folder to add them to. Images already there are kept.
    config
        The station's TOML file.
    count
        How many to save. Ctrl-C stops sooner.
    when
        `enter`: at each press of Enter, the default at a terminal. `trigger`: at each trigger of the running
        station, which needs no model for a PLC or photo-eye trigger. `timer`: every `interval`.
    interval
        Seconds between images with `timer`; 0 takes every frame.
    """
    from station.store.atomic import write_atomic
    from station.store.images import encode_png

    station = load_station_config(config)
    when = when or ("enter" if sys.stdin.isatty() and not interval else "timer")
    paths = (path for number in numbers_from(1) if not (path := out / f"{number:04}.png").exists())
    saved = 0
    with suppress(KeyboardInterrupt, EOFError), _grabber(station, when, fresh=when == "enter" or interval > 0) as grab:
        while saved < count:
            if when == "enter":
                warn(f"Put part {saved + 1} of {count} in place, then press Enter.")
                input()
            elif saved:
                time.sleep(interval)
            pixels, geometry = grab()
            _record_geometry(out, geometry)
            write_atomic(path := next(paths), encode_png(pixels))
            saved += 1
            say(path)
    warn(f"Saved {saved} of {count}. Next: station train PART.toml {out} --out FILE.model")


@contextmanager
def _grabber(station: StationConfig, when: str, fresh: bool) -> Iterator[Grab]:
    """A camera has one user at a time, so a running station's frames are taken from the station."""
    try:
        ask(station.control_socket, GetStatus())
    except StationUnreachable as error:
        if when == "trigger":
            raise StationError(f"--when trigger needs the station, but {error}") from None
    else:
        with _from_station(station, when) as grab:
            yield grab
        return
    with _from_camera(station, fresh) as grab:
        yield grab


@contextmanager
def _from_station(station: StationConfig, when: str) -> Iterator[Grab]:
    from station.bus.previews import decode_preview, grab_frame
    from station.bus.subscriber import subscribe

    address = station.bus.previews_address
    with subscribe(address, ["judged"] if when == "trigger" else []) as judged:

        def grab() -> tuple["Pixels", "Geometry"]:
            preview, pixels = decode_preview(judged.recv_multipart()) if when == "trigger" else grab_frame(address)
            return pixels, preview.geometry

        if when == "trigger":
            warn("Waiting for triggers.")
        yield grab


@contextmanager
def _from_camera(station: StationConfig, fresh: bool) -> Iterator[Grab]:
    from station.camera.source import FrameSource

    with FrameSource(station.camera) as camera:
        frames = camera.frames()

        def grab() -> tuple["Pixels", "Geometry"]:
            after_ns = time.monotonic_ns() if fresh else 0
            frame = next(frame for frame in frames if frame.captured_ns > after_ns)
            return frame.pixels, frame.geometry

        yield grab


def _record_geometry(folder: Path, geometry: "Geometry") -> None:
    from station.store.geometry_file import read_geometry, write_geometry

    recorded = read_geometry(folder)
    if recorded is None:
        write_geometry(folder, geometry)
    elif recorded != geometry:
        raise StationError(
            f"{folder} has images captured at {recorded}, but the camera gives {geometry}; use a new folder"
        )
