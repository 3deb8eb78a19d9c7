"""Tells the bus, the history and the log what happened."""

import uuid
from datetime import UTC, datetime
from typing import TypedDict

import structlog

from station.bus.publisher import Publisher
from station.config.station import StationConfig
from station.daemon.recorder import Recorder
from station.records.faults import Problem
from station.records.frame import Frame
from station.records.messages import Event, EventKind, ModelIdentity, Preview, Result
from station.records.text import printable

LIVE_PREVIEW_NS = 95_000_000
EVERY_FRAME_PREVIEW_NS = 66_000_000

log = structlog.get_logger()


class Stamp(TypedDict):
    station: str
    boot_id: str
    time: datetime


class Announcer:
    def __init__(self, config: StationConfig, publisher: Publisher, recorder: Recorder) -> None:
        self._publisher = publisher
        self._recorder = recorder
        self._station = printable(config.name)
        self._boot_id = uuid.uuid4().hex
        self._judged_every_ns = EVERY_FRAME_PREVIEW_NS if config.line.trigger == "every-frame" else 0
        self._live_ns = self._judged_ns = 0

    def stamp(self) -> Stamp:
        return {"station": self._station, "boot_id": self._boot_id, "time": datetime.now(UTC)}

    def result(self, result: Result, frame: Frame | None) -> None:
        self._publisher.publish(result)
        self._recorder.record(result, frame.pixels if frame else None)
        if frame and frame.captured_ns >= self._judged_ns + self._judged_every_ns:
            self._judged_ns = frame.captured_ns
            self._preview(frame, result.seq)
        log.debug("result", seq=result.seq, tag=result.tag, verdict=result.verdict, reason=result.reason)

    def live(self, frame: Frame) -> None:
        if frame.captured_ns >= self._live_ns + LIVE_PREVIEW_NS:
            self._live_ns = frame.captured_ns
            self._preview(frame, None)

    def event(self, kind: EventKind, message: str, actor: str = "station", model: ModelIdentity | None = None) -> None:
        self._emit(Event(**self.stamp(), kind=kind, message=printable(message), actor=actor, model=model))
        log.info(kind, message=message, actor=actor)

    def problem(self, problem: Problem, stands: bool) -> None:
        kind: EventKind = "raised" if stands else "cleared"
        self._emit(Event(**self.stamp(), kind=kind, message=problem.message, problem=problem))
        if stands:
            log.warning(f"{problem.severity} raised", code=problem.code, message=problem.message, advice=problem.advice)
        else:
            log.info(f"{problem.severity} cleared", code=problem.code)

    def _emit(self, event: Event) -> None:
        self._publisher.publish(event)
        self._recorder.log(event)

    def _preview(self, frame: Frame, seq: int | None) -> None:
        height, width = frame.pixels.shape
        header = Preview(
            boot_id=self._boot_id, seq=seq, width=width, height=height, image=frame.name, geometry=frame.geometry
        )
        self._publisher.preview(header, frame.pixels)
