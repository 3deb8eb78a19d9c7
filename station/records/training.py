"""What training learned, in a form that people can read."""

from msgspec import Struct

from station.records.inspection import Inspection


class ComponentSummary(Struct, frozen=True):
    """The tolerances are those in force, given or learned; None where that is not checked."""

    name: str
    modes: int
    tolerance_px: float | None
    tolerance_deg: float | None
    note: str = ""


class Suspect(Struct, frozen=True):
    """A training image that looks wrong and was left out."""

    image: str
    reason: str


class TrainingReport(Struct, frozen=True):
    """`held_out` has each good image as judged by models that had not seen it.

    `false_reject_range` is a 90% interval for the rate that the limits will give on new good parts.
    `escapes` names the known-bad images that still pass.
    """

    components: tuple[ComponentSummary, ...]
    suspects: tuple[Suspect, ...]
    held_out: dict[str, Inspection]
    false_reject_range: tuple[float, float]
    escapes: tuple[str, ...] = ()
