"""What an inspection found."""

from typing import Literal

from msgspec import Struct

Verdict = Literal["pass", "fail", "error"]
ComponentStatus = Literal["ok", "missing", "misplaced", "defective", "skipped"]


class Finding(Struct, frozen=True):
    """One component. Scores are scaled so that every limit is 1. A skipped component has no score or pose."""

    name: str
    status: ComponentStatus
    score: float | None
    x: float | None
    y: float | None
    angle_deg: float | None
    scale: float | None
    reason: str = ""


class Inspection(Struct, frozen=True, kw_only=True):
    """One frame. Components are in the order of the part definition; `blamed` is the one that `reason` is about."""

    verdict: Verdict
    score: float | None
    reason: str
    elapsed_ms: float
    components: tuple[Finding, ...] = ()
    blamed: str | None = None
