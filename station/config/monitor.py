"""The `[monitor]` table of a station's configuration."""

from typing import Annotated

from msgspec import Meta, Struct


class MonitorConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """`names` are the host names, beyond localhost and IP addresses, that browsers may call the monitor by.

    `stations` are the configuration files of further stations to show, relative to this file.
    """

    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8080
    names: tuple[str, ...] = ()
    stations: tuple[str, ...] = ()
