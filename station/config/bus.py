"""The `[bus]` table: where the station publishes, and where it takes commands."""

import zlib
from pathlib import Path

from msgspec import Struct


class BusConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """`results` and `previews` are ZeroMQ addresses. `control` is a socket file, in the history folder if absent."""

    results: str = "tcp://127.0.0.1:5555"
    previews: str | None = None
    control: Path | None = None

    def __post_init__(self) -> None:
        for key, address in (("results", self.results), ("previews", self.previews_address)):
            if not address.startswith(("tcp://", "ipc://")):
                raise ValueError(f'{key} must be an address such as "tcp://127.0.0.1:5555", not "{address}"')

    @property
    def previews_address(self) -> str:
        """By default a local address that is as unique as `results`, so that it needs no second port."""
        return self.previews or f"ipc://@station-previews-{zlib.crc32(self.results.encode()):08x}"
