"""Judge stored images again: by the model that judged them, or by two models side by side."""

from collections.abc import Callable, Iterable
from itertools import islice

import msgspec
from msgspec import Struct

from station.errors import ImageError
from station.records.inspection import Inspection, Verdict
from station.store.batch import map_on_cores
from station.store.history import History, Query, Stored
from station.store.history_schema import HistoryError
from station.store.library import Library
from station.store.model_file import ModelFile
from station.vision.inspection import inspect
from station.vision.model import Model

VERDICTS: tuple[Verdict, ...] = ("fail", "pass")


class Change(Struct, frozen=True):
    stored: Stored
    old: Inspection
    new: Inspection


class Comparison(Struct, frozen=True):
    """`unreadable` counts images that were damaged, or pruned while the comparison ran."""

    compared: int
    unreadable: int
    changes: tuple[Change, ...]


def judging_model(history: History, stored: Stored) -> ModelFile:
    if stored.result.model is None:
        raise HistoryError(f"result {stored.id} was judged by no model: {stored.result.reason}")
    return Library(history.folder).load(stored.result.model.sha256)


def differences(stored: Inspection, again: Inspection) -> list[str]:
    """Empty if the two agree to the last bit, time apart."""
    then, now = _outcome(stored), _outcome(again)
    return [
        f"{key} was {then.get(key)}, and is now {now.get(key)}" for key in then | now if then.get(key) != now.get(key)
    ]


def compare(
    old: Model,
    new: Model,
    history: History,
    limit: int,
    query: Query | None = None,
    progress: Callable[[str, float], None] = lambda stage, fraction: None,
) -> Comparison:
    """Takes the newest `limit` rejects of the old model's part, and as many passes, which would crowd them out."""
    query = msgspec.structs.replace(query or Query(), with_image=True)
    chosen = [
        stored
        for verdict in ((query.verdict,) if query.verdict else VERDICTS)
        for stored in islice(_of_part(history.search(msgspec.structs.replace(query, verdict=verdict)), old.name), limit)
    ]

    def judge_twice(stored: Stored) -> Change | None:
        try:
            pixels = history.image(stored.id)
        except (ImageError, HistoryError):
            return None
        return Change(stored, inspect(old, pixels), inspect(new, pixels))

    changes, unreadable = [], 0
    for done, pair in enumerate(map_on_cores(judge_twice, chosen), 1):
        progress("Comparing", done / len(chosen))
        if pair is None:
            unreadable += 1
        elif pair.old.verdict != pair.new.verdict:
            changes.append(pair)
    return Comparison(len(chosen) - unreadable, unreadable, tuple(changes))


def _of_part(results: Iterable[Stored], name: str) -> Iterable[Stored]:
    return (stored for stored in results if stored.result.model and stored.result.model.name == name)


def _outcome(inspection: Inspection) -> dict[str, object]:
    outcome = {key: getattr(inspection, key) for key in ("verdict", "score", "reason", "blamed")}
    for finding in inspection.components:
        outcome |= {f"{finding.name} {key}": value for key, value in msgspec.structs.asdict(finding).items()}
    return outcome
