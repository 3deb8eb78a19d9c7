"""The few library models that the pages are drawing with, kept loaded."""

import threading
from functools import lru_cache
from typing import NamedTuple

from station.records.photo import Pixels
from station.store.library import Library
from station.vision.model import Model


class Shelved(NamedTuple):
    model: Model
    reference: Pixels


class Shelf:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._cached = lru_cache(maxsize=3)(self._load)
        self._loading = threading.Lock()

    def get(self, sha256: str) -> Shelved:
        with self._loading:
            return self._cached(sha256)

    def _load(self, sha256: str) -> Shelved:
        file = self._library.load(sha256)
        return Shelved(file.model, file.lesson.reference.photo().pixels)
