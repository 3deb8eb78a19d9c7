"""The `[line]` table: what triggers an inspection, how long it may take, and when the line must stop."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Milliseconds = Annotated[float, Meta(ge=0, le=60_000)]
Duration = Annotated[float, Meta(ge=1, le=60_000)]


def to_ns(milliseconds: float) -> int:
    return round(milliseconds * 1e6)


class LineConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """`frame_wait_ms` is how long after its trigger a frame still shows the part: about two frame periods if absent.

    `confirm_reject_ms` is how long after its trigger a rejected part has to reach the bin sensor.
    """

    trigger: Literal["plc", "photo-eye", "vision", "every-frame"] = "plc"
    budget_ms: Duration = 100
    trigger_delay_ms: Milliseconds = 0
    frame_wait_ms: Duration | None = None
    stop_after_fails: Annotated[int, Meta(ge=1)] | None = None
    confirm_reject_ms: Duration | None = None

    def __post_init__(self) -> None:
        if self.trigger_delay_ms >= self.budget_ms:
            raise ValueError("trigger_delay_ms is part of budget_ms, so it must be smaller")
        if self.trigger_delay_ms and self.trigger == "every-frame":
            raise ValueError('trigger_delay_ms means nothing with trigger = "every-frame"; remove it')
