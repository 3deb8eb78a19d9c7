"""The `[model]` table: the model files that the station runs."""

from pathlib import Path

from msgspec import Struct


class ModelConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """`path` is program 0. Program 7 is `7.model`, or a name such as `007-blue-lid.model`, in `programs`."""

    path: Path = Path("active.model")
    programs: Path = Path("programs")
