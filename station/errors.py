"""Errors that a user can act on. The command line prints them with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class StationError(Exception):
    """The message names the cause and, where there is one, the fix."""


class ConfigError(StationError):
    """A part definition or station configuration is wrong."""


class ImageError(StationError):
    """An image cannot be read, or does not suit the model."""


class ModelError(StationError):
    """A model file is damaged, too new or inconsistent."""


class TrainingError(StationError):
    """The images and boxes given cannot make a trustworthy model."""


@contextmanager
def file_errors(path: Path, kind: type[StationError] = StationError) -> Iterator[None]:
    """Report the operating system's refusal as `kind`, under the name that the user gave."""
    try:
        yield
    except OSError as error:
        raise kind(f"{path}: {error.strerror or error}") from error
